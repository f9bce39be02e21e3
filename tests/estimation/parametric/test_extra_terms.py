"""The test of form sums its extra terms without building them, and shares their products."""

import numpy as np
import pandas as pd
import pytest

import causalsym as cs
from causalsym.estimation.parametric import residuals
from causalsym.estimation.parametric.curves import ExtraTerms


def test_sums_by_stems_are_those_of_the_terms():
    rng = np.random.default_rng(0)
    factors, products = rng.normal(size=(4, 30)), [(2,), (0, 1), (0, 3), (1, 1, 1), (0, 1, 2), (3,)]
    matrix = np.column_stack([factors[list(each)].prod(axis=0) for each in products])
    terms = ExtraTerms(lambda columns, height: factors, products)
    weights, slopes = rng.normal(size=(30, 2)), rng.normal(size=(6, 3)) * [1, 0, 1]
    assert np.allclose(terms({}, 30), matrix)
    assert np.allclose(terms.totals(factors, weights), matrix.T @ weights)
    assert np.allclose(terms.combined(factors, slopes), matrix @ slopes)


@pytest.mark.parametrize("chunk", [150, 5000])
def test_nested_regressions_get_the_hessians_that_they_would_alone(monkeypatch, chunk):
    rng, names = np.random.default_rng(0), ["L1", "A1", "L2", "A2", "L3", "A3", "Y"]
    rows = pd.DataFrame({v: rng.integers(3, size=400) for v in names})
    rows = rows.assign(L1=rng.normal(size=400), L2=rng.normal(size=400))
    graph = "; ".join(f"{a} -> {b}" for at, b in enumerate(names) for a in names[:at])
    gram, reused = residuals._RicherDesign.gram, []

    def checked(self, weights, earlier):
        reused.append(len(earlier.places.keys() & self._extra.names))
        found = gram(self, weights, earlier)
        design = self.combined(np.eye(len(found)))
        assert np.allclose(found, design.T * weights @ design)
        return found

    monkeypatch.setattr(residuals._RicherDesign, "gram", checked)
    monkeypatch.setattr(residuals, "_CHUNK", chunk)
    cs.estimate(graph, "E[Y | do(A1=1, A2=1, A3=1)]", rows, learner="linear", resamples=0)
    assert max(reused) > 0
