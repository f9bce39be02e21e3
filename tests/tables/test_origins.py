"""Columns that are far from 0, as timestamps are."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor

import causalsym as cs

GRAPH = "W -> {A Z Y}; A -> {Z Y}; Z -> Y; A [exposure]"
FAR = 1_700_000_000
PAIR = LinearRegression(), LogisticRegression()


def study(shift=0, rows=600):
    rng = np.random.default_rng(0)
    w, z = rng.integers(0, 2, rows), rng.integers(0, 4, rows)
    a = 1 * (rng.random(rows) < 0.3 + 0.4 * w)
    y = w + a + z + rng.normal(size=rows)
    return pd.DataFrame({"W": w, "A": a, "Z": z + shift, "Y": y + shift})


@pytest.mark.parametrize("learner", [None, "linear", PAIR])
@pytest.mark.parametrize(
    ("query", "moves"),
    [
        ("Var(Y(1))", 0),
        ("Cov(Y(1), Z(1))", 0),
        ("E[(Y(1) - E[Y(1)])^3]", 0),
        ("Var(Y(1) | Y(1) > {shift} + 2)", 0),
        ("(E[Y(1)] - E[Y(0)])^2 / Var(Y(0))", 0),
        ("E[(Y(1) - {shift})^2]", 0),
        ("E[Y(1)]", 1),
    ],
)
def test_the_origin_changes_nothing(query, moves, learner):
    near, far = (
        cs.estimate(GRAPH, query.format(shift=shift), study(shift), learner=learner, resamples=40)
        for shift in (0, FAR)
    )
    assert far.value - moves * FAR == pytest.approx(near.value, abs=near.standard_error / 2)
    assert far.standard_error == pytest.approx(near.standard_error, rel=0.5)


def test_a_covariance_is_as_precise_at_a_modest_distance():
    near, far = (
        cs.estimate(GRAPH, "Cov(Y(1), Z(1))", study(shift), learner="linear", resamples=100)
        for shift in (0, 120)
    )
    assert far.standard_error < 1.3 * near.standard_error


@pytest.mark.parametrize("query", ["E[Y(1)] / E[Y(0)]", "E[Y(1)^2]", "E[Y | Y=103] - E[Y(0)]"])
def test_a_query_that_depends_on_the_origin_keeps_it(query):
    data = study(100).round()
    counted, fitted = (
        cs.estimate(GRAPH, query, data, learner=learner, resamples=0)
        for learner in (None, "linear")
    )
    assert fitted.value == pytest.approx(counted.value, rel=0.05)


def test_a_regressor_with_a_log_link_gets_the_outcome_as_it_is():
    pair = PoissonRegressor(alpha=0), LogisticRegression()
    found = cs.estimate(GRAPH, "TE(A=1, A=0; Y)", study(100), learner=pair)
    assert found.interval[0] < 1 < found.interval[1]


@pytest.mark.parametrize("learner", [None, "linear"])
@pytest.mark.parametrize(
    ("query", "shifted"),
    [("Var(Y(1)) / E[Y(1)]", lambda d: FAR), ("Var(Y(1))", lambda d: FAR * d.A)],
)
def test_what_rounding_would_swamp_is_refused(query, shifted, learner):
    data = study()
    with pytest.raises(cs.DataError, match="rounding would swamp"):
        cs.estimate(GRAPH, query, data.assign(Y=data.Y + shifted(data)), learner=learner)


def test_neighbouring_dates_are_different_treatments():
    rng = np.random.default_rng(0)
    day = rng.integers(0, 25, 2000)
    data = pd.DataFrame({"A": 20240101 + day, "Y": day + rng.normal(size=2000) / 10})
    found = cs.estimate("A -> Y", "TE(A=20240102, A=20240101; Y)", data, learner=PAIR)
    assert found.value == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("query", ["Var(Z(1))", "E[Z(1)]", "E[Z(1)] - E[Z(0)]"])
def test_an_estimand_its_influence_and_bounds_do_not_depend_on_the_origin(query):
    estimand, moves = cs.identify(GRAPH, query).estimand, FAR * (query == "E[Z(1)]")
    near, far = study()[["W", "A", "Z"]], study(FAR)[["W", "A", "Z"]]
    wanted = pytest.approx(estimand.evaluate(near), abs=1e-5)
    assert estimand.evaluate(far) - moves == wanted
    assert cs.bounds(GRAPH, query, far).lower - moves == wanted
    influence = estimand.influence()
    assert influence.evaluate(far) == pytest.approx(influence.evaluate(near), abs=1e-4)


def test_an_estimand_that_cannot_be_recentred_is_refused():
    with pytest.raises(cs.DataError, match="rounding would swamp"):
        cs.identify(GRAPH, "E[Z(1)^2] - E[Z(0)]^2").estimand.evaluate(study(FAR))
