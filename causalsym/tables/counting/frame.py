"""A user's data frame as a sample: counts its rows by cell, and leaves out those with gaps.

Each row must be one sampled unit, or one cell of a contingency table with its weight. A "gap" is a
missing value.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from copy import copy
from typing import Any

import narwhals as nw

from causalsym.errors import DataError, LimitError
from causalsym.language.terms import Level
from causalsym.tables.counting.cells import Cells, factorise
from causalsym.tables.counting.grouping import in_engine
from causalsym.tables.counting.layout import refuse_other_layouts
from causalsym.tables.counting.wrapper import Wrapper
from causalsym.tables.levels import MANY_LEVELS, are_one_level, level_of

_FIRST_ROWS = 100


class Frame(Wrapper):
    """A user's frame as a sample. Its layout is checked when its rows are first read."""

    def __init__(
        self,
        native: Any,
        weight: str | None,
        label: str,
        variables: Collection[str] = (),
        weight_type: str | None = None,
        declared: Collection[str] = (),
    ) -> None:
        super().__init__(native, weight, label, variables, weight_type, declared)
        self.dropped = 0
        """How many incomplete rows were left out of every term."""
        self.as_given: Frame | None = None
        """The frame before `drop_missing` was first applied to a variable; None until then."""
        self.incomplete: Mapping[str, int] = {}
        """Columns whose gaps are left out only of the terms that read them, and how many rows."""
        self.is_checked = False
        """Whether the rows have been checked to be units or cells, with no totals among them."""
        self.fixed: set[str] = set()
        """The variables that the frame's table holds at a single level."""
        self.indicated: dict[str, str] = {}
        """For each missingness indicator that was added, the column whose gaps it marks."""

    def add_column(self, name: str, values: nw.Expr) -> None:
        """Add a column, replacing any of that name. The user's own frame is not changed."""
        if not self.is_checked:  # Counting checks the layout, which a new column would obscure.
            self.count([v for v in self.variables if self.has(v)][:1])
        own = nw.generate_temporary_column_name(8, self.names)
        with in_engine(self.label):
            self.lazy = self.lazy.with_columns(values.alias(own))
        self._exact[name] = len(self.names)
        self.names = [*self.names, f"{name} (added)"]

    def drop_missing(self, names: Sequence[str]) -> None:
        """Keep only the rows that are complete in these columns and in the weight."""
        self.refuse_blank_counts()
        if names and self.as_given is None:
            self.as_given = copy(self)
        with in_engine(self.label):
            complete = [self.has_value(name) for name in filter(None, [*names, self.weight])]
            before = self.lazy.select(nw.len()).collect().item()
            for test in complete:
                self.lazy = self.lazy.filter(test)
            self.dropped += int(before - self.lazy.select(nw.len()).collect().item())

    def unweighted(self) -> "Frame":
        """Return the same rows with the weight as an ordinary column, and each row as one unit."""
        plain = Frame(self.lazy, None, self.label, self.variables)
        plain.names, plain._exact, plain.is_checked = self.names, self._exact, True
        return plain

    def complete_in(self, names: Sequence[str]) -> "Frame":
        """Return a copy without the rows that lack a value in `names` or in the weight."""
        part = copy(self)
        part.drop_missing(names)
        return part

    def constant(self, names: Sequence[str]) -> dict[str, Level]:
        """Return {column: level} for the columns in `names` that hold a single level.

        Missing values and rows with no weight are ignored.
        """
        places = {name: self.column_index(name) for name in names if name != self.weight}
        with in_engine(self.label):
            top = self.lazy.head(_FIRST_ROWS).collect()
            if self.weight is not None:
                top = top.filter(nw.nth(self.column_index(self.weight)).cast(nw.Float64) > 0)
            seen = {v: set(map(level_of, top[:, at].drop_nulls())) for v, at in places.items()}
        found = {}
        for name in [v for v in seen if are_one_level(x for x in seen[v] if x is not None)]:
            with suppress(DataError, LimitError):  # A column that no term reads may hold anything.
                cells = self.count([name])
                codes = sorted(set(cells.codes[name].tolist()) - {-1})
                levels = [cells.levels[name][code] for code in codes]
                # Declared levels may differ in letter case alone.
                if len(levels) == 1 or (
                    levels and name not in self.declared and are_one_level(levels)
                ):
                    found[name] = levels[0]
        return found

    def count(self, keys: Sequence[str], outcome: str | None = None) -> Cells:
        """Group the rows into cells by the columns `keys`. The first call also checks the layout.

        `outcome` is a numeric column, not among `keys`, to summarise within each cell.
        """
        if self.weight is not None and self.weight in (*keys, outcome):
            raise DataError(f"{self.weight} cannot be both the weight and a variable")
        cells = self.count_unchecked(keys, outcome)
        if not self.is_checked:
            with in_engine(self.label):
                refuse_other_layouts(self, [*keys, *filter(None, [outcome])], int(cells.rows.sum()))
            self.is_checked = True
        return cells

    def columns(self, names: Sequence[str]) -> "tuple[int, dict[str, nw.Series[Any]]]":
        """Return the number of rows, and the columns `names` and the weight, loaded in order."""
        if self.weight is not None and self.weight in names:
            raise DataError(f"{self.weight} cannot be both the weight and a variable")
        with in_engine(self.label):
            if not (height := self.lazy.select(nw.len()).collect().item()):
                raise DataError(f"there are no rows in {self.label}")
            if self.weight_column is not None and not self.weight_column.total:
                raise DataError(f"every weight in {self.label} is 0")
            if not self.is_checked:
                refuse_other_layouts(self, names, height)
            chosen = {f"c{i}": v for i, v in enumerate([*names, *filter(None, [self.weight])])}
            found = self._select(chosen).collect().iter_columns() if chosen else ()
            return height, dict(zip(chosen.values(), found, strict=True))

    def few_levels(self, name: str) -> Sequence[Level] | None:
        """The levels in a column, or None if there are many."""
        with in_engine(self.label):
            if (held := self._numbers_at_hand(name)) is not None:
                distinct = (part.unique() for part in (held.head(_FIRST_ROWS), held))
            else:
                column = self._select({"column": name})
                parts = column.head(_FIRST_ROWS), column
                distinct = (part.unique().collect()["column"] for part in parts)
            for values in distinct:
                levels = factorise(name, values.head(_FIRST_ROWS))[0]
                if len(levels) > MANY_LEVELS:
                    return None
        return levels
