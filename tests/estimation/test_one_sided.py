"""Trials in which no control can get the treatment."""

import numpy as np
import pandas as pd
import pytest

import causalsym as cs

GRAPH = "Z -> X -> Y; X <-> Y"
LEVELS = {"X": 2, "Z": 2}
QUERIES = ["ETT(X=1, X=0; Y)", "LATE(X=1, X=0; Y; Z)"]


def trial():
    rng = np.random.default_rng(0)
    w, noise = rng.normal(size=(2, 300))
    z = (rng.logistic(size=300) < w) * 1
    x = z * (rng.logistic(size=300) < 1 + w)
    return pd.DataFrame({"W": w, "Z": z, "X": x, "Y": x + w + noise})


def test_the_compliers_effect_is_blooms_ratio():
    answer = cs.identify(GRAPH, QUERIES[1], levels=LEVELS, assume="X_<Z=0> = 0")
    assert str(answer.estimand) == "(E[Y | Z=1] - E[Y | Z=0]) / P(X=1 | Z=1)"
    assert cs.verify(str(answer.derivation)).valid


@pytest.mark.parametrize("query", QUERIES)
def test_an_effect_does_not_move_with_the_outcomes_origin(query):
    options = {"levels": LEVELS, "assume": "X_<Z=0> = 0", "learner": "linear", "resamples": 0}
    near, far = (
        cs.estimate(GRAPH + "; W -> {Z X Y}", query, data, **options).value
        for data in (trial(), trial().assign(Y=lambda frame: frame.Y + 100))
    )
    assert far == pytest.approx(near)
    assert near == pytest.approx(1, abs=0.5)


@pytest.mark.parametrize("assume", ["X_<Z=0> = 0", "P(X=1 | Z=0) = 0", "P(X=0 | Z=0) = 1"])
def test_one_treated_control_disproves_the_assumption(assume):
    data = trial()
    assert cs.estimate(GRAPH, QUERIES[0], data, levels=LEVELS, assume=assume).interval
    data.loc[data.Z.idxmin(), "X"] = 1
    with pytest.raises(cs.DataError, match=r"rules out 0\.33% of the units"):
        cs.estimate(GRAPH, QUERIES[0], data, levels=LEVELS, assume=assume)


def test_bounds_are_no_negative_probability():
    data = pd.DataFrame({"X": [0, 0, 1, 1], "Y": [1, 1, 0, 1]})
    premises = {"levels": {"X": 2, "Y": 2}, "monotone": [("X", "Y")]}
    bounds = cs.identify("X -> Y", "PNS(X=1, X=0; Y=1, Y=0)", **premises).bounds
    with pytest.raises(cs.DataError, match=r"gives -0\.5, which no probability"):
        bounds.evaluate(data)
