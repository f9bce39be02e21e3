"""Loads the columns that a formula in covariances reads, as a matrix of numbers."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from causalsym.errors import DataError, LimitError
from causalsym.graphs.separation import separated
from causalsym.language.premises import Premises, Question
from causalsym.tables.counting.frame import Frame
from causalsym.tables.levels import (
    Floats,
    Levels,
    quoted_level,
    why_not_numbers,
)
from causalsym.tables.margins import Margins, Table
from causalsym.tables.needs import Need

MAX_COLUMNS = 1_000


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
                f"the formula needs {sum(widths):,} columns, past the limit of {MAX_COLUMNS:,}; "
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

    def places_of(self, names: Iterable[str]) -> list[int]:
        return [place for name in names for place in self.places[name]]

    def residuals(self, name: str, given: Iterable[str]) -> Floats:
        """Return the residuals of the column `name` from its weighted regression on `given`."""
        design = self.matrix[:, self.places_of(given)]
        own, root = self.matrix[:, self.places[name][0]], np.sqrt(self.cells.weights)
        slopes = np.linalg.lstsq(design * root[:, None], own * root, rcond=None)[0]
        return np.asarray(own - design @ slopes)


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
