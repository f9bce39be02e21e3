"""Bounds as formulas: their values, their proofs, and what `sharp` claims."""

import json
import pickle
import random
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import sympy

import causalsym as cs
from causalsym.bounding import limits
from causalsym.bounding.formulas import programmes
from causalsym.bounding.formulas.combinations import NO_PROOF
from causalsym.bounding.formulas.proofs import prove_bounds
from causalsym.language.expressions import Extreme, free_symbols
from causalsym.models.sampling import random_model
from tests.bounding.oracle import check_formula_bounds, check_in_model, numerical_bounds
from tests.bounding.samples import counts
from tests.identification.oracle import from_tables

BOW = "X -> Y; X <-> Y"
INSTRUMENT = f"Z -> {BOW}"
MEDIATION = "X -> Z -> Y; X -> Y; Z <-> Y"
TE, PN, PNS = "TE(X=1, X=0; Y)", "PN(X=1, X=0; Y=1, Y=0)", "PNS(X=1, X=0; Y=1, Y=0)"
TRIAL = ["P(X, Y)", "P(Y | do(X))"]
LIPID = counts("ZXY", [158, 14, 0, 0, 52, 12, 23, 78])


def answer_to(graph, query, sizes=(), **options):
    levels = {name: 2 for name in cs.Graph(graph).observed if name != "W"} | dict(sizes)
    return cs.identify(graph, query, levels=levels, **options)


def ends_in_a_model(answer, seed):
    """The formulas' exact values, which must hold the truth; and the numerical bounds."""
    question = answer.problem
    model = random_model(
        question.graph, random.Random(seed), question.levels, monotone=question.monotone
    )
    values = dict.fromkeys(free_symbols(question.query), 1)
    ends = check_in_model(answer.bounds, question, model, values)
    return ends, numerical_bounds(question, model, values)


@pytest.mark.parametrize(
    ("graph", "query", "options", "terms", "inequalities"),
    [
        (INSTRUMENT, TE, {}, 8, 4),
        (BOW, PNS, {"available": TRIAL}, 4, 4),
        (MEDIATION, "NDE(X=1, X=0; Y; Z)", {}, 3, 0),
    ],
)
def test_the_published_bounds_have_their_terms(graph, query, options, terms, inequalities):
    answer = answer_to(graph, query, **options)
    bounds = answer.bounds
    for end, kind in (bounds.lower, "max"), (bounds.upper, "min"):
        assert (type(end.tree), end.tree.kind, len(end.tree.terms)) == (Extreme, kind, terms)
    assert bounds.sharp and len(bounds.inequalities) == inequalities
    report = cs.verify(bounds.derivation)
    assert report.summary == "Valid: every step is proved."
    ends, found = ends_in_a_model(answer, 0)
    assert ends == pytest.approx((found.lower, found.upper))


@pytest.mark.parametrize(
    ("graph", "query", "options"),
    [
        (INSTRUMENT, "ETT(X=1, X=0; Y)", {}),
        (INSTRUMENT, TE, {"monotone": [("X", "Y")]}),
        (INSTRUMENT, "P(Y=1 | do(X=1))", {"available": ["P(Z, X)", "P(Z, Y)"]}),
        (f"{INSTRUMENT}; W -> {{Z X Y}}", "P(Y=1 | do(X=1))", {}),
        ("X -> Y; W -> {X Y}", PN, {}),
        (f"{BOW}; W <-> X; W <-> Y", PNS, {}),
        ("U [latent]; U -> {X Y}; X -> Y", "P(y | do(x))", {}),
        (BOW, TE, {"sizes": {"Y": [-1, 0.5, 3]}}),
    ],
)
def test_sharp_formulas_equal_the_numerical_bounds(graph, query, options):
    answer = answer_to(graph, query, **options)
    assert answer.bounds.sharp and cs.verify(answer.bounds.derivation)
    ends, found = ends_in_a_model(answer, 1)
    assert ends == pytest.approx((found.lower, found.upper))


@pytest.mark.parametrize(
    ("graph", "query", "options", "reason"),
    [
        (INSTRUMENT, "E[Y_<X=1>] / E[Y_<X=0>]", {}, "not linear"),
        (BOW, "P(Y_<X=1>=1 | Y_<X=0>=0)", {"available": TRIAL[:1]}, "not linear"),
        ("X -> Z -> Y; X <-> Y", PNS, {}, "not linear"),
        (INSTRUMENT, PN, {}, "each level of an instrument"),
        (f"{BOW}; W -> X", TE, {}, "declaring the levels of W"),
        (f"{BOW}; W <-> X", TE, {}, "one hidden cause"),
        (f"{INSTRUMENT}; W -> Y", "P(Y=1 | do(X=1))", {}, "not parents"),
        (f"{BOW}; Y -> Z", TE, {"available": "P(X, Z)"}, "tables say more"),
        (f"{BOW}; Y -> Z", TE, {"monotone": [("X", "Z")]}, "monotonicity"),
        (INSTRUMENT, TE, {"sizes": {"Z": 7}}, "response types"),
    ],
)
def test_outer_bounds_say_why_and_hold_the_numerical_ones(graph, query, options, reason):
    answer = answer_to(graph, query, **options)
    bounds = answer.bounds
    assert not bounds.sharp and reason in bounds.reason and cs.verify(bounds.derivation)
    (lower, upper), found = ends_in_a_model(answer, 2)
    assert not found.sharp or lower - 1e-9 <= found.lower <= found.upper <= upper + 1e-9


def test_past_the_limits_a_mean_lies_between_its_levels():
    levels = {"X": 2, "W": 20, "M": 2, "Y": range(-5, 15)}
    graph = "X -> {W M Y}; W -> {M Y}; M -> Y"
    bounds = cs.identify(graph, "NDE(X=1, X=0; Y; M)", levels=levels).bounds
    assert (str(bounds.lower), str(bounds.upper)) == ("-5 - E[Y | X=0]", "14 - E[Y | X=0]")
    assert cs.verify(bounds.derivation)


def test_the_bounds_of_causaloptim(cases):
    lines = (cases / "peers.jsonl").read_text(encoding="utf-8").splitlines()
    peers = [case for case in map(json.loads, lines) if case["kind"] == "bounds"]
    assert peers
    for case in peers:
        options = {key: case.get(key) for key in ("available", "levels", "monotone")}
        rising = [*map(tuple, case.get("monotone", ()))]
        if "also_assumes" in case:
            options["assume"] = ["Y_<X=1, z> >= Y_<X=0, z>", "Y_<x, Z=1> >= Y_<x, Z=0>"]
            rising += [("X", "Y"), ("Z", "Y")]
        answer = cs.identify(case["graph"], case["query"], **options)
        question = answer.problem
        bounds = answer.bounds
        assert bounds.sharp and cs.verify(bounds.derivation), case["id"]
        for seed in range(3):
            model = random_model(
                question.graph, random.Random(seed), question.levels, monotone=rising
            )
            for end, pick in ("lower", max), ("upper", min):
                trees = [cs.parse(text, question.graph).tree for text in case[end]]
                ours, *theirs = (
                    from_tables(question, model, tree, {})
                    for tree in (getattr(bounds, end).tree, *trees)
                )
                assert ours == pick(theirs), case["id"]


def test_random_questions():
    kinds, seeds = set(), iter(range(100, 200))
    while not {"sharp", "outer"} <= kinds:
        kinds.add(check_formula_bounds(next(seeds)))
    assert not any("verify" in kind for kind in kinds)


def test_a_term_that_is_too_tight_is_never_returned(monkeypatch):
    honest = programmes.dual

    def forged(rows, costs, budget):
        vertices, rays = honest(rows, costs, budget)
        return [[y[0] + Fraction(1, 100), *y[1:]] for y in vertices], rays

    monkeypatch.setattr(programmes, "dual", forged)
    bounds = answer_to(BOW, TE).bounds
    assert (str(bounds.lower), str(bounds.upper), bounds.sharp) == ("-1", "1", False)


def test_verify_refutes_a_bound_that_is_too_tight():
    text = str(answer_to(BOW, "P(Y=1 | do(X=1))").bounds.derivation)
    assert ">= P(X=1, Y=1)" in text
    assert cs.verify(text.replace(">= P(X=1, Y=1)", ">= P(Y=1)")).status == "refuted"


def test_past_the_budget_an_instrument_still_helps(monkeypatch):
    monkeypatch.setattr(limits, "MAX_PROOF", 100)
    bounds = answer_to(INSTRUMENT, TE).bounds
    assert not bounds.sharp and "narrower ones would take" in bounds.reason
    assert bounds.evaluate(LIPID, weight="n") == pytest.approx(
        (78 / 165 - 14 / 172, 142 / 165 - 14 / 172)
    )


def test_the_forms_of_the_bounds():
    answer = answer_to(INSTRUMENT, "P(Y=1 | do(X=1))")
    assert "bounds" not in vars(answer)
    bounds = pickle.loads(pickle.dumps(answer.bounds))
    assert isinstance(bounds.lower.to_sympy(), sympy.Max) and r"\min" in bounds.latex()
    assert isinstance(bounds.inequalities[0].to_sympy(), sympy.Le)
    assert cs.parse(str(bounds.upper), INSTRUMENT) == bounds.upper
    assert cs.verify(json.loads(bounds.to_json())["derivation"])
    assert cs.verify(bounds.derivation.latex()) and cs.verify(bounds.derivation.fine)
    assert "outer" not in bounds._repr_html_() and r"\subsection*{Bounds}" in answer.report()


def test_data_that_break_an_inequality_have_no_bounds():
    bounds = answer_to(INSTRUMENT, "P(Y=1 | do(X=1))").bounds
    assert bounds.evaluate(LIPID, weight="n") == pytest.approx((78 / 165, 142 / 165))
    with pytest.raises(cs.DataError, match="the data break"):
        bounds.evaluate(counts("ZXY", [90, 2, 4, 4, 2, 90, 4, 4]), weight="n")


def test_bounds_list_a_cross_world_independence_where_they_use_one():
    for query, is_used in (PN, True), (PNS, False):
        sentences = answer_to("X -> Y", query).bounds.assumptions
        assert any("across worlds" in sentence for sentence in sentences) == is_used


def test_what_has_no_bounds():
    with pytest.raises(cs.QueryError, match="need the levels of X and Y"):
        _ = cs.identify(BOW, TE).bounds
    with pytest.raises(cs.QueryError, match="linear=True"):
        _ = cs.identify(BOW, TE, linear=True).bounds
    with pytest.raises(cs.QueryError, match="need a graph"):
        rising = "Y_<X=1> >= Y_<X=0>"
        _ = cs.identify(None, "E[Y_<X=1>]", levels={"X": 2, "Y": 2}, assume=rising).bounds
    bounds = answer_to(BOW, f"1 / {TE}").bounds
    assert (bounds.lower, bounds.upper, bounds.sharp) == (None, None, False)
    assert "Bounds" not in cs.identify(BOW, TE).report()


def test_only_an_instrument_that_narrows_the_bounds_offers_them():
    def offers(graph):
        return "take the bounds" in str(cs.identify(graph, "P(Y=1 | do(X=1))").remedies)

    assert offers(INSTRUMENT) and not offers(f"Z <-> {BOW}")


def test_bounds_are_not_evaluated_on_strata_so_thin_that_noise_narrows_them():
    graph, levels = "W -> {X Y}; X -> Y", {"X": [0, 1], "Y": [0, 1]}
    bounds = cs.identify(graph, "PNS(X=1, X=0; Y=1, Y=0)", levels=levels).bounds
    rows = pd.DataFrame({"W": np.arange(200) // 2, "X": np.arange(200) % 2})
    rows["Y"] = np.random.default_rng(0).integers(2, size=200)
    with pytest.raises(cs.DataError, match="too thinly"):
        bounds.evaluate(rows)
    low, high = bounds.evaluate(rows.assign(W=rows.W % 2))
    assert low < 0.25 < high


@pytest.mark.parametrize(("size", "uses_instrument"), [(2, True), (3, False)])
def test_counterfactuals_bounded_apart_are_proved_at_the_first_attempt(size, uses_instrument):
    graph, query = "Z -> X -> M -> Y; X -> Y; X <-> Y", "NDE(x, x*; Y; M)"
    answer = answer_to(graph, query, dict.fromkeys("ZXMY", size))
    question, bounds = answer.problem, answer.bounds
    assert NO_PROOF not in prove_bounds(question).doubt
    assert ("Z=" in str(bounds.lower)) == uses_instrument
    model = random_model(question.graph, random.Random(0), question.levels)
    x, other = free_symbols(question.query)
    low, high = check_in_model(bounds, question, model, {x: 1, other: 0})
    assert low < high
    assert tuple(check_in_model(bounds, question, model, {x: 1, other: 1})) == (0, 0)
