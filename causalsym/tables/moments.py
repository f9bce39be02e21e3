"""Computes the means and covariances of columns under any row weights, for linear models."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache

import numpy as np

from causalsym.errors import DataError, LimitError
from causalsym.graphs.separation import separated
from causalsym.language.premises import Premises, Question
from causalsym.render.prose import listed
from causalsym.tables.counting.frame import Frame
from causalsym.tables.levels import (
    Floats,
    Levels,
    quoted_level,
    why_not_numbers,
)
from causalsym.tables.margins import Margins, Table
from causalsym.tables.needs import Need

MAX_COLUMNS = 300
_COLLINEAR = 1e-10


class ScaledColumns:
    """The columns `names` that a formula in covariances reads, as a centred and scaled matrix.

    A column in `covariates` may hold categories, and then gets an indicator for each but the first.
    A column in `causes` has one slope, so it may hold at most two. Missingness may depend on the
    columns in `given` and no others. `places` maps each name to its columns of `matrix`.
    """

    def __init__(
        self,
        table: Table,
        names: Sequence[str],
        covariates: Collection[str],
        causes: Collection[str],
        given: Collection[str],
        question: Question,
        drop_missing: bool,
        clusters: Sequence[Need] = (),
    ) -> None:
        need = Need(table.frame, tuple(given), tuple([v for v in names if v not in given]))
        # Without the query, errors do not advise a missingness graph, which linear=True lacks.
        stated = Premises(question.graph, question.levels)
        used = table.frame.complete_in(names) if drop_missing else table.frame
        _refuse_selected(used, names, question)
        self.margins = Margins([need, *clusters], stated, jointly=True, drop_missing=drop_missing)
        self.cells, self.label = self.margins.cells[need], table.frame.label
        levels = self.margins.levels
        labels = {name for each in clusters for name in each.columns}
        self.categories = [
            v for v in names if v in covariates and (v in labels or _has_categories(levels[v]))
        ]
        for name in causes:
            if (
                name not in self.categories
                and len(levels[name]) > 2
                and _has_categories(levels[name])
            ):
                raise DataError(
                    f"a linear model gives {name} one slope, but in {self.label} it holds "
                    f"{len(levels[name])} categories: leave out linear=True or, if they are "
                    "quantities, store them as numbers"
                )
        widths = [len(levels[name]) - 1 if name in self.categories else 1 for name in names]
        if sum(widths) > MAX_COLUMNS:
            raise LimitError(
                f"the formula needs {sum(widths):,} columns, past the limit of {MAX_COLUMNS}; "
                f"{names[int(np.argmax(widths))]} takes {max(widths):,}"
            )
        # A covariance matrix that is passed as data has one row for each variable.
        variables = max(sum(widths), sum(map(table.frame.has, question.graph.observed)))
        if table.frame.weight is None and (rows := int(self.cells.rows.sum())) <= variables:
            raise DataError(
                f"{self.label} has {rows} rows for {variables} columns, too few for their "
                "covariances: it needs one row for each unit"
            )
        starts = np.cumsum([0, *widths])
        self.places = {name: range(*starts[at : at + 2]) for at, name in enumerate(names)}
        matrix = np.column_stack([self._coded(levels[name]) for name in names])
        self.centres = np.average(matrix, axis=0, weights=self.cells.weights)
        self.scales = np.ptp(matrix, axis=0)
        self.matrix = (matrix - self.centres) / self.scales

    def _coded(self, levels: Levels) -> Floats:
        """Return a variable's columns of the matrix: its numbers, or its categories' indicators."""
        codes = self.cells.codes[levels.variable]
        if levels.variable in self.categories:
            return np.asarray(codes[:, None] == np.arange(1, len(levels)), dtype=float)
        try:
            return levels.numbers[codes]
        except DataError:
            raise DataError(
                f"a linear model needs {levels.variable} as a number, but it "
                f"{why_not_numbers(levels.all)}; code it as numbers"
            ) from None

    def residuals(self, name: str, given: Iterable[str]) -> Floats:
        """Return the residuals of the column `name` from its weighted regression on `given`."""
        design = self.matrix[:, [at for other in given for at in self.places[other]]]
        own, root = self.matrix[:, self.places[name][0]], np.sqrt(self.cells.weights)
        slopes = np.linalg.lstsq(design * root[:, None], own * root, rcond=None)[0]
        return np.asarray(own - design @ slopes)

    def refuse_collinear(self, names: Sequence[str]) -> None:
        """Refuse any of `names` that is a linear function of those before it."""
        moments = Moments(self, self.cells.weights[:, None])
        for place, name in enumerate(names):
            own = self.places[name]
            whole, rest = (
                moments.given(given)[0][np.ix_(own, own)] for given in ((), tuple(names[:place]))
            )
            if np.linalg.eigvalsh(rest)[0] < _COLLINEAR * whole.diagonal().min():
                raise DataError(
                    f"in {self.label}, {name} is a linear function of {listed(names[:place])}, "
                    "so no regression can tell them apart"
                )


def _has_categories(levels: Levels) -> bool:
    """Whether a column holds categories, and not oddly spelled numbers read as words."""
    return levels.is_categorical and not levels.are_misread_numbers


def _refuse_selected(frame: Frame, names: Sequence[str], question: Question) -> None:
    """Raise `DataError` if a constant column shows a selection that may affect `names`."""
    present = [name for name in question.graph.observed if frame.has(name)]
    for name, level in frame.constant(present).items():
        if name in names or not separated(question.graph, names, [name]):
            if frame.as_given and not frame.as_given.constant([name]):
                raise DataError(
                    f"{name} is {quoted_level(level)} in every complete row of {frame.label}, and "
                    "covariances need complete rows: fill in the values, or leave out linear=True"
                )
            raise DataError(
                f"{name} is {quoted_level(level)} in every row of {frame.label}, so the rows may "
                "have been selected on it, which changes covariances. If only such units are of "
                f"interest, draw the graph for them, without {name}"
            )


class Moments:
    """The means and covariances of `columns` under each column of `weights`.

    The first axis of every result runs over the columns of `weights`, that is, over resamples.
    """

    def __init__(self, columns: ScaledColumns, weights: Floats) -> None:
        self._columns, matrix = columns, columns.matrix
        shares = (weights / weights.sum(axis=0)).T
        self._means = shares @ matrix
        squares = np.stack([(matrix.T * share) @ matrix for share in shares])
        self._whole = squares - self._means[:, :, None] * self._means[:, None, :]
        self.given = cache(self._partial_covariances)

    def _partial_covariances(self, names: tuple[str, ...]) -> Floats:
        """Return the covariances of the scaled columns' residuals, after regression on `names`."""
        places = [place for name in names for place in self._columns.places[name]]
        rows = self._whole[:, places]
        explained = rows.swapaxes(1, 2) @ np.linalg.solve(rows[:, :, places], rows) if places else 0
        return np.asarray(self._whole - explained)

    def mean(self, name: str) -> Floats:
        [at], columns = self._columns.places[name], self._columns
        return np.asarray(columns.centres[at] + columns.scales[at] * self._means[:, at])

    def covariance(self, left: str, right: str, given: tuple[str, ...]) -> Floats:
        """Return the covariance of `left` and `right` given `given`, in the data's units."""
        [a], [b], scales = (
            *map(self._columns.places.__getitem__, (left, right)),
            self._columns.scales,
        )
        return np.asarray(self.given(given)[:, a, b] * scales[a] * scales[b])
