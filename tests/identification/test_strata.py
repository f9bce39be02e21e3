"""Queries that are solved within each stratum of the baseline covariates."""

import random

import pytest

import causalsym as cs
from tests.identification.oracle import check_identified

SURVIVAL = "X -> S -> Y; X -> Y; "
SURVIVORS = "S_<X=1>=1, S_<X=0>=1"
PREMISES = {"levels": {"X": 2, "S": 2}, "monotone": [("X", "S")]}


def check_values(answer):
    assert answer.status == "identified", answer.reason
    assert check_identified(answer.outcome, random.Random(1), draws=2)


@pytest.mark.parametrize(
    "covariates",
    [
        "L -> {X S Y}",
        "L -> {X S Y}; L <-> S",
        "K -> L -> {X Y}; K -> S",
        "U [latent]; U -> {K L}; {K L} -> {X S Y}",
    ],
)
@pytest.mark.parametrize(
    "query",
    [
        f"E[Y_<X=1> | {SURVIVORS}]",
        f"TE(X=1, X=0; Y | {SURVIVORS})",
        f"E[L | Y_<X=1>=1, {SURVIVORS}]",
        f"E[Y_<X=1> | {SURVIVORS}] / E[Y_<X=0> | {SURVIVORS}]",
    ],
)
def test_the_effect_among_survivors(covariates, query):
    check_values(cs.identify(SURVIVAL + covariates, query, **PREMISES))


def test_a_covariate_that_the_query_fixes_is_not_summed():
    query = f"E[Y_<X=1> | {SURVIVORS}, K=1]"
    answer = cs.identify(SURVIVAL + "K -> L; {K L} -> {X S Y}", query, **PREMISES)
    check_values(answer)
    assert "P(l | K=1)" in str(answer.estimand)


@pytest.mark.parametrize(
    "query", ["NDE(X=1, X=0; Y; M)", "NIE(x, x*; Y; M | l)", "NDE(X=1, X=0; Y; M | X=1)"]
)
def test_natural_effects_with_a_monotone_confounder_of_the_mediator(query):
    graph = "X -> {S M Y}; S -> {M Y}; M -> Y; L -> {X S M Y}"
    check_values(cs.identify(graph, query, **PREMISES))


def test_experiments_serve_within_strata():
    graph, query = SURVIVAL + "L -> {X S Y}; X <-> Y", f"E[Y_<X=1> | {SURVIVORS}]"
    check_values(cs.identify(graph, query, available="experiments", **PREMISES))


def test_a_covariate_that_no_table_records_is_left_out():
    graph, query = SURVIVAL + "K -> L -> {X S Y}", f"E[Y_<X=1> | {SURVIVORS}]"
    check_values(cs.identify(graph, query, available="P(L, X, S, Y)", **PREMISES))


def test_a_latent_covariate_gives_no_strata():
    graph = SURVIVAL + "U [latent]; U -> {S Y}; L -> {X S Y}"
    assert cs.identify(graph, f"E[Y_<X=1> | {SURVIVORS}]", **PREMISES).status == "not identifiable"


def test_the_derivation_is_proved_as_printed_and_as_saved():
    answer = cs.identify(SURVIVAL + "L -> {X S Y}", f"E[Y_<X=1> | {SURVIVORS}]", **PREMISES)
    assert str(answer.estimand) == (
        "(sum_<l> E[Y | X=1, S=1, l] P(S=1 | X=0, l) P(l)) / (sum_<l> P(S=1 | X=0, l) P(l))"
    )
    assert cs.verify(answer.to_json()).status == "proved"
    assert cs.verify(str(answer.derivation)).status == "proved"


def test_many_binary_covariates_leave_the_formula_as_short():
    names = [f"L{place}" for place in range(45)]
    answer = cs.identify(
        SURVIVAL + "{" + " ".join(names) + "} -> {X S Y}",
        f"E[Y_<X=1> | {SURVIVORS}]",
        levels=dict.fromkeys(["X", "S", *names], 2),
        monotone=[("X", "S")],
    )
    assert str(answer.estimand).count("P(") == 4


@pytest.mark.parametrize(
    ("more", "query", "options"),
    [
        ("", f"E[Y_<X=1, S=L_<>> | {SURVIVORS}, Y=1]", {}),
        ("", f"E[Y_<X=1> | {SURVIVORS}]", {"available": "P(X, S, Y)"}),
        ("; U [latent]; U -> L", f"E[Y_<X=1> | {SURVIVORS}, Y=1]", {"assume": "U ⫫ Y | L, X"}),
    ],
)
def test_covariates_that_cannot_be_left_out_give_no_formula(more, query, options):
    graph, levels = SURVIVAL + "L -> {X S Y}" + more, dict.fromkeys("XSL", 2)
    answer = cs.identify(graph, query, levels=levels, monotone=[("X", "S")], **options)
    assert answer.status in ("not identifiable", "unknown")
