import json
import os
import random
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction
from itertools import combinations, islice, product

import pytest

from causalsym.countermodels.pairs import search
from causalsym.countermodels.pairs.assembly import assemble
from causalsym.countermodels.pairs.designs import draw_design
from causalsym.countermodels.pairs.instances import Target
from causalsym.countermodels.pairs.search import find_pair
from causalsym.countermodels.pairs.softening import with_noisy_wires
from causalsym.errors import LimitError
from causalsym.formats.reading import read_file
from causalsym.identification.engine import solve
from causalsym.identification.outcome import IDENTIFIED, NOT_IDENTIFIABLE
from causalsym.language.effects import expand
from causalsym.models.agreement import check_agreement
from causalsym.models.elimination import exact_budget
from causalsym.models.evaluation import evaluate, table
from causalsym.models.finite import FiniteModel
from causalsym.models.pairs import check_pair
from tests.countermodels.problems import band, posed, random_problem
from tests.models.naive import all_units, naive_value

BOW = "X -> Y; X <-> Y"
BINARY = {"X": (0, 1), "Y": (0, 1)}
RISING = [("X", "Y")]
HIDDEN_MEDIATOR = "X -> Y; X -> U -> Y; U [latent]"
HIDDEN_CAUSE = "X -> Y; U -> X; U -> Y; U [latent]"

TEXTBOOK = {
    "bow": (BOW, "P(y | do(x))"),
    "instrument": ("Z -> X -> Y; X <-> Y", "TE(x, x*; Y)"),
    "recanting witness": ("X -> Z -> W -> Y; X -> W; Z -> Y", "SE(x, x*; Y; X -> Z -> W -> Y)"),
    "mediator confounded": ("X -> M -> Y; X -> Y; M <-> Y", "NDE(x, x*; Y; M)", "experiments"),
    "necessity and sufficiency": ("X -> Y", "PNS(x, x*; y, y*)", "experiments"),
    "the treated": (BOW, "ETT(x, x*; Y)"),
    "hidden cause": (HIDDEN_CAUSE, "TE(x, x*; Y)"),
    "hidden mediator": (HIDDEN_MEDIATOR, "SE(x, x*; Y; X -> Y)", "experiments"),
}


def assert_proves(problem, pair):
    """By writing out every table, which the product's own checker avoids."""
    assert pair is not None
    observed = problem.graph.observed
    if problem.available is None:
        experiments = [do for n in range(len(observed)) for do in combinations(observed, n)]
    else:
        experiments = [available.do for available in problem.available]
    for do in experiments:
        rest = [name for name in observed if name not in do]
        for levels in product(*map(pair.first.levels, do)):
            world = dict(zip(do, levels, strict=True))
            cells = table(pair.first, rest, world)
            assert cells == table(pair.second, rest, world)
            assert min(cells.values()) > 0
    models = pair.first, pair.second
    assert all(model.fits(problem.graph) for model in models)
    results = tuple(evaluate(model, problem.query, pair.values, problem.graph) for model in models)
    assert results == pair.results
    assert results[0] != results[1]


@pytest.mark.parametrize("name", TEXTBOOK)
def test_textbook_pairs_can_be_checked_by_hand(name):
    problem = posed(*TEXTBOOK[name])
    pair = find_pair(problem)
    assert_proves(problem, pair)
    assert (
        sum(pair.first.variables[v] != pair.second.variables[v] for v in pair.first.variables) == 1
    )
    for model, result in zip((pair.first, pair.second), pair.results, strict=True):
        assert len(model.exogenous) <= 1
        for mechanism in model.mechanisms.values():
            assert len(mechanism.levels) == 2
            assert len(mechanism.table) <= 8
            assert 8 % mechanism.denominator == 0
        assert min(table(model, problem.graph.nodes).values()) > 0
        query = expand(problem.query, problem.graph)
        assert naive_value(model, all_units(model), query, pair.values) == result


@pytest.mark.parametrize(
    "case",
    [
        # Conditions, on either side, and linked to the obstacle by confounding alone.
        (BOW, "P(X=0 | Y_<X=0>=0)"),
        ("X -> C -> W; V -> W; X <-> C; V <-> Y", "P(y | do(x), w)"),
        # A variable of the hedge has to carry the effect to the outcome.
        ("X -> R; S -> A -> Y; A -> X; R -> Y; S <-> R; A <-> X; X <-> R", "P(y | do(x))"),
        ("X -> A -> B -> C -> D -> Y; X <-> A <-> B <-> C <-> D; X <-> Y", "TE(x, x*; Y)"),
        (
            "X -> A -> B -> C -> Y; N -> Y; Y <-> N <-> X; N <-> A; N <-> B; N <-> C",
            "TE(x, x*; Y)",
            None,
            dict.fromkeys("XABCNY", (0, 1)),
        ),
        # Every table holds a cause of the outcome.
        ("X -> Y", "P(Y=1)", ["P(Y | do(X))"], BINARY),
        # Each experiment leaves a different hedge.
        (
            "A -> Y; B -> Y; A <-> Y; B <-> Y",
            "P(y | do(a, b))",
            ["P(B, Y | do(A))", "P(A, Y | do(B))"],
        ),
        ("X -> Y", "P(y | x)", ["P(X | do(Y))"]),
        # Arithmetic on several terms, none of them identifiable.
        (BOW, "P(Y=1 | do(X=1)) / P(Y=1 | do(X=0))"),
        ("X -> L -> M -> Y; L -> Y; X -> Y", "NDE(x, x*; Y; M) + NIE(x, x*; Y; M)"),
        ("X -> L -> M -> Y; L -> Y; X -> Y", "NIE(x, x*; Y; M) / TE(x, x*; Y)"),
        ("X -> Y; Y <-> W", "sum_<w> P(Y_<X=0>=0, Y_<X=1>=1, w)"),
        ("X -> Y; X <-> Y; W -> Y; W <-> X", "sum_<y'> P(Y_<x>=y | y') P(y')"),
        # Latents: in chains, joined by `<->`, in two worlds, and named.
        ("X -> A -> B -> Y; A <-> C; C -> X; A [latent]; B [latent]; C [latent]", "P(y | do(x))"),
        ("X -> A -> Y; X -> B -> Y; A [latent]; B [latent]", "NIE(x, x*; Y; A)", "experiments"),
        ("X -> U -> Y; U -> M -> Y; U [latent]", "NDE(x, x*; Y; M)", "experiments"),
        (HIDDEN_MEDIATOR, "IDE(x, x*; Y)", "experiments"),
        (HIDDEN_CAUSE, "P(U=1)"),
        (HIDDEN_CAUSE, "E[Y | do(u)]", "experiments"),
        (HIDDEN_CAUSE, "P(u | x, y)"),
        ("U -> Y; U [latent]", "sum_<u> E[Y | u] E[Y | u] P(u)"),
        (HIDDEN_CAUSE, "sum_<u> P(y | x, u) P(u)"),
        # Declared levels and monotonicity.
        (BOW, "TE(X=drug, X=none; Y)", None, {"X": ("none", "sham", "drug"), "Y": (1, 2.5, 7, 9)}),
        (HIDDEN_CAUSE, "P(y | do(x))", None, {"U": ("a", "b", "c")}),
        (BOW, "PNS(x, x*; y, y*)", None, BINARY, RISING),
        ("X -> M -> Y; X -> Y; M <-> Y", "NDE(x, x*; Y; M)", None, {}, RISING),
        ("X -> L -> M -> Y; L -> Y", "NDE(x, x*; Y; M)", None, {"L": (0, 1, 2)}, RISING),
        (
            "X -> L -> M -> Y; L -> Y; X -> Y",
            "NDE(x, x*; Y; M)",
            None,
            {"L": (0, 1), **BINARY},
            RISING,
        ),
        ("X -> L -> M -> Y; L -> Y", "NDE(x, x*; Y; M)", None, BINARY, RISING),
        ("X -> M -> Y; X -> Y; X <-> M", "PS(x, x*; y, y*)", "experiments", {"Y": (0, 1)}, RISING),
        ("X -> Y", "PNS(X=1, X=0; Y=2, Y=0)", "experiments", {"Y": (0, 1, 2)}, RISING),
    ],
)
def test_hard_cases(case):
    problem = posed(*case)
    pair = find_pair(problem)
    assert_proves(problem, pair)
    for name, levels in problem.levels.items():
        assert pair.first.levels(name) == pair.second.levels(name) == levels


@pytest.mark.parametrize(
    "case",
    [
        ("X -> Z -> Y; X <-> Y", "P(y | do(x))"),
        ("X -> Z -> Y; X <-> Z", "NDE(x, x*; Y; Z)"),
        (BOW, "ETT(x, x*; Y)", "experiments", {"X": (0, 1)}),
        ("X -> Y", "PNS(X=1, X=0; Y=1, Y=0) - PNS(X=1, X=0; Y=0, Y=1)", None, BINARY),
        ("X -> Y", "PNS(x, x*; y, y*)", None, BINARY, RISING),
        (BOW, "sum_<y> P(y | do(x))"),
        (BOW, "P(y | do(x)) / P(X_<X=0>=1)"),
        (BOW, "TE(x, x*; Y)", None, {"Y": ("no", "yes")}),
        (BOW, "TE(x, x*; Y)", None, {"X": (0,)}),
    ],
)
def test_there_is_no_pair(case):
    assert find_pair(posed(*case)) is None


def test_a_third_level_is_used_only_where_it_is_needed():
    pair = find_pair(posed(BOW, "ETT(x, x*; Y)", "experiments"))
    assert [len(pair.first.levels(name)) for name in "XY"] == [3, 2]


def test_literals_are_among_the_levels():
    pair = find_pair(posed(BOW, "P(Y=yes | do(X=7)) - P(Y=yes | do(X=2.5))"))
    assert set(pair.first.levels("X")) == {7, 2.5}
    assert "yes" in pair.first.levels("Y")


def test_a_saved_model_can_be_asked_for_an_effect_along_edges():
    graph = "X -> Z -> W -> Y; X -> W; Z -> Y; X -> Y"
    problem = posed(graph, "SE(X=1, X=0; Y; X -> Z -> W -> Y, X -> Y)")
    pair = find_pair(problem)
    assert evaluate(FiniteModel.from_data(pair.first.to_data()), problem.query) == pair.results[0]


def test_a_small_obstacle_in_a_large_graph():
    problem = posed(band(1000, 3, [(500, 501)]), "TE(V500=1, V500=0; V530)")
    pair = find_pair(problem)
    plain = [m for m in pair.first.variables.values() if m.table == ((Fraction(1, 2),) * 2,)]
    assert len(pair.first.variables) == 1000
    assert len(plain) >= 1000 - 12


def test_a_recanting_witness_with_many_levels():
    levels = {"X": (0, 1), "W": tuple(range(120)), "M": (0, 1, 2), "Y": tuple(range(120))}
    graph = "X -> {W M Y}; W -> {M Y}; M -> Y"
    pair = find_pair(posed(graph, "NDE(X=1, X=0; Y; M)", levels=levels))
    first, second = (FiniteModel.from_data(model.to_data()) for model in (pair.first, pair.second))
    assert all(first.variables[name] == second.variables[name] for name in "XMY")
    assert table(first, ["X", "W"]) == table(second, ["X", "W"])
    assert pair.results[0] != pair.results[1]


def test_a_long_hedge_in_both_terms_of_an_effect():
    graph = """
        I -> X -> {M Y}; X <-> N
        J -> K -> L -> F; N -> O -> L; P1 -> Q -> R -> G; S -> H
        S <-> I; J <-> {N S A}; A <-> {E P1}; I <-> {R D}; R <-> M; P1 <-> G
        A -> B -> C -> M -> D -> E -> F -> G -> H -> Y
    """
    outcome = solve(posed(graph, "NDE(X=1, X=0; Y; M)"))
    assert outcome.status == NOT_IDENTIFIABLE
    assert outcome.found_pair.results[0] != outcome.found_pair.results[1]


@pytest.mark.parametrize(
    "case",
    [
        # Mediators that the outcome does not read sum out, one after the other.
        ("X -> A -> B -> M -> Y; X -> Y; X <-> A", "IDE(X=1, X=0; Y; A, B, M)"),
        ("X -> A -> B -> M -> Y; X -> Y; X <-> A", "IIE(X=1, X=0; Y; A, B, M)"),
        # Monotonicity cancels the clash of worlds, and leaves another obstacle.
        (
            f"{BOW}; X -> M -> Y",
            "PNS(X=1, X=0; Y=1, Y=0)",
            None,
            dict.fromkeys("XMY", (0, 1)),
            RISING,
        ),
        (f"{BOW}; Z -> L -> {{X Y}}", "LATE(X=1, X=0; Y; Z)", None, {"X": (0, 1)}, [("Z", "X")]),
    ],
)
def test_the_first_candidates_avoid_an_obstacle_that_cancels(case, monkeypatch):
    monkeypatch.setattr(search, "_BRIEF_ATTEMPTS", 4)
    problem = posed(*case)
    assert_proves(problem, find_pair(problem, briefly=True))


@pytest.mark.parametrize(
    "case",
    [
        ("X -> M -> Y; X -> Y", "PNS(X=1, X=0; Y=1, Y=0)", None, BINARY, RISING),
        (f"{BOW}; Z -> X", "LATE(X=1, X=0; Y; Z)", None, {"X": (0, 1)}, [("Z", "X")]),
    ],
)
def test_a_brief_search_builds_no_model_where_monotonicity_gives_a_formula(case, monkeypatch):
    monkeypatch.setattr(search, "_try_design", None)
    assert find_pair(posed(*case), briefly=True) is None


def test_two_models_do_not_displace_a_formula_with_side_conditions():
    graph = BOW + "; {A B C D E F G H I J} -> Y"
    problem = posed(graph, "P(Y_<x>=0, Y_<x*>=1)", None, {"Y": (0, 1)}, RISING)
    assert find_pair(problem) is not None  # At x < x*.
    assert find_pair(problem, briefly=True) is None
    outcome = solve(problem)
    assert outcome.status == IDENTIFIED and outcome.premises.comparisons


def test_a_condition_on_an_outcome_of_many_levels():
    levels = dict.fromkeys("XMY", tuple(range(40)))
    problem = posed("X -> M -> Y; X <-> Y", "E[Y_<X=1> | X=0, Y=0]", None, levels)
    pair = find_pair(problem)
    for model, result in zip((pair.first, pair.second), pair.results, strict=True):
        assert evaluate(model, problem.query, budget=exact_budget(200_000)) == result


def test_the_search_ends_with_its_budget(monkeypatch):
    monkeypatch.setattr(search, "MAX_STEPS", 100)
    monkeypatch.setattr(search, "STEPS_PER_ITEM", 0)
    assert find_pair(posed(BOW, "P(y | do(x))")) is None


def test_random_verdicts_and_pairs_go_together():
    proved = 0
    for seed in range(300):
        _, problem = random_problem(seed, most=8 if seed % 2 else 4)
        outcome = solve(problem)
        if outcome.status == NOT_IDENTIFIABLE:
            proved += 1
            assert outcome.pair is not None, seed
            if len(problem.graph.observed) <= 4:
                assert_proves(problem, outcome.pair)
        elif outcome.status == IDENTIFIED and seed % 4 == 0:
            assert find_pair(problem) is None, seed
    assert proved > 80


def test_every_candidate_agrees_on_the_data():
    """The search would quietly pass over one that did not."""
    checked = 0
    for seed in range(120):
        rng = random.Random(seed)
        _, problem = random_problem(seed, most=5)
        for scene, style in islice(search._attempts(Target(problem), rng), 3, 30, 7):
            try:
                design = draw_design(scene, style, rng)
                tables = design and with_noisy_wires(scene, assemble(design, rng))
            except LimitError:
                continue
            if tables:
                models = search._models(scene.instance, tables, problem.graph.nodes)
                check_agreement(*models, problem.graph, problem.available)
                checked += 1
    assert checked > 100


def test_the_pair_does_not_depend_on_the_hash_seed():
    script = (
        "from causalsym.countermodels.pairs.search import find_pair\n"
        "from tests.countermodels.problems import random_problem\n"
        "for seed in range(60):\n"
        "    pair = find_pair(random_problem(seed)[1])\n"
        "    print(pair and (pair.first.to_data(), pair.second.to_data(), pair.values))"
    )
    outputs = [
        subprocess.check_output(
            [sys.executable, "-c", script],
            env=os.environ | {"PYTHONHASHSEED": seed, "PYTHONPATH": os.pathsep.join(sys.path)},
        )
        for seed in "12"
    ]
    assert outputs[0] == outputs[1]
    assert b"exogenous" in outputs[0]


def test_every_no_in_the_literature(cases):
    lines = (cases / "literature.jsonl").read_text(encoding="utf-8").splitlines()
    refused = [case for case in map(json.loads, lines) if not case["identifiable"]]
    assert refused
    for case in refused:
        problem = posed(case["graph"], case["query"], case.get("available"))
        assert_proves(problem, find_pair(problem))


def test_a_clinical_study(cases):
    graph = read_file(cases / "graphs" / "paper_atelectasis_mediation_1.dag")
    problem = posed(graph, "NIE(BMI=1, BMI=0; spo2_VPO; atelectasis_percent)")
    assert_proves(problem, find_pair(problem))


def test_a_gadget_in_a_table_of_many_levels_is_worked_out_once_for_each_kind_of_cell():
    problem = posed("X -> M -> Y; X -> Y; M <-> Y", "NIE(x, x*; Y; M) / TE(x, x*; Y)")
    problem = replace(problem, levels=dict.fromkeys("MY", tuple(range(100))))
    pair = find_pair(problem)
    assert pair is not None
    check_pair(problem, pair)
