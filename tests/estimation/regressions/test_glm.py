"""Fits that share their work across resamples, against those that do not."""

import numpy as np
import pytest

from causalsym.estimation.regressions import glm


def design_of(rng, height, width):
    columns = rng.normal(size=(height, width))
    return glm.Whitening(columns)(columns)


@pytest.mark.parametrize("strength", [0.5, 3, 1000])
@pytest.mark.parametrize("has_own_targets", [False, True])
def test_logistic_refits_are_newtons(strength, has_own_targets):
    """At the greatest `strength` the classes are separated."""
    rng = np.random.default_rng(0)
    design, weightings = design_of(rng, 150, 6), rng.exponential(size=(20, 150))
    target = 1.0 * (rng.random(150) < glm.expit(strength * design[:, 1]))
    start = glm.logistic(design, target, np.ones(150), None)
    targets = target * rng.uniform(0.8, 1, weightings.shape) if has_own_targets else target
    found = glm.LogisticRefits(design, np.ones(150), start)(targets, weightings)
    each = zip(np.broadcast_to(targets, weightings.shape), weightings, strict=True)
    expected = np.array([glm.logistic(design, *pair, start) for pair in each])
    assert glm.expit(found @ design.T) == pytest.approx(glm.expit(expected @ design.T), abs=1e-7)


@pytest.mark.parametrize(("scale", "heavy"), [(1, 1), (1e40, 1), (1e-40, 1), (1, 1e7)])
def test_iterated_refits_are_least_squares_at_any_scale(scale, heavy):
    rng = np.random.default_rng(0)
    design, residuals = design_of(rng, 400, 20), scale * rng.normal(size=400)
    weights = np.where(np.arange(400) < 5, heavy, 1) / scale
    weightings = weights * rng.gamma(20, 1 / 20, size=(5, 400))
    found = glm.refit(design, weightings, residuals, np.linalg.inv(glm.gram(design, weights)))
    for own, roots in zip(found, np.sqrt(weightings), strict=True):
        expected = np.linalg.lstsq(design * roots[:, None], residuals * roots, rcond=None)[0]
        error, size = (np.linalg.norm(design @ each * roots) for each in (own - expected, expected))
        assert error < 2e-4 * size


@pytest.mark.parametrize("count", [1, 2, 30])
def test_a_shared_design_acts_as_its_matrix(monkeypatch, count):
    monkeypatch.setattr(glm, "_MANY_ROWS", 0)
    monkeypatch.setattr(glm, "_CHUNK", 40)
    rng = np.random.default_rng(0)
    columns, weightings = rng.normal(3, size=(90, 6)), rng.exponential(size=(count, 90))
    whitening, slopes = glm.Whitening(columns), rng.normal(size=(count, 7))
    shared, matrix = whitening.for_storage(columns, {}, is_fitted=True), whitening(columns)
    assert np.allclose(glm.grams(shared, weightings), [matrix.T * w @ matrix for w in weightings])
    assert np.allclose(weightings @ shared, weightings @ matrix)
    assert np.allclose(shared @ slopes.T, matrix @ slopes.T)
    assert np.allclose(shared @ slopes[0], matrix @ slopes[0])
