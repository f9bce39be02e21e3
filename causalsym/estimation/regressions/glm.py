"""The numerical core of the regressions: whitened designs, Gram matrices and logistic fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256

import numpy as np

from causalsym.tables.levels import Floats

COLLINEAR = 1e-12
"""The variance, per standardised column, below which a direction counts as collinear."""
_MOST_STEPS, _CHUNK, _MANY_ROWS = 60, 5_000, 50_000
_MANY_WEIGHTINGS, _PRODUCTS_AT_ONCE = 32, 250_000


def expit(logits: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -logits))


@dataclass(frozen=True, eq=False)
class SharedDesign:
    """A design matrix stored as `columns @ transform + shift`, and built only in slices.

    An estimand's regressions read the same columns many times over, each at its own levels, so
    sharing `columns` saves memory.
    """

    columns: Sequence[Floats]
    transform: Floats
    shift: Floats
    shape: tuple[int, int]
    __array_ufunc__ = None  # So that numpy leaves `weights @ design` to this class.

    def __getitem__(self, part: slice) -> Floats:
        height = len(range(self.shape[0])[part])
        rows = np.reshape([column[part] for column in self.columns], (-1, height))
        return np.asarray((self.transform.T @ rows + self.shift[:, None]).T)

    def __matmul__(self, slopes: Floats) -> Floats:
        total = np.full((self.shape[0], *slopes.shape[1:]), self.shift @ slopes)
        for column, slope in zip(self.columns, self.transform @ slopes, strict=True):
            total += np.multiply.outer(column, slope)
        return total

    def __rmatmul__(self, weights: Floats) -> Floats:
        totals = np.array([weights @ column for column in self.columns])
        return np.asarray(totals.T @ self.transform + weights.sum(-1, keepdims=True) * self.shift)


Design = Floats | SharedDesign


class Whitening:
    """Turns a design into a constant and uncorrelated columns that span the same models."""

    def __init__(self, design: Floats) -> None:
        self._centre = design.mean(axis=0)
        parts = (design[at : at + _CHUNK] - self._centre for at in range(0, len(design), _CHUNK))
        squares = np.asarray(sum(part.T @ part for part in parts)) / len(design)
        self._scale = np.where(np.ptp(design, axis=0) > 0, np.sqrt(squares.diagonal()), np.inf)
        variances, directions = np.linalg.eigh(squares / np.outer(self._scale, self._scale))
        varies = variances > COLLINEAR * len(variances)
        self._transform = directions[:, varies] / np.sqrt(variances[varies])
        self._constant_directions = directions[:, ~varies]

    def __call__(self, design: Floats) -> Floats:
        columns = np.ones((len(design), 1 + self._transform.shape[1]), order="F")
        np.matmul(design - self._centre, self._transform / self._scale[:, None], out=columns[:, 1:])
        return columns

    def for_storage(self, design: Floats, known: dict[bytes, Floats]) -> Design:
        """Return the whitened design in the form to store: a `SharedDesign` if it is large.

        `known` maps a hash to each centred column stored so far, and gains the new ones.
        """
        if len(design) <= _MANY_ROWS:
            return self(design)
        means = np.array([column.mean() for column in design.T])
        centred = (column - mean for column, mean in zip(design.T, means, strict=True))
        columns = [known.setdefault(sha256(each.data).digest(), each) for each in centred]
        transform = np.insert(self._transform / self._scale[:, None], 0, 0, axis=1)
        return SharedDesign(
            columns, transform, self(means[None])[0], (len(design), transform.shape[1])
        )

    def extrapolates(self, design: Floats) -> bool:
        """Whether a row of `design` varies in a direction in which the fitted design does not."""
        if not self._constant_directions.size:
            return False
        scale = np.where(np.isinf(self._scale), 1.0, self._scale)
        return bool(
            (np.abs((design - self._centre) / scale @ self._constant_directions) > 1e-4).any()
        )


def gram(design: Design, weights: Floats) -> Floats:
    """Return the weighted Gram matrix X' diag(weights) X of the design X."""
    total = np.zeros((design.shape[1],) * 2)
    for at in range(0, len(weights), _CHUNK):
        scaled = design[at : at + _CHUNK] * np.sqrt(weights[at : at + _CHUNK, None])
        total += scaled.T @ scaled
    return total


def grams(design: Design, weightings: Floats) -> Floats:
    """Return the Gram matrix of `design` for each row of `weightings`.

    With many weightings, the product of each pair of columns is computed once for all.
    """
    if len(weightings) < _MANY_WEIGHTINGS:
        return np.array([gram(design, weights) for weights in weightings])
    first, second = np.triu_indices(design.shape[1])
    sums, step = np.zeros((len(weightings), len(first))), 1 + _PRODUCTS_AT_ONCE // len(first)
    for at in range(0, design.shape[0], step):
        columns = np.ascontiguousarray(design[at : at + step].T)
        products, end = np.empty((len(first), columns.shape[1])), 0
        for place, column in enumerate(columns):
            start, end = end, end + len(columns) - place
            np.multiply(column, columns[place:], out=products[start:end])
        sums += weightings[:, at : at + step] @ products.T
    places = np.empty((design.shape[1],) * 2, dtype=np.intp)
    places[first, second] = places[second, first] = np.arange(len(first))
    return sums.take(places, axis=1)


def logistic(design: Design, target: Floats, weights: Floats, start: Floats | None) -> Floats:
    """Return the coefficients of a weighted logistic regression, by Newton's method from `start`.

    The target may be any number from 0 to 1. If `start` is None, the search starts at 0.
    """
    shares = weights / weights.sum()
    slopes = np.zeros(design.shape[1]) if start is None else start

    def loss(logits: Floats) -> float:
        return float(shares @ (np.logaddexp(0, logits) - target * logits))

    logits = design @ slopes
    for _ in range(_MOST_STEPS):
        chances, before = expit(logits), loss(logits)
        gradient = (shares * (target - chances)) @ design
        # Where the classes are separated, the curvature vanishes.
        curvature = gram(design, shares * chances * (1 - chances)) + 1e-14 * np.eye(len(slopes))
        step = np.linalg.solve(curvature, gradient)
        while loss(logits := design @ (slopes + step)) > before + 1e-14:
            step /= 2
        slopes = slopes + step
        if gradient @ step < 1e-11:
            break
    return slopes
