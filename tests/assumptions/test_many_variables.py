"""Textbook designs with many covariates, waves, treatments and mediators."""

import random

import pytest

import causalsym as cs
from causalsym.assumptions.alike import leaders
from causalsym.models.pairs import check_pair
from causalsym.models.premises import meets_assumption
from causalsym.models.sampling import random_model
from tests.assumptions.oracle import check_yes


def many(pattern, count):
    return ", ".join(pattern.format(i) for i in range(count))


def trends(k):
    mean = "E[Y_<T=0> - B | T={}, " + many("l{}", k) + "]"
    return "ETT(T=1, T=0; Y)", [f"{mean.format(1)} = {mean.format(0)}"], "L0 -> {T Y B}; T -> Y"


def ignorable(k):
    given = many("L{}", k)
    stated = [f"Y_<x*, m>, M_<x> ⫫ X | {given}", f"Y_<x*, m> ⫫ M_<x> | X=x, {given}"]
    return "NDE(x, x*; Y; M)", stated, "{L0 L3} -> {X M Y}; X -> M -> Y; X -> Y"


def compliers(k):
    stated = [f"Y_<x>, X_<z>, X_<z*> ⫫ Z | {many('L{}', k)}", "Y_<z, x> = Y_<x>"]
    truth = "L3 -> {Z X Y}; Z -> X -> Y; X <-> Y"
    return "LATE(X=1, X=0; Y; Z)", [*stated, "X_<Z=1> >= X_<Z=0>"], truth


def waves(k):
    outcome = f"Y_<{many('a{}', k)}>"
    stated = [
        f"{outcome} ⫫ A{i} | {many('A{0}=a{0}, L{0}', i)}{', ' * (i > 0)}L{i}" for i in range(k)
    ]
    return f"E[{outcome}]", stated, "A0 -> L1 -> A1 -> Y; L1 <-> Y; A0 -> Y; L3 -> {A3 Y}; A3 -> Y"


def treatments(k):
    outcome = f"Y_<{many('a{}', k)}>"
    return f"E[{outcome}]", [f"{outcome} ⫫ {many('A{}', k)} | W"], "W -> {A0 A3 Y}; {A0 A3} -> Y"


def mediators(k):
    outcome, responses = f"Y_<x*, {many('m{}', k)}>", many("M{}_<x>", k)
    stated = [f"{outcome}, {responses} ⫫ X | W", f"{outcome} ⫫ {responses} | X=x, W"]
    truth = "W -> {X M0 Y}; X -> {M0 M3 Y}; M0 -> M3 -> Y"
    return f"NDE(x, x*; Y; {many('M{}', k)})", stated, truth


def ask(design, query, stated):
    levels = {"X": 2, "Z": 2} if design is compliers else None
    return cs.identify(None, query, assume=stated, levels=levels)


SIZES = {trends: 45, ignorable: 45, compliers: 45, waves: 24, treatments: 45, mediators: 45}


@pytest.mark.parametrize("design", SIZES)
def test_the_formula_has_the_value_of_its_query(design):
    query, stated, truth = design(4)
    answer, rng = ask(design, query, stated), random.Random(0)
    graph = cs.Graph("; ".join([truth, *answer.problem.graph.nodes]))
    model = random_model(graph, rng, monotone=[("Z", "X")] * (design is compliers))
    assert all(meets_assumption(model, node, graph) for node in answer.problem.assumptions)
    assert check_yes(answer, model, rng, draws=3)


@pytest.mark.parametrize("design", SIZES)
def test_a_large_design_is_identified(design):
    query, stated, _ = design(SIZES[design])
    assert ask(design, query, stated).status == "identified"


@pytest.mark.parametrize(("design", "size"), [(ignorable, 45), (compliers, 45), (waves, 14)])
def test_a_large_design_needs_its_last_assumption(design, size):
    query, stated, _ = design(size)
    answer = ask(design, query, stated[:-1])
    assert answer.status == "not identifiable"
    check_pair(answer.problem, answer.outcome.found_pair)


def test_trends_with_many_covariates_give_no_average_effect():
    assert ask(trends, "TE(T=1, T=0; Y)", trends(45)[1]).status == "not identifiable"


def test_a_covariate_that_the_query_names_is_not_like_the_others():
    answer = cs.identify(None, "E[Y_<x> | l0]", assume=f"Y_<x> ⫫ X | {many('L{}', 5)}")
    assert leaders(answer.problem) == dict.fromkeys(["L1", "L2", "L3", "L4"], "L1")


def test_an_assumed_effect_in_each_of_many_strata_has_a_model():
    given = many("l{}", 45)
    stated = [f"E[Y_<X=1> | {given}] - E[Y_<X=0> | {given}] = 2", f"P(x | {given}) > 0"]
    assert cs.identify(None, "TE(X=1, X=0; Y)", assume=stated).status == "identified"


def test_a_formula_with_a_new_divisor_may_leave_many_covariates_open():
    given = many("l{}", 45)
    treated, control = (f"E[Y_<T=0> | T={t}, {given}] / E[B | T={t}, {given}]" for t in (1, 0))
    answer = cs.identify(None, f"E[Y_<T=0> | T=1, {given}]", assume=f"{treated} = {control}")
    assert answer.status == "identified"
