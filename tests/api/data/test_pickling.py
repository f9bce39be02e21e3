"""Results and errors of estimation cross between processes."""

import multiprocessing
import pickle

import pytest

import causalsym as cs
from tests.bounding.samples import counts
from tests.tables.frames import BERKELEY

GRAPH = "gender -> dept -> admit; gender -> admit"
NDE = "NDE(gender=female, gender=male; admit; dept)"
CONFOUNDED = f"{GRAPH}; dept <-> admit"


@pytest.fixture(scope="module")
def in_another_process():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        yield lambda call, *args, **options: pool.apply_async(call, args, options).get(120)


@pytest.mark.parametrize(
    ("call", "graph", "options"),
    [
        (cs.estimate, GRAPH, {}),
        (cs.estimate, GRAPH, {"learner": "admit ~ gender * dept", "resamples": 40}),
        (cs.decompose, GRAPH, {}),
        (cs.bounds, CONFOUNDED, {}),
    ],
)
def test_results(in_another_process, call, graph, options):
    found = in_another_process(call, graph, NDE, BERKELEY, weight="count", **options)
    expected = call(graph, NDE, BERKELEY, weight="count", **options)
    assert (str(found), found.to_json()) == (str(expected), expected.to_json())


def test_an_estimate_keeps_its_proof_even_once_that_is_worked_out():
    found = cs.estimate(GRAPH, NDE, BERKELEY, weight="count")
    proof = str(found.answer.derivation)
    assert str(pickle.loads(pickle.dumps(found)).answer.derivation) == proof


def test_errors(in_another_process):
    with pytest.raises(cs.NotIdentifiedError, match="not identifiable") as refusal:
        in_another_process(cs.estimate, CONFOUNDED, NDE, BERKELEY, weight="count")
    assert refusal.value.answer.witness.kind == cs.identify(CONFOUNDED, NDE).witness.kind
    broken = counts("ZXY", [9, 1, 1, 1, 1, 9, 1, 1])
    with pytest.raises(cs.Contradiction, match="contradict the graph") as contradiction:
        in_another_process(cs.bounds, "Z -> X -> Y; X <-> Y", "E[Y_<X=1>]", broken, weight="n")
    assert contradiction.value.slight
    with pytest.raises(cs.CausalsymError, match="admit of the data is missing"):
        in_another_process(cs.estimate, GRAPH, NDE, BERKELEY.assign(admit=None), weight="count")


def test_a_models_decomposition(in_another_process):
    table = cs.SymbolicModel("Z = a*X; Y = b*X + c*Z").decompose("TE(X=1, X=0; Y)")
    assert isinstance(table, cs.Decomposition)
    assert in_another_process(str, table) == str(table)
