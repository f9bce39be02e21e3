"""Formulas from tables that must be combined: as the literature has them, and right in models."""

import json
import random
from collections import Counter

import pytest

import causalsym as cs
from causalsym.api.queries import pose
from causalsym.identification.engine import solve
from causalsym.identification.fusion import proofs
from causalsym.identification.fusion.lattice import Lattice
from causalsym.language.budget import Budget
from causalsym.language.expressions import count_terms
from tests.identification.fusion.problems import SETTINGS, check_fusion, judge
from tests.identification.oracle import check_identified

EFFECT = "P(y | do(x))"
MEDIATION = "X -> Z -> Y; X -> Y; W -> {Z Y S}"
TRIAL = ["P(Y, Z | do(X), S=1)", "P(X, Y, Z | S=0)"]


@pytest.mark.parametrize(
    ("graph", "query", "options", "formula"),
    [
        (
            "X -> Y; B <-> Y",
            EFFECT,
            {"available": ["P(Y | do(X), B)", "P(B)"]},
            "sum_<b> P(y | do(x), b) P(b)",
        ),
        (
            "X -> Y",
            "P(x)",
            {"available": ["P(X | Y)", "P(Y | X)"]},
            "P(x | y) / (P(y | x) sum_<x'> (P(x' | y) / P(y | x')))",
        ),
        ("X -> {Y S}; S [selected]", EFFECT, {}, "P(y | x, S=1)"),
        (
            "X -> {Y S}; Z -> {X Y S}",
            EFFECT,
            {"available": ["P(X, Y, Z | S=1)", "P(Z)"]},
            "sum_<z> P(y | x, z, S=1) P(z)",
        ),
        (
            "X -> Y -> S",
            EFFECT,
            {"available": ["P(X, Y | S=1)", "P(Y)"]},
            "P(x | y, S=1) P(y) / (sum_<y'> P(x | y', S=1) P(y'))",
        ),
        (
            MEDIATION,
            "NDE(x, x*; Y; Z)",
            {"available": ["P(W, X, Z, Y | S=1)", "P(W)"]},
            "sum_<z, w> (E[Y | x, z, w, S=1] - E[Y | x*, z, w, S=1]) P(z | x*, w, S=1) P(w)",
        ),
        (
            "X -> Y; Z -> {X Y S}; V -> Y",
            EFFECT,
            {"available": ["P(X, Y, Z, V | S=1)", "P(Z, V)"], "adjust": ["Z", "V"]},
            "sum_<z, v> P(y | x, z, v, S=1) P(z, v)",
        ),
        (
            "S -> Z -> {X Y}; X -> Y; X <-> Y",
            "P(y | do(x), S=0)",
            {"available": TRIAL},
            "sum_<z> P(y | do(x), z, S=1) P(z | S=0)",
        ),
        (
            "X -> Z -> Y; X -> Y; S -> Z; X <-> Y",
            "P(y | do(x), S=0)",
            {"available": TRIAL},
            "sum_<z> P(y | do(x), z, S=1) P(z | x, S=0)",
        ),
        (
            "Z -> {X Y RX RY}; X -> Y",
            "TE(x, x*; Y)",
            {"missing": {"X": "RX", "Y": "RY"}},
            "sum_<z> (E[Y | x, z, RX=1, RY=1] - E[Y | x*, z, RX=1, RY=1]) P(z)",
        ),
        (
            "X -> Y -> Rx; X -> Ry",
            "P(x, y)",
            {"missing": {"X": "Rx", "Y": "Ry"}},
            "P(x, y, Rx=1, Ry=1) / (P(Ry=1 | x, Rx=1) P(Rx=1 | y, Ry=1))",
        ),
        (
            "X -> Y -> Rx; X -> Ry",
            "P(x, y, Rx=0, Ry=0)",
            {"missing": {"X": "Rx", "Y": "Ry"}},
            "P(Ry=0 | x, Rx=1) P(Rx=0 | y, Ry=1) "
            "(P(x | y, Rx=1, Ry=1) P(y, Ry=1) / P(Ry=1 | x, Rx=1))",
        ),
        (
            "X -> M -> {Y R}; X <-> Y",
            EFFECT,
            {"missing": {"Y": "R"}},
            "sum_<m> P(m | x) sum_<x'> P(y | x', m, R=1) P(x')",
        ),
        (
            "X -> Y; X <-> Y; W -> {Y R}",
            EFFECT,
            {"missing": {"Y": "R"}, "available": "P(Y*, W | do(X))"},
            "sum_<w> P(y | do(x), w, R=1) P(w | do(x))",
        ),
        (
            "X -> {Y S}; S [selected]",
            "PNS(x, x*; y, y*)",
            {"levels": {"X": 2, "Y": 2}, "monotone": [("X", "Y")]},
            "P(y | x, S=1) - P(y | x*, S=1)",
        ),
    ],
)
def test_textbook_formulas(graph, query, options, formula):
    answer = cs.identify(graph, query, **options)
    assert str(answer.estimand) == formula
    assert check_identified(answer.outcome, random.Random(0))
    assert cs.verify(answer.to_json()).valid


@pytest.mark.parametrize(
    ("graph", "query", "tables"),
    [
        # No table gives the factor of W or of S, but one gives them together over the condition.
        (
            "W -> {X Y S}; X -> M -> Y; X <-> Y",
            "P(Y_<x>=y | x*, S=1)",
            ["P(W, X, M, Y | S=1)"],
        ),
        (
            "X -> A -> B -> Y; X -> {B Y}; S -> A",
            "PSE(x, x*; Y; X -> B -> Y | S=0)",
            ["P(A, B, Y | do(X), S=1)", "P(A | X, S=0)"],
        ),
        (
            "X -> A -> B -> Y; X -> Y",
            "NDE(x, x*; Y; A)",
            ["P(B | X)", "P(Y | B, X)"],
        ),
    ],
)
def test_nested_queries(graph, query, tables):
    assert check_identified(cs.identify(graph, query, available=tables).outcome, random.Random(0))


def test_the_outside_cases(cases):
    """Every known formula is found. The first few of each other kind stand for the rest."""
    rng, seen, statuses = random.Random(0), Counter(), Counter()
    for name in ("peers", "fusion"):
        for line in (cases / f"{name}.jsonl").read_text().splitlines():
            case = json.loads(line)
            exists = case.get("formula_exists", case.get("identified"))
            seen[key := (name, case["kind"], exists)] += 1
            if case["kind"] in SETTINGS and (exists or seen[key] <= 8):
                stated = {part: case.get(part) for part in ("available", "missing")}
                answer = cs.identify(case["graph"], case["query"], **stated)
                assert bool(answer) is exists, case
                statuses[answer.status] += 1
                if seen[key] <= 8 and len(answer.problem.graph.nodes) <= 7:
                    judge(answer.outcome, rng)
    assert statuses["unknown"] <= statuses["not identifiable"] / 10


def test_random_questions_get_true_answers():
    statuses = Counter(check_fusion(f"tables {number}") for number in range(80))
    assert min(statuses["identified"], statuses["not identifiable"]) >= 25
    assert statuses["unknown"] <= 3


THOROUGH = "A -> Q -> Y -> RQ; {RQ Q} -> RA; {RQ A} -> RY"


def test_a_formula_that_only_the_thorough_search_finds():
    answer = cs.identify(THOROUGH, "P(y | do(q))", missing={v: f"R{v}" for v in "AQY"})
    assert check_identified(answer.outcome, random.Random(0))
    assert solve(answer.problem, seeks_models=False).status == "unknown"


def test_many_variables_with_gaps_need_no_table_for_each_pattern():
    names = [f"V{at}" for at in range(12)]
    graph = "; ".join(f"{name} -> {{X Y}}; W -> {{{name} R{name}}}" for name in names) + "; X -> Y"
    answer = cs.identify(graph, EFFECT, missing={name: f"R{name}" for name in names})
    assert count_terms(answer.estimand.tree) <= 4


def test_covariates_with_no_edges_among_them_are_read_jointly():
    graph = "{A B} -> {X Y}; X -> {Y RA RB}"
    answer = cs.identify(graph, EFFECT, missing={"A": "RA", "B": "RB"})
    assert "P(a, b | x', RA=1, RB=1)" in str(answer.estimand)
    assert check_identified(answer.outcome, random.Random(0))


def test_a_search_past_its_budget_is_unknown():
    question = pose("X -> Y -> Rx; X -> Ry", "P(x, y)", missing={"X": "Rx", "Y": "Ry"})
    outcome = solve(question, steps=50)
    assert outcome.status == "unknown" and "limit of 50 steps" in outcome.reason


def test_a_lattice_takes_no_roots():
    lattice = Lattice(Budget(100, ""))
    lattice.add({1: 4, 0: 2}, "a")
    assert lattice.combination({1: 2, 0: 1}) is None
    lattice.add({1: 6, 0: 3}, "b")
    assert lattice.combination({1: 2, 0: 1}) == {"a": -1, "b": 1}


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        ("X -> Y", {"missing": {"Y": "R"}}, "no variable R"),
        ("X -> Y", {"missing": {"Y": "Y"}}, "its own indicator"),
        ("X -> Y", {"missing": ["Y"]}, "must be a mapping"),
        ("X -> Y; R", {"missing": {"Y": ["R", "X"]}}, "names as text"),
        ("X -> Y; R [latent]", {"missing": {"Y": "R"}}, "latent"),
        ("X -> Y; R; Q", {"missing": {"Y": "R", "R": "Q"}}, "cannot have gaps itself"),
        ("X -> Y; R", {"missing": {"Y": "R"}, "levels": {"R": 3}}, "levels are 0 and 1"),
        ("X -> Y; R", {"missing": {"Y": "R"}, "available": "experiments"}, "list each study"),
        ("X -> Y; R", {"missing": {"Y": "R"}, "available": "P(X | Y*)"}, "must record Y"),
        ("X -> Y; R", {"available": "P(X, Y*)"}, "missing"),
        ("X -> Y; S [selected]", {"available": "P(X, Y)"}, "no available table names it"),
        ("X -> Y; S [selected]", {"levels": {"S": ["in", "out"]}}, "not among the declared"),
        ("X -> Y; S [selected]", {"missing": {"Y": "S"}}, "marked selected"),
        ("X -> Y; Z -> {X Y S}; S [selected]", {"adjust": "Z"}, r"needs P\(z\)"),
    ],
)
def test_bad_declarations_are_refused(graph, options, message):
    with pytest.raises(cs.CausalsymError, match=message):
        cs.identify(graph, EFFECT, **options)


def test_sums_that_share_their_symbols_have_the_same_value(monkeypatch):
    """So they do in a formula of hundreds of terms, where an inner sum hides an outer symbol."""
    monkeypatch.setattr(proofs, "MAX_COST_TO_NAME_APART", 0)
    statuses = [check_fusion(f"shared {number}") for number in range(60)]
    assert statuses.count("identified") > 20
