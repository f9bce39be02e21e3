"""Outcomes that are read by their means: the same bounds where that is claimed, and valid ones."""

import random

import numpy as np
import pandas as pd
import pytest

import causalsym as cs
from causalsym.bounding import limits, search
from causalsym.bounding.evidence import Contradiction
from causalsym.estimation import bound_intervals
from causalsym.models.evaluation import evaluate
from causalsym.models.sampling import random_model
from tests.bounding.samples import counts, exact_bounds

EFFECT = "TE(X=1, X=0; Y)"
INSTRUMENT = "Z -> X -> Y; X <-> Y"
PROBLEMS = [
    ("L -> {X Y}; X -> Y; X <-> Y", EFFECT, []),
    ("X -> Y; X <-> Y", "ETT(X=1, X=0; Y)", []),
    ("X -> Y; X <-> Y", "E[Y_<X=1>] / E[Y_<X=0>]", []),
    ("X -> Y; X <-> Y", "E[Y_<X=1> | X=0, Y=1]", []),
    ("X -> Y -> W; X <-> Y", "E[Y_<X=1> | W=1]", []),
    ("X -> Y; X <-> Y", EFFECT, [("X", "Y")]),
    (INSTRUMENT, EFFECT, []),
    ("X -> {M Y}; M -> Y; M <-> Y", "NDE(X=1, X=0; Y; M)", []),
    ("X -> {S Y}; S -> Y; S <-> Y", "E[Y_<X=1> | S_<X=1>=1, S_<X=0>=1]", []),
    ("X -> {W M Y}; W -> {M Y}; M -> Y", "NDE(X=1, X=0; Y; M)", []),
    ("X -> {M Y}; M -> Y; X <-> M <-> Y <-> X", "E[Y_<X=1> | X=0, M=0]", []),
    ("X -> {M Y}; M -> Y; M <-> Y", "E[Y_<X=1> | X=0, M=0]", []),
]


def model_of(text, monotone):
    graph = cs.Graph(text)
    sizes = dict.fromkeys(graph.nodes, 2) | {"Y": 3}
    return random_model(graph, random.Random(1), sizes, monotone=monotone)


@pytest.mark.parametrize(("graph", "query", "monotone"), PROBLEMS)
def test_means_stand_in_for_levels_only_where_nothing_is_lost(monkeypatch, graph, query, monotone):
    model = model_of(graph, monotone)
    found = exact_bounds(graph, query, model, monotone=monotone)
    monkeypatch.setattr(search, "averaged_outcomes", lambda *_: [])
    whole = exact_bounds(graph, query, model, monotone=monotone)
    assert (found.lower, found.upper) == pytest.approx((whole.lower, whole.upper))
    assert found.sharp == whole.sharp


@pytest.mark.parametrize(("graph", "query", "monotone"), PROBLEMS[5:9])
def test_means_give_outer_bounds_when_the_levels_do_not_fit(monkeypatch, graph, query, monotone):
    model = model_of(graph, monotone)
    sharp = exact_bounds(graph, query, model, monotone=monotone)
    monkeypatch.setattr(limits, "MAX_CELLS", 2 ** len(cs.Graph(graph).nodes))
    outer = exact_bounds(graph, query, model, monotone=monotone)
    assert "only the means of Y" in outer.reason and not outer.sharp
    assert outer.lower <= sharp.lower + 1e-9 and sharp.upper <= outer.upper + 1e-9


def test_a_mean_has_its_true_value_between_the_bounds():
    graph, query, _ = PROBLEMS[0]
    model = model_of(graph, [])
    found = exact_bounds(graph, query, model)
    truth = float(evaluate(model, found.query.tree, {}, cs.Graph(graph)))
    assert found.lower < truth < found.upper


def trial(compliance):
    rng = np.random.default_rng(0)
    z, u = rng.integers(0, 2, 600), rng.random(600)
    x = (u < (1 - compliance) / 2 + compliance * z).astype(int)
    return pd.DataFrame({"Z": z, "X": x, "Y": x + u + rng.random(600)})


def test_a_continuous_outcome_has_manskis_bounds_and_an_interval():
    rows = trial(0.5)
    found = cs.bounds("X -> Y; X <-> Y", "E[Y_<X=1>]", rows, resamples=50)
    manski = [rows.Y.where(rows.X == 1, end).mean() for end in (rows.Y.min(), rows.Y.max())]
    assert [found.lower, found.upper] == pytest.approx(manski) and found.sharp
    # Each end is a sample mean, so its margin is about two standard errors.
    error = rows.Y.where(rows.X == 1, rows.Y.min()).sem()
    assert 1.5 * error < found.lower - found.interval[0] < 3 * error


def test_an_end_at_zero_is_printed_without_rounding_error():
    rows = trial(0.5).assign(Y=lambda rows: 1e6 * rows.Y)
    assert str(cs.bounds("X -> Y; X <-> Y", EFFECT, rows, monotone=[("X", "Y")])).startswith("0 <=")


def test_an_instrument_narrows_the_bounds_on_a_continuous_outcome():
    rows = trial(0.8)
    found = cs.bounds(INSTRUMENT, EFFECT, rows)
    span = rows.Y.max() - rows.Y.min()
    refusers = 1 - (rows.X[rows.Z == 1].mean() - rows.X[rows.Z == 0].mean())
    assert found.lower < 1 < found.upper <= found.lower + refusers * span + 1e-9
    assert not found.sharp


def test_means_that_break_the_instrumental_inequality_are_refused():
    rng = np.random.default_rng(0)
    z = rng.integers(0, 2, 2_000)
    rows = pd.DataFrame({"Z": z, "X": rng.random(2_000) < 0.05, "Y": 20 * z + rng.random(2_000)})
    with pytest.raises(Contradiction, match="Z, X and Y"):
        cs.bounds(INSTRUMENT, EFFECT, rows)


def confounded_sample(rng, rows, *, is_trial=False):
    hidden = rng.normal(size=rows)
    treated = rng.integers(2, size=rows) if is_trial else 1 * (hidden > 0)
    return pd.DataFrame({"X": treated, "Y": treated / 2 + hidden + rng.normal(size=rows)})


def test_two_samples_of_a_continuous_outcome_need_share_no_value():
    rng = np.random.default_rng(0)
    seen, trial = confounded_sample(rng, 100), confounded_sample(rng, 100, is_trial=True)
    found = cs.bounds("X -> Y; X <-> Y", "ETT(X=1, X=0; Y)", {"P(X, Y)": seen, "P(Y|do(X))": trial})
    effect = (seen.Y.mean() - trial.Y[trial.X == 0].mean()) / seen.X.mean()
    assert found.lower == pytest.approx(effect, abs=1e-6) == found.upper


def test_bounds_scale_with_the_unit_of_the_outcome():
    seen = confounded_sample(np.random.default_rng(0), 100)
    usual, tiny = (
        cs.bounds("X -> Y; X <-> Y", EFFECT, seen.assign(Y=seen.Y * unit)) for unit in (1, 1e-13)
    )
    assert (tiny.lower * 1e13, tiny.upper * 1e13) == pytest.approx((usual.lower, usual.upper))


def test_a_unit_of_weight_0_does_not_set_the_outcomes_range():
    rows = trial(0.5).assign(w=1)
    outside = pd.DataFrame({"Z": [0], "X": [2], "Y": [50.5], "w": [0]})
    without, found = (
        cs.bounds("X -> Y; X <-> Y", EFFECT, each, weight="w")
        for each in (rows, pd.concat([rows, outside]))
    )
    assert str(found) == str(without)
    assert found.upper - found.lower == pytest.approx(np.ptp(rows.Y))


def test_an_empty_cell_of_a_table_shows_that_its_level_is_possible():
    table = counts("XY", [30, 20, 0, 10, 40, 0], [2, 3])
    found = cs.bounds("X -> Y; X <-> Y", "E[Y_<X=1>]", table, weight="n")
    assert (found.lower, found.upper) == pytest.approx((0.4, 0.4 + 2 * 0.5))


@pytest.mark.parametrize("graph", ["X -> Y -> R", "X -> {Y R}; Y <-> R", "X -> {Y R}; Y -> R"])
def test_a_continuous_outcome_with_gaps_has_manskis_bounds(graph):
    rows = trial(0.5)
    seen = rows.Y.where((rows.Y < 2) | (rows.Z == 1))
    found = cs.bounds(graph, "E[Y_<X=1>]", rows.assign(Y=seen), missing={"Y": "R"})
    manski = [seen[rows.X == 1].fillna(end).mean() for end in (seen.min(), seen.max())]
    assert [found.lower, found.upper] == pytest.approx(manski)


@pytest.mark.parametrize(
    ("graph", "query"),
    [
        PROBLEMS[4][:2],
        ("X -> Y -> W", "E[Y_<X=1> | X=0, W=1]"),
        ("X -> Y -> W; X <-> Y; X <-> W", "E[Y_<X=1> | W_<X=1>=1]"),
    ],
)
def test_the_children_of_a_rounded_outcome_read_its_own_level(monkeypatch, graph, query):
    model = random_model(cs.Graph(graph), random.Random(1), {"X": 2, "Y": 5, "W": 2})
    monkeypatch.setattr(search, "MANY_LEVELS", 2)
    monkeypatch.setattr(limits, "MAX_CELLS", 8)
    found = exact_bounds(graph, query, model)
    truth = float(evaluate(model, found.query.tree, {}, cs.Graph(graph)))
    assert found.lower <= truth <= found.upper
    assert not found.sharp and "even the smallest programme" not in found.reason


def test_an_interval_comes_from_means_where_the_levels_are_too_many(monkeypatch):
    rows = trial(0.2).assign(Y=lambda rows: (2 * rows.Y - rows.X).astype(int))
    options = {"monotone": [("X", "Y")], "resamples": 50}
    monkeypatch.setattr(bound_intervals, "MAX_WORK", 50 * 30)
    found = cs.bounds(INSTRUMENT, EFFECT, rows, **options)
    monkeypatch.setattr(limits, "MAX_CELLS", 8)
    means = cs.bounds(INSTRUMENT, EFFECT, rows, **options)
    assert found.sharp and found.upper - found.lower < means.upper - means.lower - 0.01
    assert found.interval == pytest.approx(means.interval)
