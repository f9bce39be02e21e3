"""Two models built in the whole graph, and what keeps a large search for a formula short."""

import random
from collections import Counter

import pytest

import causalsym as cs
from causalsym.api.queries import pose
from causalsym.countermodels.pairs.instances import Target
from causalsym.countermodels.partial.search import PairSearch
from causalsym.countermodels.partial.signals import Signals
from causalsym.identification.engine import solve
from causalsym.identification.fusion import planning
from causalsym.identification.fusion.queries import Fusion
from causalsym.models.elimination import exact_budget
from causalsym.models.pairs import check_pair
from causalsym.models.sampling import fair_die
from tests.identification.fusion.problems import SETTINGS, judge, published, random_problem


@pytest.mark.parametrize("setting", ["partial", "selection", "transport"])
def test_a_masked_signal_shows_in_no_table(setting):
    rng, count = random.Random(setting), 0
    for _ in range(25):
        question = random_problem(rng, setting, 3)
        target = Target(question)
        dice = {v: fair_die(target.levels(v)) for v in question.graph.nodes}
        for network, *both in Signals(question, target, exact_budget()).candidates():
            first, second = (network.model(chances, dice) for chances in both)
            assert first.fits(question.graph) and both[0] != both[1]
            for table in question.available:
                assert published(first, table) == published(second, table)
            count += 1
    assert count


@pytest.mark.parametrize("query", ["P(y | do(x))", "TE(x, x*; Y)"])
@pytest.mark.parametrize(
    ("graph", "tables"),
    [
        # M masks the signal at A, and cancels at C.
        (
            "W -> {S A}; M -> {A B}; {A B} -> C -> Y; X -> Y",
            ["P(W, M, A, B, C, X, Y | S=1)", "P(A)"],
        ),
        ("W -> A -> {S Y}; X -> Y", ["P(W, A, X, Y | S=1)", "P(Y | do(W))"]),
        ("W -> {A Y}; X -> Y", ["P(W, X, Y | A)"]),
    ],
)
def test_masking_alone_gives_a_checked_pair(graph, tables, query):
    question = pose(graph, query, available=tables)
    pair = PairSearch(question, lambda graph: True)._masked_pair
    check_pair(question, pair)
    for table in question.available:
        assert published(pair.first, table) == published(pair.second, table)


def test_a_tangle_of_long_paths_gets_two_models():
    names = [f"V{at}" for at in range(40)]
    ladder = "; ".join(
        f"{{{a} {b}}} -> {c}" for a, b, c in zip(names, names[1:], names[2:], strict=False)
    )
    tables = [f"P({', '.join(names)}, X, Y | S=1)", "P(V10, V20, V30)"]
    question = pose(f"{ladder}; V0 -> S; {{V39 X}} -> Y", "P(y | do(x))", available=tables)
    check_pair(question, solve(question).found_pair)


def test_thinning_changes_no_verdict(monkeypatch):
    rng = random.Random(0)
    questions = [random_problem(rng, setting, 6) for setting in SETTINGS * 15]
    # V and M each have one child, and neither may be hidden.
    questions.append(pose("V -> X -> Y; V <-> Y", "P(y | do(x))", available=["P(V, X, Y)"]))
    questions.append(pose("X -> M -> Y; X <-> Y", "P(y | do(x))", available=["P(X, M, Y)"]))

    def verdicts():
        return [
            Fusion(question, planning.MAX_STEPS).fails_in(question.graph) for question in questions
        ]

    thinned = verdicts()
    monkeypatch.setattr(planning, "informative_variables", lambda graph, *_: graph.nodes)
    assert thinned == verdicts() and len(Counter(thinned)) == 2


def test_the_rule_sums_over_what_an_experiment_sets():
    graph = "W -> {S D}; W <-> B; {A B} -> C -> D -> Y"
    tables = ["P(W, A, B, C, D, Y | S=1)", "P(B, D | do(A))"]
    question = pose(graph, "P(y)", available=tables)
    assert not Fusion(question, planning.MAX_STEPS).fails_in(question.graph)
    assert judge(solve(question), random.Random(0)) == "identified"


def test_many_covariates_with_gaps_give_a_short_formula():
    names = [f"L{at}" for at in range(40)]
    graph = f"{{{' '.join(names)}}} -> {{X Y}}; X -> Y; L0 -> {{R1 R2}}; {' -> '.join(names)}"
    answer = cs.identify(graph, "P(y | do(x))", missing={"L1": "R1", "L2": "R2"})
    assert answer and str(answer.estimand).count("P(") == 3
