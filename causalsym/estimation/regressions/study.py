"""Gives an estimand's regressions their columns, their usable rows and their targets.

Counting gives every value of a column a level. That is too slow for "measurements", the numeric
columns with many values, so those stay numbers. Only the other columns go through `Margins`, which
also decides what may be done about missing values ("gaps"). A "cell" is a distinct row.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from causalsym.errors import DataError, LimitError
from causalsym.estimation.regressions.nesting import KnownFactor, Reading, Regression
from causalsym.estimation.regressions.rows import Rows, distinct_rows
from causalsym.language.expressions import free_symbols
from causalsym.language.premises import Premises
from causalsym.language.terms import Level, as_level
from causalsym.tables.counting.cells import Cells
from causalsym.tables.counting.frame import Frame
from causalsym.tables.counting.weights import PROBABILITIES
from causalsym.tables.levels import (
    MANY_LEVELS,
    Floats,
    Levels,
    Mask,
    as_float,
    quoted_level,
    why_not_numbers,
)
from causalsym.tables.margins import Margins, Table
from causalsym.tables.needs import Fixed, Need
from causalsym.tables.origins import moved
from causalsym.tables.plan import Plan
from causalsym.tables.steps import Axis

MAX_DESIGN = 200_000_000
"""The most rows times columns in a design matrix, once categories are coded."""
MAX_COLUMNS = 2_000
"""The most columns in a design matrix. The time of a fit grows as their cube."""


def few_levels(name: str, tables: Sequence[Table], premises: Premises) -> Levels | None:
    """The levels of a column, or None if it has many."""
    if name in premises.levels:
        return Levels(name, [], premises.levels[name])
    frames = dict.fromkeys(table.frame for table in tables if table.has(name))
    found = [frame.few_levels(name) for frame in frames]
    seen = [level for levels in found for level in levels or ()]
    return (
        Levels(name, [seen], None)
        if None not in found and 0 < len(set(seen)) <= MANY_LEVELS
        else None
    )


class Study(Margins):
    """The data for an estimand's regressions: each frame's distinct rows, and access to columns.

    The order of the rows does not depend on the order in which they were given.
    """

    def __init__(
        self,
        readings: Sequence[Reading],
        clusters: Sequence[Need],
        premises: Premises,
        measured: Collection[str],
        drop_missing: bool,
    ) -> None:
        """Load the columns that `readings` and `clusters` need. `measured` ones stay numbers."""
        self.measured = measured
        self.features = sorted({v for reading in readings for v in reading.regression.features})
        self.treated = {name for reading in readings for name, _ in reading.at}
        """The features that some reading sets."""
        needs = [*[reading.need for reading in readings], *clusters]
        self.labels = {name for need in clusters for name in need.columns}
        """The name of the column of clusters, in a set that is empty if there is none."""
        self.measurements: dict[Frame, dict[str, Floats]] = {}
        self.origins: Mapping[str, float] = {}
        """The constant subtracted from a column in a target. As a feature it is unchanged."""
        self.subgroup: Collection[str] = ()
        """The columns that pick the one subgroup that a model without interactions is about."""
        self.modifiers: Set[str] = set()
        """The columns that pick the subgroup by a comparison or a continuous value.

        The model cannot be fitted to that subgroup alone, so they interact with the treatments.
        """
        self.grades: Set[str] = set()
        """Columns of a few numbers, such as arms 0, 1 and 2, that are coded as categories."""
        super().__init__(
            map(self._without_measured_conditions, needs),
            premises,
            jointly=True,
            drop_missing=drop_missing,
        )
        self.cells_in = {need.frame: cells for need, cells in self.cells.items()}
        self._usable_cells = cache(self._find_usable_cells)
        """Returns the mask of the cells that a reading's regression may use, or None for all."""
        # Beside a regression of Y 1[Y > 0], that of 1[Y > 0] has the same form, so that the error
        # of their ratio does not grow with the size of Y.
        self._has_only_chances = all(
            self._is_binary(reading.regression.outcome)
            and all(i.is_indicator for i in reading.regression.inputs if isinstance(i, KnownFactor))
            for reading in readings
        )

    def _find_usable_cells(self, reading: Reading) -> Mask | None:
        """Return the mask of the cells that a reading's regression may use, or None for all.

        Left out are cells with unusable gaps, cells outside the reading's subgroup, and cells that
        differ from the reading in a marker of selection or missingness.
        """
        kept = self.usable(self._without_measured_conditions(reading.need))
        marked = tuple([pair for pair in reading.at if pair[0] in self._premises.markers])
        if marked := marked + self.subgroup_of(reading):
            inside = self.having(self.all_rows(reading.regression.frame), marked)
            return inside if kept is None else kept & inside
        return kept

    def subgroup_of(self, reading: Reading) -> Fixed:
        """Return the (column, level) pairs of the subgroup to which a regression is restricted.

        Fitted to all rows, a model without interactions would give everyone the same effect.
        """
        pairs = [pair for pair in reading.at if pair[0] in self.subgroup]
        return tuple([pair for pair in pairs if not self.is_continuous(pair[0])])

    def _without_measured_conditions(self, need: Need) -> Need:
        """Return `need` without its conditions and events on measurements, which excuse no gap."""
        conditions, events = (
            tuple([pair for pair in fixed if pair[0] not in self.measured])
            for fixed in (need.conditions, need.events)
        )
        return replace(need, conditions=conditions, events=events)

    def _count_group(self, frame: Frame, needs: Sequence[Need]) -> Cells:
        """Merge a frame's equal rows into cells, and store their values in `measurements`."""
        names = sorted({name for need in needs for name in need.columns})
        numeric = [name for name in names if name in self.measured]
        keys = [name for name in names if name not in self.measured]
        cells, self.measurements[frame] = distinct_rows(frame, keys, numeric)
        return cells

    def extremes(self, name: str) -> list[float]:
        """Return values that include the least and greatest of a column, measured or not."""
        columns = [each[name] for each in self.measurements.values() if name in each]
        return [*super().extremes(name), *[end(c) for c in columns for end in (np.min, np.max)]]

    def all_rows(self, frame: Frame) -> Rows:
        """Return all the cells of a frame as `Rows`."""
        weights = self.cells_in[frame].weights
        return Rows(frame, np.arange(len(weights)), weights)

    def units(self, frame: Frame) -> Floats:
        """Return how many units each cell of the frame stands for."""
        cells = self.cells_in[frame]
        # Measurements come one row a unit, whatever their weights add up to.
        if cells.weight_type == PROBABILITIES and self.measurements[frame]:
            return cells.rows
        return np.ceil(cells.nominal_units)

    def is_categorical(self, name: str) -> bool:
        is_label = name in self.labels or name in self.grades  # Its numbers are only names.
        return is_label or (name not in self.measured and self.levels[name].is_categorical)

    def is_continuous(self, name: str) -> bool:
        """Whether the column is numeric, has many values and is not categorical."""
        return name in self.measured or (
            self.levels[name].is_measured and not self.is_categorical(name)
        )

    def column(self, rows: Rows, name: str) -> Any:
        """Return a column's values at `rows`: level codes if categorical, and otherwise numbers."""
        if self.is_categorical(name):
            return self.cells_in[rows.frame].codes[name][rows.cells_of(name)]
        return self.numbers(rows, name)

    def numbers(self, rows: Rows, name: str) -> Floats:
        if name in self.measured:
            return self.measurements[rows.frame][name][rows.cells_of(name)]
        return self.levels[name].numbers[self.cells_in[rows.frame].codes[name][rows.cells_of(name)]]

    def entry(self, name: str, level: Level) -> float:
        """Return the code or number that stands for `level` in the arrays from `column`."""
        if not self.is_continuous(name):
            place = self.levels[name].place(level)
            return place if self.is_categorical(name) else self.levels[name].numbers[place]
        if (number := as_float(level)) is None:
            raise DataError(
                f"{name}={quoted_level(level)} never occurs in the data, which hold numbers"
            )
        return number

    def level(self, name: str, entry: float) -> Level:
        """Return the level that a code or number from `column` stands for; undoes `entry`."""
        return self.levels[name].all[int(entry)] if self.is_categorical(name) else as_level(entry)

    def having(self, rows: Rows, fixed: Fixed) -> Mask:
        """Return the mask of the rows that have all the (column, level) pairs in `fixed`."""
        found = self.complete(rows, dict(fixed))
        for name, level in fixed:
            column, entry = self.column(rows, name), self.entry(name, level)
            # Stata and SPSS keep single precision.
            slack = min(1e-7 * abs(entry), 1e-3) * self.is_continuous(name)
            found &= np.abs(column - entry) <= slack
        return found

    def complete(self, rows: Rows, names: Iterable[str]) -> Mask:
        """Return the mask of the rows with no missing value in the columns `names`."""
        found, missing = np.ones(len(rows), dtype=bool), self.cells_in[rows.frame].missing
        for name in names:
            if name in missing:
                found &= ~missing[name][rows.cells_of(name)]
        return found

    def usable_rows(self, rows: Rows, reading: Reading) -> Mask:
        """Return the mask of the rows to which the reading's regression may be fitted."""
        kept = self._usable_cells(reading)
        return np.ones(len(rows), dtype=bool) if kept is None else kept[rows.origin]

    def at_levels_of(self, rows: Rows, reading: Reading) -> Mask:
        """Return the mask of the usable rows that have the levels which `reading` sets."""
        return self.usable_rows(rows, reading) & self.having(rows, reading.at)

    def factor(self, rows: Rows, fit: Regression) -> Floats:
        """Return at each row the regression's outcome, less its origin, times its known factors."""
        factor = np.ones(len(rows)) if fit.outcome is None else self.numbers(rows, fit.outcome)
        factor -= self.origins.get(fit.outcome or "", 0)
        for each in fit.inputs:
            factor = (
                factor * self._evaluate_known(rows, each)
                if isinstance(each, KnownFactor)
                else factor
            )
        return factor

    def observed_target(self, rows: Rows, fit: Regression) -> Floats:
        """Return the part of a regression's target that needs no fit: `factor` times its events."""
        return self.factor(rows, fit) * self.having(rows, fit.events)

    def in_subgroup(self, rows: Rows, fits: Iterable[Regression], outcomes: Set[str]) -> Mask:
        """Return the mask of the rows that satisfy the events and indicators of `fits`.

        Events and indicators that involve a column in `outcomes` are ignored.
        """
        found = np.ones(len(rows), dtype=bool)
        columns = self.cells_in[rows.frame].codes.keys() - outcomes
        for fit in fits:
            found &= self.having(rows, tuple([pair for pair in fit.events if pair[0] in columns]))
            for each in fit.inputs:
                if (
                    isinstance(each, KnownFactor)
                    and each.is_indicator
                    and set(each.reads) <= columns
                ):
                    found &= self._evaluate_known(rows, each) != 0
        return found

    def is_chance(self, fit: Regression) -> bool:
        """Whether the regression's target is an event, a 0/1 outcome, or a product of chances."""
        return self._is_binary(fit.outcome) and all(
            self.is_chance(i.regression) if isinstance(i, Reading) else self._has_only_chances
            for i in fit.inputs
        )

    def _is_binary(self, outcome: str | None) -> bool:
        """Whether the column `outcome` holds only 0 and 1. True if there is no outcome."""
        return outcome is None or (
            outcome not in self.measured
            and bool(np.isin(self.levels[outcome].numbers, (0, 1)).all())
        )

    def constant(self, factor: KnownFactor) -> float:
        """Return the value of a known factor that depends on no column."""
        return float(self._evaluate_known(None, factor)[0])

    def _evaluate_known(self, rows: Rows | None, factor: KnownFactor) -> Floats:
        """Evaluate a known factor at each of `rows`, or once if `rows` is None."""
        scope: dict[Any, Any] = dict(factor.values)
        if rows is not None:
            cells, symbols = self.cells_in[rows.frame], free_symbols(factor.expression)
            own = [symbol for symbol in symbols if symbol not in scope]
            codes = {s: cells.codes[s.variable][rows.cells_of(s.variable)] for s in own}
            scope |= dict.fromkeys(own, Axis(len(rows), codes))
        with np.errstate(all="ignore"):
            step = Plan([], {}, {}, self)(moved(factor.expression, self.origins), scope)
        if step.undefined.any():
            raise DataError("the formula divides by a value that is 0 in these data")
        return step.value.ravel()

    def width(self, name: str) -> int:
        """Return how many design columns a feature takes. Refuse numbers misread as words."""
        if not self.is_categorical(name):
            return 1
        levels = self.levels[name]
        if levels.are_misread_numbers:
            raise DataError(
                f"{name} looks like a column of numbers, but {why_not_numbers(levels.all)}; "
                "correct it, or declare its levels"
            )
        return max(len(levels) - 1, 1)

    def refuse_large(self, height: int, names: Iterable[str]) -> None:
        """Raise `LimitError` if `height` rows of the features `names` make too large a design."""
        widths = {name: self.width(name) for name in names}
        if sum(widths.values()) > MAX_COLUMNS:
            widest = max(widths, key=widths.__getitem__)
            raise LimitError(
                f"a regression has more than {MAX_COLUMNS:,} columns, the limit, and {widest} "
                f"takes {widths[widest]:,}: if it is a date or an amount, store it as a number; "
                "otherwise merge its levels"
            )
        if height * sum(widths.values()) > MAX_DESIGN:
            widest = max(widths, key=widths.__getitem__)
            raise LimitError(
                f"a regression has more than {MAX_DESIGN:,} rows times columns, the limit; "
                f"{widest} takes {widths[widest]:,} of the columns"
            )

    def coded(self, name: str, column: Any) -> Floats:
        """Return a column as a design matrix: itself, or indicators of all levels but the first."""
        if self.is_categorical(name):
            return np.asarray(column[:, None] == 1 + np.arange(self.width(name)), dtype=float)
        return np.asarray(column[:, None])
