"""Real tables, contradictions, size, bad input and output."""

import json
import random
from itertools import pairwise

import highspy
import numpy as np
import pandas as pd
import polars as pl
import pytest

import causalsym as cs
from causalsym.bounding import limits
from causalsym.bounding.evidence import Contradiction
from causalsym.models.sampling import random_model
from tests.bounding.samples import counts, exact_bounds, sample_of

INSTRUMENT = "Z -> X -> Y; X <-> Y"
EFFECT = "TE(X=1, X=0; Y)"
PNS = "PNS(X=1, X=0; Y=1, Y=0)"
LIPID = counts("ZXY", [158, 14, 0, 0, 52, 12, 23, 78])
LIPID_ENDS = pytest.approx((0.391332, 0.779211), abs=1e-6)


def ends(found):
    return found.lower, found.upper


def instrument_table(*sizes):
    """Exact probabilities, and the true effect of X=1 against X=0."""
    z, x, y = sizes
    rng = np.random.default_rng(0)
    choice, outcome = rng.dirichlet([0.4] * x, (z, 6)), rng.dirichlet([0.4] * y, (x, 6))
    means = outcome.mean(axis=1) @ np.arange(y)
    frame = counts("ZXY", np.einsum("zux,xuy->zxy", choice, outcome).ravel(), sizes)
    return frame, means[1] - means[0]


def test_rows_words_symbols_files_and_other_frames_agree(tmp_path):
    rows = LIPID.loc[LIPID.index.repeat(LIPID["n"])].drop(columns="n")
    assert ends(cs.bounds(INSTRUMENT, EFFECT, rows)) == LIPID_ENDS
    words = pl.DataFrame(
        {"Z": list(rows["Z"] == 1), "X": [["none", "drug"][x] for x in rows["X"]], "Y": rows["Y"]}
    )
    found = cs.bounds(INSTRUMENT, "TE(x, x*; Y)", words.lazy(), values={"x": "Drug", "x*": "none"})
    assert ends(found) == LIPID_ENDS
    assert ends(cs.bounds(INSTRUMENT, "TE(X=DRUG, X=none; Y=1)", words)) == LIPID_ENDS
    LIPID.to_csv(tmp_path / "lipid.csv", index=False)
    assert ends(cs.bounds(INSTRUMENT, EFFECT, tmp_path / "lipid.csv", weight="n")) == LIPID_ENDS


@pytest.mark.parametrize("key", ["P(X, Y | do(Z))", "P(X, Y | Z)"])
def test_a_table_for_each_arm(key):
    found = cs.bounds(INSTRUMENT, EFFECT, {key: LIPID}, weight="n")
    assert ends(found) == LIPID_ENDS and found.sharp


def test_incomplete_rows_are_dropped_when_asked():
    frame = pd.concat([LIPID, LIPID.assign(Z=None, n=LIPID.n // 3)])
    found = cs.bounds(INSTRUMENT, EFFECT, frame, weight="n", drop_missing=True)
    assert ends(found) == LIPID_ENDS and "incomplete rows" in found.assumptions[-1]
    assigned = cs.bounds(INSTRUMENT, "TE(Z=1, Z=0; Y)", frame, weight="n", drop_missing=True)
    assert assigned.lower == pytest.approx(90 / 165 - 14 / 172)


@pytest.mark.parametrize("query", [EFFECT, "TE(Z=1, Z=0; Y)"])
def test_rows_are_not_dropped_where_the_data_show_a_bias(query):
    frame = pd.concat([LIPID, pd.DataFrame({"Z": [None], "X": [1], "Y": [0], "n": [50]})])
    with pytest.raises(cs.DataError, match="missing in rows that differ in X"):
        cs.bounds(INSTRUMENT, query, frame, weight="n", drop_missing=True)


def test_available_confines_the_data():
    found = cs.bounds(INSTRUMENT, EFFECT, LIPID, weight="n", available=["P(X, Y)"])
    assert ends(found) == pytest.approx((-49 / 337, 288 / 337)) and found.sharp


def test_an_empty_stratum_widens_an_identified_query():
    frame = counts("WXY", [10, 10, 5, 15, 30, 30, 0, 0])
    found = cs.bounds("W -> X -> Y; W -> Y", "P(Y=1 | do(X=1))", frame, weight="n")
    assert ends(found) == pytest.approx((0.3, 0.9)) and found.sharp
    assert "has a formula" in found.reason and "no data" in found.assumptions[-1]


def test_a_rare_condition_loses_no_precision():
    frame = counts("XY", [5 * 10**8, 2, 5 * 10**8, 8])
    found = cs.bounds("X -> Y", "PN(X=1, X=0; Y=1, Y=0)", frame, weight="n")
    assert ends(found) == pytest.approx((0.75, 1), abs=1e-6)


@pytest.mark.parametrize("scale", [1, 100, 0.01])
def test_the_instrumental_inequality(scale):
    frame = counts("ZXY", [scale * n for n in (9, 1, 1, 1, 1, 9, 1, 1)])
    with pytest.raises(Contradiction, match=r"contradict the graph: .* Z, X and Y") as caught:
        cs.bounds(INSTRUMENT, EFFECT, frame, weight="n")
    assert ("Sampling noise" in str(caught.value)) == (scale == 1)


@pytest.mark.parametrize("query", [PNS, EFFECT])
def test_data_against_monotonicity(query):
    with pytest.raises(Contradiction, match="declared monotonicity"):
        cs.bounds("X -> Y", query, counts("XY", [2, 8, 7, 3]), weight="n", monotone=[("X", "Y")])


def test_monotonicity_is_of_the_total_response_alone():
    """X harms directly and helps through M, and in no unit does it harm on the whole."""
    graph = "X -> M -> Y; X -> Y; M <-> Y"
    frame = counts("XMY", [50, 50, 0, 0, 0, 0, 0, 100])
    found = cs.bounds(graph, "NDE(X=1, X=0; Y; M)", frame, weight="n", monotone=[("X", "Y")])
    assert ends(found) == pytest.approx((-0.5, 0.5)) and found.sharp


@pytest.mark.parametrize("query", [PNS, "ETT(X=1, X=0; Y)"])
@pytest.mark.parametrize("graph", ["X -> Y; X <-> Y", "X -> Y"])
def test_a_trial_against_observation(graph, query):
    data = {
        "P(X, Y)": counts("XY", [50, 50, 100, 800]),
        "P(Y | do(X))": counts("XY", [500, 500, 900, 100]),
    }
    with pytest.raises(Contradiction, match="contradict the graph"):
        cs.bounds(graph, query, data, weight="n")


@pytest.mark.parametrize(
    ("text", "query", "tables"),
    [
        ("X -> Y; W <-> Y", PNS, [("WXY", "")]),
        ("X -> Y; W -> Y", PNS, [("WXY", ""), ("Y", "X")]),
        ("W -> X -> Y; W -> Y; X <-> Y", PNS, [("WXY", ""), ("WY", "X")]),
        ("Z -> X -> Y; U -> {W X Y}; U [latent]", EFFECT, [("ZWXY", "")]),
        ("Z <-> X -> Y; X <-> Y", EFFECT, [("ZXY", "")]),
    ],
)
def test_noise_in_an_equality_does_no_harm(text, query, tables):
    model = random_model(cs.Graph(text), random.Random(2))
    data = {
        f"P({', '.join(seen)}{f' | do({do})' * bool(do)})": sample_of(model, seen, 20_000, at, do)
        for at, (seen, do) in enumerate(tables)
    }
    found, exact = cs.bounds(text, query, data), exact_bounds(text, query, model, tables)
    assert ends(found) == pytest.approx(ends(exact), abs=0.03) and found.sharp == exact.sharp
    assert not any("sampling noise" in sentence for sentence in exact.assumptions)


def test_an_equality_missed_by_far_is_a_contradiction():
    frame = counts("XWY", [450, 450, 50, 50, 50, 50, 450, 450])
    with pytest.raises(Contradiction):
        cs.bounds("X -> Y; W <-> Y", PNS, frame, weight="n")


def test_a_thin_stratum_that_misses_an_inequality_is_pooled():
    frame = counts("WZXY", [158, 14, 0, 0, 52, 12, 23, 78, 0, 2, 0, 0, 2, 0, 0, 0])
    found = cs.bounds(f"{INSTRUMENT}; W -> X; W -> Y", EFFECT, frame, weight="n")
    assert ends(found) == pytest.approx(ends(cs.bounds(INSTRUMENT, EFFECT, frame, weight="n")))
    assert not found.sharp and "sampling noise" in found.reason


def test_a_small_problem_in_a_large_graph():
    before, after = ([f"{letter}{i}" for i in range(3_000)] for letter in "AB")
    edges = [*pairwise([*before, "Z"]), *pairwise(["Y", *after])]
    graph = "; ".join([INSTRUMENT, *[f"{a} -> {b}" for a, b in edges]])
    found = cs.bounds(graph, EFFECT, LIPID, weight="n")
    assert ends(found) == LIPID_ENDS and found.sharp


def test_an_instrument_with_a_hundred_levels():
    frame, truth = instrument_table(100, 2, 2)
    found = cs.bounds(INSTRUMENT, EFFECT, frame, weight="n")
    two = cs.bounds(INSTRUMENT, EFFECT, frame[frame["Z"] < 2], weight="n")
    assert found.sharp and two.lower < found.lower < truth < found.upper < two.upper


def test_too_many_unknowns_still_use_the_instrument(monkeypatch):
    frame, _ = instrument_table(5, 4, 4)
    sharp = cs.bounds(INSTRUMENT, EFFECT, frame, weight="n")
    without = cs.bounds(INSTRUMENT, EFFECT, frame, weight="n", available="P(X, Y)")
    monkeypatch.setattr(limits, "MAX_UNKNOWNS", 1_000)
    found = cs.bounds(INSTRUMENT, EFFECT, frame, weight="n")
    assert not found.sharp and "1,000 unknowns" in found.reason
    assert without.lower < found.lower <= sharp.lower + 1e-9
    assert sharp.upper - 1e-9 <= found.upper < without.upper


def test_a_table_that_is_too_large_is_refused_before_any_part_is_read():
    names = [f"L{n}" for n in range(20)]
    rows = np.random.default_rng(0).integers(2, size=(300, 22))
    graph = f"{{{' '.join(names)}}} -> {{X Y}}; X -> Y; X <-> Y"
    found = cs.bounds(graph, EFFECT, pd.DataFrame(rows, columns=[*names, "X", "Y"]))
    assert "50,000 cells" in found.reason and found.upper - found.lower == pytest.approx(1)


def test_covariates_that_cannot_be_used_do_not_cost_the_instrument():
    rows = LIPID.loc[LIPID.index.repeat(LIPID["n"])].drop(columns="n")
    rng = np.random.default_rng(0)
    covariates = {f"W{i}": rng.random(len(rows)) for i in range(30)}
    graph = "; ".join([INSTRUMENT, *[f"{name} -> {{X Y}}" for name in covariates]])
    found = cs.bounds(graph, EFFECT, rows.assign(**covariates))
    assert ends(found) == LIPID_ENDS and not found.sharp and "continuous" in found.reason


def test_a_continuous_outcome_still_uses_monotonicity():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"X": rng.integers(0, 2, 400), "Y": rng.normal(size=400)})
    free = cs.bounds("X -> Y; X <-> Y", EFFECT, frame)
    found = cs.bounds("X -> Y; X <-> Y", EFFECT, frame, monotone=[("X", "Y")])
    assert free.upper - free.lower == pytest.approx(np.ptp(frame["Y"]))
    assert ends(found) == pytest.approx((0, free.upper)) and "means of Y" in found.reason


def test_a_sloppy_solver_only_widens_the_bounds(monkeypatch):
    exact, rng = highspy.Highs.getSolution, np.random.default_rng(0)

    def sloppy(solver):
        solution = exact(solver)
        solution.row_dual = solution.row_dual + rng.normal(0, 1e-3, len(solution.row_dual))
        return solution

    monkeypatch.setattr(highspy.Highs, "getSolution", sloppy)
    found = cs.bounds(INSTRUMENT, EFFECT, LIPID, weight="n")
    assert 0.3 < found.lower < 0.39133 and 0.77922 < found.upper < 0.9 and not found.sharp


def test_true_and_false_as_words_have_a_mean():
    frame = LIPID.assign(Y=["false", "true"] * 4)
    assert ends(cs.bounds(INSTRUMENT, EFFECT, frame, weight="n")) == LIPID_ENDS


@pytest.mark.parametrize(
    ("query", "options", "message"),
    [
        ("TE(x, x*; Y)", {}, "no value is given for x"),
        ("TE(X=2, X=0; Y)", {}, "X=2 never occurs"),
        (EFFECT, {"data": LIPID.drop(columns="Z")}, "no column Z"),
        (EFFECT, {"data": [1, 2]}, "data frame"),
        (EFFECT, {"data": LIPID.assign(Y=["a", "b"] * 4)}, "Y has .*no mean"),
        (EFFECT, {"data": LIPID.assign(Z=[None, *range(7)])}, "Z .* is missing"),
        (EFFECT, {"data": LIPID.assign(Z=["a"] * 4 + ["b"] * 4), "monotone": ["ZX"]}, "pairs"),
        (EFFECT, {"data": LIPID.assign(Z=list("aaaabbbb")), "monotone": [("Z", "X")]}, "order"),
        (EFFECT, {"available": "P(Y | do(X))"}, "no table gives it"),
        ("P(Y_<X=0>=1 | Z=0, X=1)", {}, "undefined on these data"),
        ("P(Y_<X=0>=1 | X=0, X=1)", {}, "undefined"),
    ],
)
def test_bad_input(query, options, message):
    with pytest.raises(cs.CausalsymError, match=message):
        cs.bounds(INSTRUMENT, query, **{"data": LIPID, "weight": "n", **options})


def test_output():
    found = cs.bounds(INSTRUMENT, "TE(x, x*; Y)", LIPID, values={"x": 1, "x*": 0}, weight="n")
    assert str(found).startswith("0.391332 <= TE(X=1, X=0; Y) <= 0.779211\nThe bounds are sharp")
    assert found.latex() == rf"0.391332 \le {found.query.latex()} \le 0.779211"
    saved = json.loads(found.to_json())
    assert (saved["lower"], saved["upper"], saved["sharp"]) == (*ends(found), True)
    assert saved["assumptions"] == list(found.assumptions)


def test_an_infinite_end_and_markup_in_a_name():
    frame = pd.DataFrame({"X": [0, 0, 1, 1], "<b>": [0, 0, 0, 1]})
    query = 'P("<b>"_<X=1>=1) / P("<b>"_<X=0>=1)'
    found = cs.bounds('X -> "<b>"; X <-> "<b>"', query, frame)
    assert ends(found) == (pytest.approx(0.5), float("inf"))
    assert json.loads(found.to_json())["upper"] is None and found.latex().endswith(r"\infty")
    assert "<b>" not in found._repr_html_() and "0.5" in found._repr_html_()


def covariate_study():
    """L is V in nine rows of ten, Y is L, and one row in twenty is treated."""
    rows = counts("VLA", [855, 45, 95, 5, 95, 5, 855, 45])
    return rows.assign(Y=rows.L)


@pytest.mark.parametrize("edges", ["{L V} -> {A Y}", "L -> {A Y}; V -> Y"])
def test_covariates_need_no_edges_among_them(edges):
    graph, data = f"{edges}; A -> Y", covariate_study()
    both = cs.bounds(graph, "P(Y_<A=0>=1, Y_<A=1>=1 | V=1)", data, weight="n")
    assert ends(both) == pytest.approx((0.9, 0.9))
    mean = cs.bounds(f"{graph}; A <-> Y", "E[Y_<A=0> | V=1]", data, weight="n")
    assert ends(mean) == pytest.approx((0.855, 0.905)) and mean.sharp


@pytest.mark.parametrize(
    ("graph", "query", "pair"),
    [
        ("X -> Y; W -> Y; X <-> Y", EFFECT, "X and W|W and X"),
        ("X -> Y; W -> Y", "PN(X=1, X=0; Y=1, Y=0)", "X and W|W and X"),
        ("X -> W -> Y", PNS, "X and Y"),
    ],
)
def test_a_needed_independence_that_the_data_miss_is_an_error(graph, query, pair):
    frame = counts("XWY", [800, 100, 50, 50, 20, 80, 200, 700])
    with pytest.raises(Contradiction, match=f"lacks, between ({pair})$"):
        cs.bounds(graph, query, frame, weight="n")
    assert cs.bounds(f"{graph}; X -> {{W Y}}", query, frame, weight="n").upper <= 1


def test_an_independence_that_is_not_needed_is_ignored():
    frame = counts("XWY", [800, 100, 50, 50, 20, 80, 200, 700])
    found = cs.bounds("X -> Y; W -> Y", PNS, frame, weight="n")
    assert ends(found) == pytest.approx(
        ends(cs.bounds("W -> X -> Y; W -> Y", PNS, frame, weight="n"))
    )
