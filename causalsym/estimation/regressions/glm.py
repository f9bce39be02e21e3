"""The numerical core of the regressions: whitened designs, Gram matrices and logistic fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import numpy as np

from causalsym.tables.levels import Floats

COLLINEAR = 1e-12
"""The variance, per standardised column, below which a direction counts as collinear."""
_MOST_STEPS, _CHUNK, _MANY_ROWS = 60, 5_000, 50_000
_PRODUCTS_AT_ONCE = 250_000
WIDE = 120
"""Past so many columns, a few regressions are refitted quicker by iteration than outright."""
_MOST_ITERATIONS, _CLOSE, _EVEN = 40, 1e-4, 200
_SETTLED, _FLAT, _LARGEST_LOGIT = 1e-18, 1e-6, 700


def expit(logits: Floats) -> Floats:
    chances = np.exp(np.minimum(-logits, _LARGEST_LOGIT))
    chances += 1
    return np.reciprocal(chances, out=chances)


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

    def _rows(self, part: slice) -> Floats:
        """Return a slice of each of the shared columns, as a row."""
        height = len(range(self.shape[0])[part])
        return np.reshape([column[part] for column in self.columns], (-1, height))

    def __getitem__(self, part: slice) -> Floats:
        rows = self.transform.T @ self._rows(part)
        rows += self.shift[:, None]
        return np.asarray(rows.T)

    def predictions(self, slopes: Floats) -> Floats:
        own, found = slopes @ self.transform.T, np.empty((*slopes.shape[:-1], self.shape[0]))
        for at in range(0, self.shape[0], _CHUNK):
            found[..., at : at + _CHUNK] = own @ self._rows(slice(at, at + _CHUNK))
        found += (slopes @ self.shift)[..., None]
        return found

    def __matmul__(self, slopes: Floats) -> Floats:
        return self.predictions(slopes.T).T

    def __rmatmul__(self, weights: Floats) -> Floats:
        parts = (slice(at, at + _CHUNK) for at in range(0, self.shape[0], _CHUNK))
        totals = sum(weights[..., part] @ self._rows(part).T for part in parts)
        return np.asarray(totals @ self.transform + weights.sum(-1, keepdims=True) * self.shift)


Design = Floats | SharedDesign


def predictions(design: Design, slopes: Floats) -> Floats:
    """Return the design times `slopes`, or times each of its rows, laid out row by row."""
    if isinstance(design, SharedDesign):
        return design.predictions(slopes)
    return np.asarray(slopes @ design.T)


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

    def for_storage(self, design: Floats, known: dict[bytes, Floats], *, is_fitted: bool) -> Design:
        """Return the whitened design in the form to store: a `SharedDesign` if it is large.

        `known` maps a hash to each centred column stored so far, and gains the new ones. A design
        that `is_fitted` is read more often than one that only predicts, so it is shared later.
        """
        if len(design) <= (_MANY_ROWS if is_fitted else _MANY_ROWS // 50):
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
    return np.asarray(grams(design, weights[None])[0])


def grams(design: Design, weightings: Floats) -> Floats:
    """Return the Gram matrix of `design` for each row of `weightings`."""
    count, width = len(weightings), design.shape[1]
    if count > 1 and 0 < width <= min(2 * count, WIDE):
        return _grams_by_pairs(design, weightings)
    totals = np.zeros((count, width, width))
    for at in range(0, design.shape[0], _CHUNK):
        part = design[at : at + _CHUNK]
        for total, weights in zip(totals, weightings[:, at : at + _CHUNK], strict=True):
            scaled = part * np.sqrt(weights[:, None])
            total += scaled.T @ scaled
    return totals


def _grams_by_pairs(design: Design, weightings: Floats) -> Floats:
    """Compute the product of each pair of columns once, for all the weightings."""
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


def refit(design: Design, weightings: Floats, residuals: Floats, inverse: Floats) -> Floats:
    """Return how the slopes of a wide, whitened design change under each weighting.

    `residuals` are those of the slopes so far. `inverse` is that of the data's own Gram matrix.
    """
    residuals = np.broadcast_to(residuals, weightings.shape)
    # Where a few resamples are asked for, they are compared to many digits.
    if len(weightings) > 2:
        found = _conjugate_gradients(design, weightings, residuals, inverse)
        if found is not None:
            return found
    pairs = zip(weightings, residuals, strict=True)
    return np.array([np.linalg.solve(gram(design, w), (w * r) @ design) for w, r in pairs])


def _conjugate_gradients(
    design: Design, weightings: Floats, residuals: Floats, inverse: Floats
) -> Floats | None:
    """Regress `residuals` on `design` under each weighting, by conjugate gradients.

    A step costs rows times columns, where a Gram matrix costs rows times columns squared. `inverse`
    is that of the Gram matrix of the data as they are, near which each resample's lies. None if
    some are too far from it to converge soon.
    """
    left = (weightings * residuals) @ design
    found, direction = np.zeros_like(left), left @ inverse
    size = first = np.einsum("ij,ij->i", left, direction)
    # Single precision is twice as quick, and far finer than `_CLOSE` unless the weights are uneven.
    scale = weightings.max()
    is_even = np.abs(inverse).sum(axis=0).max() * scale * design.shape[0] < _EVEN
    kind = np.float32 if is_even else np.float64
    rough: Any = design if isinstance(design, SharedDesign) else design.astype(kind, copy=False)
    weights = (weightings / scale).astype(kind)
    for _ in range(_MOST_ITERATIONS):
        if (size <= _CLOSE**2 * first).all():
            return found
        lengths = np.linalg.norm(direction, axis=1, keepdims=True).clip(1e-300)
        units: Any = (direction / lengths).astype(kind)
        image = (weights * predictions(rough, units)) @ rough * (scale * lengths)
        step = (size / np.einsum("ij,ij->i", direction, image).clip(1e-300))[:, None]
        found, left = found + step * direction, left - step * image
        turned, before = left @ inverse, size.clip(1e-300)
        size = np.einsum("ij,ij->i", left, turned)
        direction = turned + (size / before)[:, None] * direction
    return None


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


class LogisticRefits:
    """Refits a logistic regression under many weightings at once, from the data's own `slopes`.

    Newton's method takes a Gram matrix for each step of each resample. But all those are near the
    data's own, so that one serves, with the step lengths of Barzilai and Borwein (1988).
    """

    def __init__(self, design: Design, weights: Floats, slopes: Floats) -> None:
        self._design, self._start = design, slopes
        self._chances = chances = expit(design @ slopes)
        sizes, axes = np.linalg.eigh(
            gram(design, weights * chances * (1 - chances) / weights.sum())
        )
        self._root = axes / np.sqrt(sizes) if sizes[0] > _FLAT else None
        """A square root of the inverse curvature. None if the classes are nearly separated."""

    def __call__(self, targets: Floats, weightings: Floats) -> Floats:
        """Return the slopes for each weighting, given one row of `targets` or one for each."""
        found, is_settled = np.zeros((len(weightings), len(self._start))), [False] * len(weightings)
        if self._root is not None and len(weightings) > 2:
            found, is_settled = self._descend(self._root, targets, weightings)
        for at, target in enumerate(np.broadcast_to(targets, weightings.shape)):
            if not is_settled[at]:
                found[at] = logistic(self._design, target, weightings[at], self._start)
        return found

    @np.errstate(all="ignore")
    def _descend(
        self, root: Floats, targets: Floats, weightings: Floats
    ) -> tuple[Floats, list[bool]]:
        """Return slopes for each weighting, and whether their gradient has vanished."""
        design, shares = self._design, weightings / weightings.sum(axis=1, keepdims=True)
        wanted = (shares * targets) @ design
        gradient = (wanted - (shares * self._chances) @ design) @ root
        slopes, lengths = np.tile(self._start, (len(shares), 1)), np.ones((len(shares), 1))
        moving = np.arange(len(shares))
        is_settled = np.zeros(len(shares), dtype=bool)
        for _ in range(_MOST_STEPS):
            step = lengths * gradient
            slopes[moving] += step @ root.T
            chances = expit(predictions(design, slopes[moving]))
            chances *= shares
            before, gradient = gradient, (wanted[moving] - chances @ design) @ root
            change = before - gradient
            lengths = ((step * change).sum(axis=1) / (change**2).sum(axis=1))[:, None]
            is_settled[moving] = (gradient**2).sum(axis=1) < _SETTLED
            if not (kept := ~is_settled[moving] & (lengths[:, 0] > 0)).all():
                moving, shares = moving[kept], shares[kept]
                gradient, lengths = gradient[kept], lengths[kept]
            if not len(moving):
                break
        return slopes, is_settled.tolist()
