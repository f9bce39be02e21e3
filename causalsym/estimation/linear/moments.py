"""Computes the means and covariances of columns under any row weights, for linear models."""

from collections.abc import Collection, Sequence
from functools import cache, cached_property

import numpy as np

from causalsym.errors import DataError
from causalsym.estimation.regressions import glm
from causalsym.render.prose import listed
from causalsym.tables.levels import Floats
from causalsym.tables.scaled_columns import ScaledColumns

_COLLINEAR = 1e-10
_FEW_REGRESSIONS = 8

Given = tuple[str, ...]


class Moments:
    """The means and covariances of `columns` under each column of `weights`.

    The first axis of every result runs over the columns of `weights`, that is, over resamples.
    """

    def __init__(self, columns: ScaledColumns, weights: Floats) -> None:
        self._columns, self._shares = columns, weights.T / weights.sum(axis=0)[:, None]
        self._given: dict[Given, Floats] = {}
        self.regressions: dict[tuple[str, Given], None] = {}
        """Each column whose covariance has been asked for, with what that was given."""

    @cached_property
    def _means(self) -> Floats:
        return np.asarray(self._shares @ self._columns.matrix)

    @cached_property
    def scaled_covariances(self) -> Floats:
        squares = glm.grams(self._columns.matrix, self._shares)
        squares -= self._means[:, :, None] * self._means[:, None, :]
        return squares

    def mean(self, name: str) -> Floats:
        [at], columns = self._columns.places[name], self._columns
        return np.asarray(columns.centres[at] + columns.scales[at] * self._means[:, at])

    def covariance(self, left: str, right: str, given: Given) -> Floats:
        """Return the covariance of `left` and `right` given `given`, in the data's units."""
        self.regressions |= {(left, given): None, (right, given): None}
        [a], [b] = self._columns.places[left], self._columns.places[right]
        return np.asarray(self._partial(a, b, given) * self._columns.scales[[a, b]].prod())

    def _partial(self, a: int, b: int, given: Given) -> Floats:
        """The covariance of the residuals of the scaled columns `a` and `b`, on those `given`."""
        if given not in self._given:
            whole, places = self.scaled_covariances, self._columns.places_of(given)
            rows = whole[:, places]
            slopes = np.linalg.solve(rows[:, :, places], rows) if places else rows
            self._given[given] = whole - rows.swapaxes(1, 2) @ slopes
        return self._given[given][:, a, b]


class WideRegressions:
    """A few regressions among many columns, which resamples refit from the data's own fit."""

    def __init__(self, columns: ScaledColumns) -> None:
        self.columns, self._design = columns, cache(self._whitened)
        self._shares = columns.cells.weights / columns.cells.weights.sum()

    @staticmethod
    def are_quicker(columns: ScaledColumns, regressions: Collection[object]) -> bool:
        """Whether to refit these `regressions` in resamples, and not find every covariance."""
        return columns.matrix.shape[1] > glm.WIDE and len(regressions) <= _FEW_REGRESSIONS

    def _whitened(self, given: Given) -> Floats:
        """Return a design of the columns `given` and a constant, whose Gram matrix is I."""
        matrix = self.columns.matrix
        design = np.column_stack([np.ones(len(matrix)), matrix[:, self.columns.places_of(given)]])
        root = np.linalg.cholesky(glm.gram(design, self._shares))
        return np.asarray(design @ np.linalg.inv(root).T)

    def residuals(self, place: int, given: Given, shares: Floats) -> Floats:
        """Return the residuals of a scaled column on those `given`, for each row of `shares`."""
        design, own = self._design(given), self.columns.matrix[:, place]
        own = own - design @ ((own * self._shares) @ design)
        change = glm.refit(design, shares, own, np.eye(design.shape[1]))
        return np.asarray(own - glm.predictions(design, change))


class RefittedMoments(Moments):
    """`Moments` from residuals, whose cost grows with the number of columns and not its square.

    The error that iteration leaves in the slopes enters a covariance only as its square.
    """

    def __init__(self, fits: WideRegressions, weights: Floats) -> None:
        super().__init__(fits.columns, weights)
        self._fits, self._residuals = fits, dict[tuple[int, Given], Floats]()

    def _partial(self, a: int, b: int, given: Given) -> Floats:
        for place in (a, b):
            if (place, given) not in self._residuals:
                self._residuals[place, given] = self._fits.residuals(place, given, self._shares)
        residuals = self._residuals[a, given], self._residuals[b, given]
        return np.asarray(np.einsum("ij,ij,ij->i", self._shares, *residuals))


def refuse_collinear(columns: ScaledColumns, covariances: Floats, names: Sequence[str]) -> None:
    """Refuse any of `names` that is a linear function of those before it.

    `covariances` are those of all the scaled columns. Their Cholesky factor grows name by name.
    """
    places = columns.places_of(names)
    whole, end = covariances[np.ix_(places, places)], 0
    factor = np.zeros_like(whole)
    for at, name in enumerate(names):
        start, end = end, end + len(columns.places[name])
        rest = whole[start:, start:end] - factor[start:, :start] @ factor[start:end, :start].T
        sizes, axes = np.linalg.eigh(rest[: end - start])
        if sizes[0] < _COLLINEAR * whole.diagonal()[start:end].min():
            raise DataError(
                f"in {columns.label}, {name} is a linear function of {listed(names[:at])}, "
                "so no regression can tell them apart"
            )
        factor[start:, start:end] = rest @ (axes / np.sqrt(sizes))
