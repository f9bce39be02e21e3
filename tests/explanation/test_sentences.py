"""What an answer says beside its verdict is true."""

import json
import pickle
import random
from itertools import pairwise

import pytest

import causalsym as cs
from benchmarks.studies import latents
from causalsym.identification.candidates import check_candidate
from causalsym.rewriting.builder import start
from causalsym.verification.saved.saving import save
from tests.generators import random_graph, random_query
from tests.identification.oracle import check_identified

BINARY = {"X": 2, "Y": 2}
MONOTONE = {"levels": BINARY, "monotone": [("X", "Y")]}
MEDIATION = "X -> Z -> Y; X -> Y"


@pytest.mark.parametrize(
    ("graph", "query", "options", "used"),
    [
        (MEDIATION, "NDE(x, x*; Y; Z)", {}, True),
        (MEDIATION, "ETT(x, x*; Y)", {}, False),
        ("X -> {Y Z}", "P(Y_<x>=y, Z_<x*>=z)", {}, True),
        ("X -> {Y Z}", "P(Y_<x>=y | Z_<x*>=z) - P(Y_<x>=y)", {}, True),
        (f"{MEDIATION}; Z <-> Y", "NDE(x, x*; Y; Z) - NIE(x*, x; Y; Z)", {}, False),
        ("X -> Y; X <-> Y", "PN(x, x*; y, y*)", {**MONOTONE, "available": "experiments"}, False),
        ("W -> {X Y}; X -> Y", "PNS(x, x*; y, y*)", MONOTONE, False),
    ],
)
def test_independence_across_worlds_is_listed_only_where_used(graph, query, options, used):
    answer = cs.identify(graph, query, **options)
    assert answer and any("across worlds" in line for line in answer.assumptions) == used


def test_a_hedge_names_the_path_through_a_latent():
    witness = cs.identify("X -> U -> Y; U [latent]; X <-> Y", "P(y | do(x))").witness
    assert witness.paths == (("X", "U", "Y"),)


def test_the_paths_of_a_witness_are_in_the_graph():
    rng, seen = random.Random("paths"), 0
    for _ in range(200):
        graph = random_graph(rng, rng.randint(4, 8))
        query = random_query(rng, graph, rng.choice(["do", "conditional", "NDE"]))
        witness = cs.identify(graph, cs.Expression(query)).witness
        for path in witness.paths if witness else ():
            assert set(pairwise(path)) <= set(graph.directed)
            seen += 1
    assert seen >= 30


def test_the_hint_covers_a_natural_value_that_two_levels_would_reveal():
    graph, query = "X -> M -> Y; X <-> Y", "P(Y_<X=1>=1 | M_<X=0>=1, M=0)"
    assert cs.identify(graph, query).witness.identified_if_binary == ("X",)
    assert check_identified(cs.identify(graph, query, levels={"X": 2}).outcome, random.Random(0))


def test_the_hint_about_two_levels_says_for_which_values():
    graph, monotone = "X -> Y; X <-> Y", [("X", "Y")]
    answer = cs.identify(graph, "P(Y_<x> < Y_<x*>)", monotone=monotone)
    assert "declare the levels. The formula then holds where x > x*." in str(answer)
    assert cs.verify(answer.to_json()).valid
    other = cs.identify(graph, "P(Y_<X=0> < Y_<X=1>)", monotone=monotone, levels={"Y": 2})
    assert other.status == "not identifiable"


def test_the_hint_tries_the_experiment_that_the_query_itself_describes():
    graph = "X -> Y; X -> Z -> Y; X <-> Y; X <-> Z"
    answer = cs.identify(graph, "ETT(x, x*; Y)", levels={"X": 2})
    assert "An experiment that sets X could help." in str(answer)


@pytest.mark.parametrize(
    ("tables", "hint"),
    [(None, "An experiment that sets X could help."), ("P(W, Z)", "could help.")],
)
def test_the_hint_about_more_data_says_for_which_values(tables, hint):
    graph, options = "X -> Y; X <-> Y; Z -> W", {"levels": {"X": 2}}
    query = "P(Y_<x>=y, X=x*) + P(W_<Z=0>=0, W_<Z=1>=1, X=x, X=x*)"
    answer = cs.identify(graph, query, available=tables, **options)
    where = " The formula then holds where x != x*."
    assert hint + where in str(answer)
    assert cs.verify(answer.to_json()).valid
    assert not cs.verify(answer.to_json().replace(hint + where, hint)).valid
    alike = cs.identify(graph, query.replace("x*", "x"), available="experiments", **options)
    assert alike.status == "not identifiable"


def test_independence_across_worlds_is_listed_where_an_assumption_brings_it_in():
    graph, stated = f"{MEDIATION}; X -> V; X <-> V", "E[V_<X=1>] = E[Y_<X=1, Z_<X=0>>]"
    answer = cs.identify(graph, "E[V_<X=1>]", assume=stated)
    assert answer and any("across worlds" in line for line in answer.assumptions)


def test_an_assumed_separation_is_listed_in_whatever_order_it_was_written():
    graph, query, stated = "X -> Y; X <-> Y", "P(y | do(x))", "(X ⫫ Y) in G_<out(X)>"
    question = cs.identify(graph, query, assume=stated).problem
    outcome = check_candidate(
        question, start(question.query).by("rule 2", cs.parse("P(y | x)").tree)
    )
    data = json.loads(save(outcome, True))
    assert data["assumptions"][-1].startswith("Assumed: (X ⫫ Y)")
    assert cs.verify(json.dumps(data)).valid
    assert not cs.verify(json.dumps(data | {"assumptions": data["assumptions"][:-1]})).valid


def test_remedies_offer_two_levels_and_do_not_deny_them():
    remedies = cs.identify("X -> Y; X <-> Y", "ETT(x, x*; Y)", available="experiments").remedies
    [remedy] = [remedy for remedy in remedies if remedy.kind == "assume"]
    assert remedy.variables == ("X",) and remedy.problem.levels == {"X": (0, 1)}
    assert remedies.notes == ["No experiment can identify it, unless X is binary."]


def test_remedies_offer_monotonicity_for_a_probability_of_causation():
    remedy = cs.identify("X -> Y", "PNS(x, x*; y, y*)").remedies[0]
    assert remedy.problem.monotone == (("X", "Y"),)
    assert remedy.to_data()["estimand"] == "P(y | x) - P(y | x*)"
    words = cs.identify("X -> Y", "PNS(X=drug, X=placebo; Y=1, Y=0)").remedies
    assert "assume" not in [remedy.kind for remedy in words]


def test_a_word_is_no_factor():
    with pytest.raises(cs.CausalsymError, match="C has words for levels"):
        cs.identify("C -> Y", "sum_<c> c P(c)", levels={"C": ["low", "high"]})


def test_a_factor_on_both_sides_of_a_ratio_cancels():
    answer = cs.identify("W -> {X Y}; X -> Y", "PNS(X=1, X=0; Y=1, Y=0 | w)", **MONOTONE)
    assert str(answer.estimand) == "P(Y=1 | X=1, w) - P(Y=1 | X=0, w)"
    assert check_identified(answer.outcome, random.Random(0))


@pytest.mark.parametrize("query", ["NDE(x, x*; Y; Z) / TE(x, x*; Y)", "IDE(x, x*; Y; Z | Z=0)"])
def test_a_zero_takes_the_rest_with_it(query):
    answer = cs.identify("X -> Z -> Y", query)
    assert str(answer.derivation.end) == str(answer.estimand) == "0"


def test_an_answer_keeps_its_proof_through_a_pickle():
    answer = cs.identify(MEDIATION, "NDE(x, x*; Y; Z)")
    copy = pickle.loads(pickle.dumps(answer))
    assert (str(copy), str(copy.derivation)) == (str(answer), str(answer.derivation))


@pytest.mark.parametrize(
    ("tables", "held"),
    [(["P(B, Y | do(A))", "P(A, Y | do(B))"], "with A set, "), (["P(B, Y | do(A))"], "")],
)
def test_a_hedge_does_not_deny_an_effect_that_an_experiment_gives(tables, held):
    graph = "A -> Y; B -> Y; A <-> Y; B <-> Y"
    answer = cs.identify(graph, "P(y | do(a, b))", available=tables)
    assert f"hedge: {held}the data cannot tell the effect of B on Y" in str(answer.witness)
    assert bool(cs.identify(graph, "P(y | do(b))", available=tables)) == bool(held)
    assert cs.verify(answer.to_json())


@pytest.mark.parametrize(
    ("seed", "query", "hint"),
    [(13, "TE(X=1, X=0; Y)", "that sets X could help"), (8, "ETT(X=1, X=0; Y)", "X is binary")],
)
def test_many_hidden_causes_leave_a_short_witness_and_a_small_hint(seed, query, hint):
    answer = cs.identify(latents(100, random.Random(seed)).graph, query)
    assert answer.status == "not identifiable"
    assert len(answer.witness.pair.first.diagram().bidirected) <= 5
    assert hint in str(answer)
