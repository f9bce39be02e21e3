"""Numbered groups as a covariate of a linear model."""

import numpy as np
import pandas as pd
import pytest

import causalsym as cs

GRAPHS = ["W -> {X Y}; X -> Y", "W -> {Z X Y}; Z -> X -> Y; X <-> Y"]


def estimate(graph, groups, coded=lambda w: w, is_straight=False, **options):
    rng, w = np.random.default_rng(0), np.arange(3000) % groups
    level = w / groups if is_straight else rng.normal(size=groups)[w]
    z, own, noise = rng.normal(size=(3, 3000)) + [[1], [0], [1]] * level
    data = pd.DataFrame({"W": coded(w), "Z": z, "X": z + own, "Y": 2 * (z + own) + noise})
    return cs.estimate(graph, "TE(X=1, X=0; Y)", data, linear=True, resamples=0, **options).value


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize("coded", [pd.Categorical, lambda w: [f"{n:02}" for n in w]])
def test_many_numbered_categories_each_get_an_indicator(graph, coded):
    assert estimate(graph, 30, coded) == pytest.approx(2, abs=0.05)


def test_the_column_of_clusters_is_categories():
    assert estimate(GRAPHS[0], 30, cluster="W") == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize("groups", [6, 50, 300])
def test_codes_stored_as_numbers_are_refused_and_quantities_are_not(graph, groups):
    with pytest.raises(cs.DataError, match=r"gives W one slope.* as a category"):
        estimate(graph, groups)
    assert estimate(graph, groups, is_straight=True) == pytest.approx(2, abs=0.05)


def test_the_standard_error_allows_for_the_terms_that_were_fitted():
    own, noise = np.random.default_rng(0).normal(size=(2, 120))
    data = pd.DataFrame({"W": pd.Categorical(np.arange(120) // 3), "X": own, "Y": noise})
    design = np.column_stack([own, pd.get_dummies(data.W)])
    variance = np.linalg.lstsq(design, noise, rcond=None)[1][0] / (120 - 41)
    expected = np.sqrt(variance * np.linalg.inv(design.T @ design)[0, 0])
    found = cs.estimate(GRAPHS[0], "TE(X=1, X=0; Y)", data, linear=True)
    assert expected < found.standard_error < 1.3 * expected
