"""The confidence interval of numerical bounds. `benchmarks/bounds.py` measures its coverage."""

import json
import pickle
from math import sqrt

import pandas as pd
import pytest

import causalsym as cs
from causalsym.estimation import bound_intervals
from tests.bounding.samples import counts

BOW, QUERY = "X -> Y; X <-> Y", "P(Y=1 | do(X=1))"
SAMPLE = counts("XY", [300, 200, 100, 400])


def test_each_end_that_is_one_proportion_moves_by_about_two_standard_errors():
    found = cs.bounds(BOW, QUERY, SAMPLE, weight="n", confidence=0.95)
    low, high = found.interval
    assert found.lower - low == pytest.approx(1.96 * sqrt(0.4 * 0.6 / 1000), rel=0.2)
    assert high - found.upper == pytest.approx(1.96 * sqrt(0.9 * 0.1 / 1000), rel=0.2)
    assert json.loads(found.to_json())["interval"] == [low, high]
    assert "95% confidence interval" in str(pickle.loads(pickle.dumps(found)))


def test_ends_whose_terms_tie_move_out_by_more_than_their_spread():
    """The lower end is the greater of two equal proportions, whose spread is 0.83 of either's."""
    tied = counts("ZXY", [150, 100, 50, 200] * 2)
    found = cs.bounds(f"Z -> {BOW}", QUERY, tied, weight="n", resamples=100)
    assert found.lower - found.interval[0] > 2.3 * sqrt(0.4 * 0.6 / 500)


@pytest.mark.parametrize("weights", [{"weight_type": "counts"}, {"weight_type": "survey"}])
def test_an_end_allows_for_events_that_the_sample_lacks(weights):
    """No event among 60 controls leaves room for a risk of 6%, which is Wilson's upper end."""
    rows = counts("XY", [60, 0, 42, 18])
    if weights["weight_type"] == "survey":
        rows = rows.loc[rows.index.repeat(rows.n)].assign(n=7.5)
    found = cs.bounds("X -> Y", "PN(X=1, X=0; Y=1, Y=0)", rows, weight="n", resamples=50, **weights)
    assert found.lower == pytest.approx(1)
    assert found.interval == pytest.approx((1 - 0.0602 / 0.3, 1), abs=0.001)


def test_an_end_allows_for_one_event_being_a_fluke():
    """One event in 30 against 10 in 1,000 is no evidence of harm: Fisher's test gives 0.28."""
    rows = counts("XY", [990, 10, 29, 1])
    found = cs.bounds("X -> Y", "PN(X=1, X=0; Y=1, Y=0)", rows, weight="n", resamples=50)
    assert found.lower == pytest.approx(0.7)
    assert found.interval == pytest.approx((0, 1))


def test_an_interval_that_would_take_too_long_is_refused():
    rows = pd.DataFrame({"X": [0, 1] * 50, "Y": range(100)})
    with pytest.raises(cs.LimitError, match="round or bin"):
        cs.bounds(BOW, "P(Y_<X=1>=1)", rows, confidence=0.95, resamples=10_000)


def test_the_chance_of_two_responses_has_no_interval_where_an_arm_has_no_events():
    rows, query = counts("XY", [30, 0, 990, 10]), "PNS(X=1, X=0; Y=1, Y=0)"
    with pytest.raises(cs.DataError, match=r"30 rows .* all have the same outcome in Y"):
        cs.bounds("X -> Y", query, rows, weight="n", monotone=[("X", "Y")], confidence=0.95)


@pytest.mark.parametrize("kind", [int, str])
def test_an_identified_query_has_the_interval_of_its_estimate(kind):
    found = cs.bounds("X -> Y", QUERY, SAMPLE.astype({"X": kind}), weight="n")
    assert found.interval == cs.estimate("X -> Y", QUERY, SAMPLE, weight="n").interval


@pytest.mark.parametrize("kind", [int, bool])
def test_a_formula_that_needs_the_levels_of_the_data_has_an_interval(kind):
    options = {"weight": "n", "monotone": [("X", "Y")]}
    found = cs.bounds("X -> Y", "PNS(X=1, X=0; Y=1, Y=0)", SAMPLE.astype({"X": kind}), **options)
    effect = cs.estimate("X -> Y", "TE(X=1, X=0; Y)", SAMPLE, weight="n")
    assert found.interval == pytest.approx(effect.interval, abs=0.01)


def test_probabilities_have_no_interval():
    assert cs.bounds(BOW, QUERY, SAMPLE.assign(n=SAMPLE.n / 1000), weight="n").interval is None


@pytest.mark.parametrize("option", [{"confidence": 95}, {"resamples": 3}, {"seed": -1}])
def test_bad_options_are_refused(option):
    with pytest.raises(cs.QueryError, match=next(iter(option))):
        cs.bounds(BOW, QUERY, SAMPLE, weight="n", **option)


def test_an_interval_reports_its_progress(monkeypatch):
    calls = []
    monkeypatch.setattr(bound_intervals, "reporter", lambda _: lambda *both: calls.append(both))
    cs.bounds(BOW, QUERY, SAMPLE, weight="n", confidence=0.95, resamples=50)
    assert calls == [(done, 60) for done in range(61)]
