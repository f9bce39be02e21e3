"""Regression models: least squares, or the user's own scikit-learn estimator."""

from collections.abc import Callable
from typing import Any

import numpy as np

from causalsym.errors import DataError, LimitError, MissingExtraError, QueryError
from causalsym.tables.levels import Floats

Predictor = Callable[[Floats], Floats]

MAX_REPEATED_ROWS = 10_000_000
COLLINEAR = 1e-12
"""Standardised columns with less variance than this in some direction have none."""
_ROUNDING = 1e-9


class LeastSquares:
    description = "linear, with no interactions"
    takes_weights = True

    def fit(self, design: Floats, target: Floats, weights: Floats) -> Predictor:
        shares = weights / weights.sum()
        centre, level = shares @ design, shares @ target
        centred = design - centre
        weighted = centred.T * shares
        covariance = weighted @ centred
        # One scale for all columns, or a column of small numbers would count as rounding error.
        varies = (design != design[0]).any(axis=0)
        scale = np.where(varies, np.sqrt(covariance.diagonal()), np.inf)
        inverse = np.linalg.pinv(covariance / np.outer(scale, scale), COLLINEAR, hermitian=True)
        slopes = inverse @ (weighted @ (target - level) / scale) / scale
        return lambda rows: np.asarray(level + (rows - centre) @ slopes)


class Estimator:
    """A fresh copy of the estimator is fitted each time; the user's own is left as it was."""

    def __init__(self, estimator: Any, seed: int) -> None:
        try:
            from sklearn.base import clone, is_classifier
            from sklearn.pipeline import Pipeline
            from sklearn.utils.validation import has_fit_parameter
        except ImportError:
            raise MissingExtraError("a scikit-learn learner", "learn") from None
        self._clone = clone
        self._estimator = clone(estimator)
        self._is_classifier = is_classifier(estimator)
        self.description = f"as modelled by {' '.join(repr(estimator).split())}"
        for name, value in self._estimator.get_params().items():
            if name.endswith("random_state") and value is None:
                self._estimator.set_params(**{name: seed % 2**32})
        last, self._weight_name = estimator, "sample_weight"
        if isinstance(estimator, Pipeline):
            name, last = estimator.steps[-1]
            self._weight_name = f"{name}__sample_weight"
        self.takes_weights = bool(has_fit_parameter(last, "sample_weight"))
        if self._is_classifier and not (self.takes_weights and hasattr(last, "predict_proba")):
            raise QueryError("a classifier as learner needs predict_proba and sample_weight")

    def fit(self, design: Floats, target: Floats, weights: Floats) -> Predictor:
        if np.ptp(target) == 0:
            return lambda rows: np.full(len(rows), target[0])
        if self._is_classifier:
            design, target, weights = _as_classes(design, target, weights)
        options = {self._weight_name: weights} if self.takes_weights else {}
        if not self.takes_weights:
            design, target = _repeated(design, target, weights)
        model = self._clone(self._estimator)
        _guarded(lambda: model.fit(design, target, **options))
        if self._is_classifier:
            return lambda rows: _guarded(lambda: model.predict_proba(rows)[:, -1])
        return lambda rows: _guarded(lambda: np.ravel(model.predict(rows)))


Learner = LeastSquares | Estimator


def as_learner(learner: Any, seed: int) -> Learner:
    if isinstance(learner, str) and learner.lower() == "linear":
        return LeastSquares()
    if isinstance(learner, type):
        raise QueryError(f"learner must be an estimator, not its class: pass {learner.__name__}()")
    if not all(hasattr(learner, method) for method in ("fit", "predict", "get_params")):
        raise QueryError(f'learner must be "linear" or a scikit-learn estimator, not {learner!r}')
    return Estimator(learner, seed)


def _guarded(call: Callable[[], Any]) -> Any:
    try:
        return call()
    except (ValueError, TypeError) as error:
        raise DataError(f"the learner failed: {error}") from error


def _as_classes(design: Floats, target: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """A target of 0.3 is a row of class 1 with that share of the weight, and one of class 0."""
    if target.min() < -_ROUNDING or target.max() > 1 + _ROUNDING:
        raise QueryError("a classifier needs an outcome from 0 to 1: pass a regressor as learner")
    split = np.concatenate([weights * (1 - target), weights * target])
    kept = split > 0
    classes = np.repeat([0.0, 1.0], len(target))
    return np.concatenate([design, design])[kept], classes[kept], split[kept]


def _repeated(design: Floats, target: Floats, weights: Floats) -> tuple[Floats, Floats]:
    if (weights % 1).any():
        raise QueryError("this learner takes no sample_weight, so the weights must be counts")
    if weights.sum() > MAX_REPEATED_ROWS:
        raise LimitError(
            f"this learner takes no sample_weight, and is limited to {MAX_REPEATED_ROWS:,} rows"
        )
    counts = weights.astype(np.intp)
    return design.repeat(counts, axis=0), target.repeat(counts)
