"""Assumptions keep what the graph gives, and serve within strata of the covariates."""

import random

import pytest

import causalsym as cs
from causalsym.models.premises import meets_assumption
from causalsym.models.sampling import random_model
from tests.assumptions.oracle import check_yes
from tests.identification.oracle import check_identified

SURVIVAL = "L -> {X S Y}; X -> S -> Y; X -> Y"
SURVIVORS = "TE(X=1, X=0; Y | S_<X=1>=1, S_<X=0>=1)"
ORDER, SAME_OUTCOMES = "S_<X=1> >= S_<X=0>", "Y_<X=1> ⫫ S_<X=0> | S_<X=1>, L"


def check_values(answer, truth, monotone):
    """The formula has the query's value in a model of `truth`, which meets the assumptions."""
    assert answer.status == "identified", answer.reason
    graph, rng = cs.identify(truth, "P(y)").problem.graph, random.Random(3)
    model = random_model(graph, rng, dict.fromkeys(graph.nodes, 2), monotone=monotone)
    assert all(meets_assumption(model, stated, graph) for stated in answer.problem.assumptions)
    assert check_yes(answer, model, rng)


@pytest.mark.parametrize("effect", ["IDE", "IIE"])
@pytest.mark.parametrize("stated", ["Y_<x> ⫫ X", "Y_<X=1> >= Y_<X=0>"])
def test_an_assumption_loses_no_answer_of_the_graph(effect, stated):
    graph, query = "X -> M; X <-> M; X -> Y", f"{effect}(X=1, X=0; Y; M)"
    answer = cs.identify(graph, query, assume=stated)
    check_values(answer, graph, [("X", "Y")])
    assert str(answer.estimand) == str(cs.identify(graph, query).estimand)


@pytest.mark.parametrize(
    ("graph", "truth", "stated"),
    [
        (None, SURVIVAL, ["Y_<x>, S_<x> ⫫ X | L", ORDER, SAME_OUTCOMES]),
        (None, SURVIVAL.replace("{X ", "{"), ["Y_<x>, S_<x>, L ⫫ X", ORDER, SAME_OUTCOMES]),
        (SURVIVAL + "; S <-> Y", SURVIVAL, [ORDER, SAME_OUTCOMES]),
        (SURVIVAL, SURVIVAL, [ORDER]),
    ],
)
def test_the_effect_among_survivors(graph, truth, stated):
    answer = cs.identify(graph, SURVIVORS, assume=stated, levels={"S": 2})
    check_values(answer, truth, [("X", "S")])


def test_an_assumed_order_serves_as_declared_monotonicity():
    graph = "X -> {S M Y}; S -> {M Y}; M -> Y; L -> {X S M Y}"
    answer = cs.identify(graph, "NDE(X=1, X=0; Y; M)", assume=ORDER, levels={"S": 2})
    check_values(answer, graph, [("X", "S")])


def test_an_order_is_not_turned_round():
    answer = cs.identify(SURVIVAL, SURVIVORS, assume="S_<X=0> >= S_<X=1>", levels={"S": 2})
    assert "P(S=1 | X=1, l)" in str(answer.estimand)
    assert "P(S=1 | X=0, l)" not in str(answer.estimand)


@pytest.mark.parametrize("graph", [None, "X -> Y"])
def test_an_order_of_levels_serves_a_query_in_symbols(graph):
    stated = ["Y_<X=1> >= Y_<X=0>", "Y_<x> ⫫ X"]
    answer = cs.identify(graph, "PNS(x, x*; y, y*)", assume=stated, levels={"X": 2, "Y": 2})
    check_values(answer, "X -> Y", [("X", "Y")])


def test_an_assumption_loses_no_formula_from_tables_with_gaps():
    graph, missing = "A -> Q -> Y -> RQ; {RQ Q} -> RA; {RQ A} -> RY", {v: f"R{v}" for v in "AQY"}
    answer = cs.identify(graph, "P(y | do(q))", missing=missing, assume="Y_<q> ⫫ Q")
    assert check_identified(answer.outcome, random.Random(0), draws=1)


def test_the_probability_of_sufficiency_with_no_graph():
    stated = ["Y_<X=1> >= Y_<X=0>", "Y_<x> ⫫ X"]
    answer = cs.identify(None, "PS(X=1, X=0; Y=1, Y=0)", assume=stated, levels={"X": 2, "Y": 2})
    check_values(answer, "X -> Y", [("X", "Y")])
