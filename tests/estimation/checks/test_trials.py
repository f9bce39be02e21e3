"""Trials whose arms, or whose codes, do not match."""

import re

import numpy as np
import pandas as pd
import pytest

import causalsym as cs

GRAPH, EFFECT = "W -> {A Y}; A -> Y; A <-> Y", "TE(A=1, A=0; Y)"


def trial(chances):
    rng = np.random.default_rng(0)
    w = rng.integers(2, size=3000)
    a = (rng.random(3000) < np.array(chances)[w]) * 1
    return pd.DataFrame({"W": w, "A": a, "Y": a + 2 * w})


@pytest.mark.parametrize("table", ["P(W, Y | do(A))", "P(Y | do(A))"])
@pytest.mark.parametrize("learner", [None, "linear"])
def test_allocation_that_differs_by_site_is_refused_and_the_advice_works(table, learner):
    options, data = {"learner": learner, "resamples": 0}, trial([1 / 2, 2 / 3])
    even = cs.estimate(GRAPH, EFFECT, {table: trial([2 / 3, 2 / 3])}, **options)
    assert even.value == pytest.approx(1, abs=0.1)
    with pytest.raises(cs.DataError, match=r"arms of A .* differ in W") as error:
        cs.estimate(GRAPH, EFFECT, {table: data}, **options)
    tables = dict.fromkeys(re.findall(r'"(P\(.*?\))"', str(error.value)), data)
    assert cs.estimate(GRAPH, EFFECT, tables, **options).value == pytest.approx(1)


@pytest.mark.parametrize("learner", ["linear", "Y ~ A + W"])
def test_a_covariate_with_other_codes_in_the_target_is_not_extrapolated(learner):
    data = trial([1 / 2, 1 / 2])
    tables = {"P(Y | do(A), W)": data, "P(W)": data[["W"]] + 1}
    with pytest.raises(cs.DataError, match=r"no row of .* has W=2"):
        cs.estimate(GRAPH, "E[Y_<A=1>]", tables, learner=learner)


def test_a_small_trial_is_weighted_to_a_large_target():
    rng = np.random.default_rng(1)
    w, a = rng.normal(size=300), np.arange(300) % 2
    data = pd.DataFrame({"W": w, "A": a, "Y": a * (1 + w) + rng.normal(size=300)})
    tables = {"P(Y | do(A), W)": data, "P(W)": pd.DataFrame({"W": rng.normal(0.5, size=30_000)})}
    found = cs.estimate(GRAPH, EFFECT, tables, learner="flexible", folds=2)
    assert found.standard_error < 0.2
    assert found.value == pytest.approx(1.5, abs=3 * found.standard_error)
