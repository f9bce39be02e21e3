"""Two models with too many states to list: the search for them, and their check."""

import random
from collections import Counter
from fractions import Fraction

import pytest

import causalsym as cs
from causalsym.api.queries import pose
from causalsym.countermodels.partial import networks
from causalsym.errors import ProofError
from causalsym.identification.engine import solve
from causalsym.language.premises import Distribution
from causalsym.models import agreement
from causalsym.models.elimination import exact_budget
from causalsym.models.pairs import check_pair
from tests.identification.fusion.problems import SETTINGS, judge, published, random_problem

CHAIN = [f"V{at}" for at in range(24)]
LONG = f"{' -> '.join(CHAIN)} -> Y; X -> Y; V0 -> S"


@pytest.mark.parametrize("setting", SETTINGS)
def test_a_sweep_gives_the_cells_and_slopes_that_listing_does(setting, monkeypatch):
    rng = random.Random(setting)
    for _ in range(10):
        question = random_problem(rng, setting, 3)
        graph, found = question.graph, []
        levels = {v: question.levels.get(v) or range(rng.choice([2, 2, 3])) for v in graph.nodes}
        listed, swept = (networks.Network(graph, levels, 2, question.available, {}) for _ in "ab")
        chances = listed.draw(rng)
        for network, most in (listed, 10**6), (swept, 0):
            with monkeypatch.context() as patch:
                patch.setattr(networks, "MAX_STATES", most)
                patch.setattr(networks, "_CELLS_PER_ENTRY", 1_000)
                cells = network.cells(chances, network.moves, exact_budget())
            found.append(sorted([_relative(cell) for cell in cells]))
        assert found[0] == found[1] != []


def _relative(cell):
    """The cell's value and its slopes, which no constant factor changes."""
    (top, ups), (bottom, downs) = cell
    slopes = [Fraction(a * bottom - b * top, bottom**2) for a, b in zip(ups, downs, strict=True)]
    return Fraction(top, bottom), slopes


def test_a_sum_of_squares_tells_what_listing_the_cells_does():
    """Each pair meets its own tables, and those with one variable moved or a level freed."""
    rng, verdicts = random.Random(0), Counter()
    for setting in ("partial", "selection", "transport") * 12:
        question = random_problem(rng, setting, 4)
        if not (pair := solve(question).found_pair):
            continue
        models, observed = (pair.first, pair.second), question.graph.observed
        for table in question.available:
            shown, do, given = table.variables, table.do, table.given
            more = tuple(v for v in observed if v not in shown + do + given)[:1]
            for other in (
                table,
                Distribution(shown, do, given),
                Distribution(shown + more, do, given, table.frozen),
                Distribution(shown, do + more, given, table.frozen),
                Distribution(shown + given, do, (), table.frozen),
            ):
                same = published(models[0], other) == published(models[1], other)
                assert agreement._same_table_by_squares(*models, other, observed, 10**7) == same
                verdicts[same] += 1
    assert min(verdicts[True], verdicts[False]) > 15


@pytest.mark.parametrize(
    "tables",
    [
        [f"P({', '.join(CHAIN)}, X, Y, S=1)"],
        [f"P({', '.join(CHAIN[1:])}, X, Y | V0)", "P(S | V0)"],
        [f"P({', '.join(CHAIN)}, X, Y | S=1)", f"P({', '.join(CHAIN[1:])}, Y | do(V0))"],
    ],
)
def test_an_obstacle_at_the_far_end_of_a_chain(tables):
    answer = cs.identify(LONG, "TE(x, x*; Y)", available=tables)
    assert answer.status == "not identifiable" and cs.verify(answer.to_json()).valid
    with pytest.raises(ProofError, match="the models differ on"):
        whole = f"P({', '.join(CHAIN)}, Y | X)"
        check_pair(pose(LONG, "TE(x, x*; Y)", [*tables, whole]), answer.witness.pair)


def test_a_tilt_that_a_table_of_strata_does_not_show():
    graph = "G -> A -> B -> C -> Y; X -> Y; B -> S"
    tables = ["P(G, A, B, C, X, Y | S=1)", "P(C | G)"]
    answer = cs.identify(graph, "TE(x, x*; Y)", available=tables)
    assert judge(answer.outcome, random.Random(0)) == "not identifiable"


def test_an_obstacle_among_many_paths_is_cut_down_to_one():
    arrows = [
        f"{a} -> {b}" for step in (1, 2, 3) for a, b in zip(CHAIN, CHAIN[step:], strict=False)
    ]
    graph = f"{'; '.join(arrows)}; {{X V23}} -> Y; V0 -> S"
    tables = [f"P({', '.join(CHAIN)}, X, Y | S=1)", "P(V9, V10 | do(V7))", "P(V2 | V0)"]
    answer = cs.identify(graph, "P(y | do(x))", available=tables)
    assert answer.status == "not identifiable" and cs.verify(answer.to_json()).valid
