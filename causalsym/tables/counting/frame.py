"""Wraps a user's data frame: finds its columns, checks its weights and layout, and counts it.

Each row must be one sampled unit, or one cell of a contingency table with its weight. Totals and
summaries of groups are refused. A "gap" is a missing value.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property
from math import isfinite
from typing import Any

import narwhals as nw

from causalsym.errors import DataError, LimitError, suggestion
from causalsym.language.terms import Level
from causalsym.render.prose import listed
from causalsym.tables.counting import totals
from causalsym.tables.counting.cells import Cells, factorise
from causalsym.tables.counting.grouping import count_cells, in_engine
from causalsym.tables.counting.weights import (
    COUNTS,
    MIN_GROUP_SIZE,
    SURVEY,
    UNCLEAR,
    WEIGHT_TYPES,
    Columns,
    WeightColumn,
    discrete_columns,
    forgotten_weight,
    is_group_summary,
    is_panel,
    is_tabulated,
    lacks_many_cells,
    look_like_means,
    normalising_columns,
)
from causalsym.tables.levels import MANY_LEVELS, are_one_level, level_of, why_not_numbers

DEFAULT_LABEL = "the data"
"""How messages name a frame that was not given under a distribution."""
_MOST_CELLS = 2000
"""How many rows are examined to tell a contingency table from a list of units."""
_MOST_COLUMNS = 50
"""A frame with more columns than this, and no weight, is taken for a list of units."""
_FIRST_ROWS = 100
_LONG_TABLE = 100_000


class Frame:
    """A user's pandas, polars, pyarrow or lazy frame, with its weight column, read on demand."""

    def __init__(
        self,
        native: Any,
        weight: str | None,
        label: str,
        variables: Collection[str] = (),
        weight_type: str | None = None,
        declared: Collection[str] = (),
    ) -> None:
        """Wrap the frame `native`, which messages call `label`.

        `variables` are the graph's: a column with exactly such a name matches no other variable.
        `declared` are the variables whose levels the user has listed.
        """
        with in_engine(label):
            frame = nw.from_native(native, pass_through=True)
            if not isinstance(frame, (nw.DataFrame, nw.LazyFrame)):
                raise DataError(
                    f"{label} must be a data frame (pandas, polars, pyarrow or DuckDB), "
                    f"not {type(native).__name__}"
                )
            self._frame: nw.LazyFrame[Any] = frame.lazy()
            self._names = [str(name) for name in frame.collect_schema()]
            self._eager = frame if isinstance(frame, nw.DataFrame) else None
        if not isinstance(weight, str | None):
            raise DataError(f"weight must be the name of a column, not {type(weight).__name__}")
        if weight_type is not None and (weight is None or weight_type not in WEIGHT_TYPES):
            raise DataError(
                f'weight_type goes with a weight, and is "counts", "survey" or "probabilities"; '
                f"{label} has weight={weight!r} and weight_type={weight_type!r:.60}"
            )
        self.weight, self._stated_type = weight, weight_type
        self.label = label
        self.dropped = 0
        """How many incomplete rows were left out of every term."""
        self.as_given: Frame | None = None
        """The frame before `drop_missing` was first applied to a variable; None until then."""
        self.incomplete: Mapping[str, int] = {}
        """Columns whose gaps are left out only of the terms that read them, and how many rows."""
        self._exact = {name: place for place, name in enumerate(self._names)}
        self._loose: dict[str, list[int]] = {}
        for place, name in enumerate(self._names):
            if name not in variables:
                self._loose.setdefault(name.strip().casefold(), []).append(place)
        self._variables, self._declared = variables, declared
        self.is_checked = False
        """Whether the rows have been checked to be units or cells, with no totals among them."""
        self.fixed: set[str] = set()
        """The variables that the frame's table holds at a single level."""
        self.indicated: dict[str, str] = {}
        """For each missingness indicator that was added, the column whose gaps it marks."""

    def has(self, name: str) -> bool:
        """Whether a column has this name, or just one does apart from case and outer spaces."""
        return name in self._exact or len(self._loose.get(name.casefold(), ())) == 1

    def _column_index(self, name: str) -> int:
        """Return the index of the column `name`, or raise a `DataError` with a hint."""
        self._refuse_case_twins(name)
        if not self.has(name):
            hint = suggestion(name, self._names) or f"; the columns are {listed(self._names)}"
            index = None if self._eager is None else nw.maybe_get_index(self._eager)
            if name in getattr(index, "names", ()):
                hint = f"; {name} is in its index: pass frame.reset_index()"
            elif self._variables and not any(map(self.has, self._variables)):
                hint += ". No column is named like a variable of the graph: check the header"
            elif name in self._variables and not hint.endswith("?"):
                in_graph = f"mark it in the graph: {name} [latent]"
                remedy = (
                    in_graph if self.label == DEFAULT_LABEL else "leave it out of the table's name"
                )
                hint += f". If {name} was not measured, {remedy}"
            raise DataError(f"there is no column {name} in {self.label}{hint}")
        return self._exact[name] if name in self._exact else self._loose[name.casefold()][0]

    def _refuse_case_twins(self, name: str) -> None:
        """Refuse columns such as x and X in DuckDB, which reads x for both or renames X to X_1."""
        if self._frame.implementation.is_duckdb():
            twins = [column for column in self._names if column.lower() == name.lower()]
            if twins and name not in twins and f"{name}_1" in self._exact:
                twins.append(f"{name}_1")
            if len(twins) > 1:
                raise DataError(
                    f"{self.label} has the columns {listed(twins)}, and DuckDB does not tell "
                    f"letter cases apart: select the one that is {name}, under that name"
                )

    def _select(self, names: Mapping[str, str]) -> "nw.LazyFrame[Any]":
        """Select and rename columns, where `names` maps each new name to the old one.

        Columns are picked by position, so no name is read as a pattern.
        """
        taken: dict[int, str] = {}
        for name in names.values():
            if (other := taken.setdefault(self._column_index(name), name)) != name:
                raise DataError(f"{self.label} has one column for both {other} and {name}")
        return self._frame.select(
            **{new: nw.nth(self._column_index(old)) for new, old in names.items()}
        )

    def _dtype(self, name: str) -> "nw.dtypes.DType":
        with in_engine(self.label):
            return self._select({"column": name}).collect_schema()["column"]

    def is_numeric(self, name: str) -> bool:
        kind = self._dtype(name)
        return kind.is_numeric() or kind == nw.Boolean

    def column(self, name: str) -> nw.Expr:
        return nw.nth(self._column_index(name))

    def has_value(self, name: str) -> nw.Expr:
        """Return an expression that is true where the column is not null, NaN or blank."""
        kind, column = self._dtype(name), self.column(name)
        if kind.is_float():
            return ~column.is_null() & ~column.fill_null(0.0).is_nan()
        if kind in (nw.String, nw.Categorical, nw.Enum, nw.Object):
            text = column.cast(nw.String).fill_null("")
            return ~column.is_null() & (text.str.strip_chars() != "")
        return ~column.is_null()

    def rows_where(self, test: nw.Expr) -> int:
        """Return the number of rows in which `test` is true."""
        with in_engine(self.label):
            return int(self._frame.filter(test).select(nw.len()).collect().item())

    def add_column(self, name: str, values: nw.Expr) -> None:
        """Add a column, replacing any of that name. The user's own frame is not changed."""
        if not self.is_checked:  # Counting checks the layout, which a new column would obscure.
            self.count([v for v in self._variables if self.has(v)][:1])
        own = nw.generate_temporary_column_name(8, self._names)
        with in_engine(self.label):
            self._frame = self._frame.with_columns(values.alias(own))
        self._exact[name] = len(self._names)
        self._names = [*self._names, f"{name} (added)"]

    def drop_missing(self, names: Sequence[str]) -> None:
        """Keep only the rows that are complete in these columns and in the weight."""
        if names and self.as_given is None:
            self.as_given = copy(self)
        with in_engine(self.label):
            complete = [self.has_value(name) for name in filter(None, [*names, self.weight])]
            before = self._frame.select(nw.len()).collect().item()
            for test in complete:
                self._frame = self._frame.filter(test)
            self.dropped += int(before - self._frame.select(nw.len()).collect().item())

    def unweighted(self) -> "Frame":
        """Return the same rows with the weight as an ordinary column, and each row as one unit."""
        plain = Frame(self._frame, None, self.label, self._variables)
        plain._names, plain._exact, plain.is_checked = self._names, self._exact, True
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
        places = {name: self._column_index(name) for name in names if name != self.weight}
        with in_engine(self.label):
            top = self._frame.head(_FIRST_ROWS).collect()
            if self.weight is not None:
                top = top.filter(nw.nth(self._column_index(self.weight)).cast(nw.Float64) > 0)
            seen = {v: set(map(level_of, top[:, at].drop_nulls())) for v, at in places.items()}
        found = {}
        for name in [v for v in seen if are_one_level(x for x in seen[v] if x is not None)]:
            with suppress(DataError, LimitError):  # A column that no term reads may hold anything.
                cells = self.count([name])
                codes = sorted(set(cells.codes[name].tolist()) - {-1})
                levels = [cells.levels[name][code] for code in codes]
                # Declared levels may differ in letter case alone.
                if len(levels) == 1 or (
                    levels and name not in self._declared and are_one_level(levels)
                ):
                    found[name] = levels[0]
        return found

    @cached_property
    def weight_column(self) -> WeightColumn | None:
        """A summary of the weights; None if there are none. Invalid weights raise `DataError`."""
        if self.weight is None:
            return None
        with in_engine(self.label):
            frame, w = self._select({"w": self.weight}), nw.col("w")
            self._refuse_text_weights(self.weight, frame)
            frame = frame.select(w.cast(nw.Float64))
            known = frame.filter(~w.is_null()).filter(~w.is_nan())
            rows = frame.select(nw.len()).collect().item()
            parts = {"low": w.min(), "high": w.max(), "part": (w - w.floor()).max()}
            found = known.select(rows=nw.len(), total=w.sum(), **parts).collect()
        present, total, low, high, part = found.rows()[0]
        if not rows:
            raise DataError(f"there are no rows in {self.label}")
        if absent := int(rows - present):
            raise DataError(
                f"the column {self.weight} of {self.label} is missing in {absent:,} "
                f"row{'s' * (absent > 1)}; fill in the weights, with 0 for rows outside the "
                "sample, or pass drop_missing=True (--drop-missing) if they are lost by chance"
            )
        if low < 0:
            raise DataError(f"the weight {self.weight} of {self.label} is negative: {low:g}")
        if not isfinite(total):
            raise DataError(f"the column {self.weight} of {self.label} holds an infinity")
        return WeightColumn(self.weight, int(rows), float(total), float(high), not part)

    @cached_property
    def weight_type(self) -> str:
        """One of `WEIGHT_TYPES`, or `UNCLEAR`. With no weight, each row counts once."""
        column = self.weight_column
        if column is None:
            return COUNTS
        if self._stated_type == COUNTS and not column.is_whole:
            raise DataError(
                f"the weight {self.weight} of {self.label} has fractions, so it is not counts"
            )
        return self._stated_type or column.likely_type(lambda: self._is_tabulated)

    @property
    def holds_shares(self) -> bool:
        """Whether the frame has weights and none is above 1."""
        return self.weight_column is not None and self.weight_column.largest <= 1

    def refuse_unclear_weights(self) -> None:
        """Raise `DataError` if the weights could be either counts or survey weights."""
        if self.weight_column is not None and self.weight_type == UNCLEAR:
            raise DataError(self.weight_column.unclear_type_message(self.label))

    def refuse_summaries(self, outcomes: Sequence[str]) -> None:
        """Refuse a table whose `outcomes` are group means or event totals, not units' values.

        Such a table does not show how units vary, so it cannot give an interval.
        """
        column = self.weight_column
        if (
            column is None
            or self.weight_type != COUNTS
            or column.total < MIN_GROUP_SIZE * column.rows
        ):
            return
        own = {v: self._names[self._column_index(v)] for v in self._variables if self.has(v)}
        rows, variables = self._first_rows, own.values()
        for name in [v for v in outcomes if v in own and v not in self._declared]:
            if (
                is_group_summary(rows, variables, own[name])
                # A true table of costs also has distinct values, but most have a count of 1.
                or (look_like_means(rows[own[name]]) and self._share_of_large_weights(column) > 0.5)
                # Where chance leaves many cells of a table empty, it leaves others nearly so.
                or (
                    lacks_many_cells(rows, variables, own[name])
                    and self._share_of_large_weights(column) > 0.9
                    # The first rows may be just the largest cells.
                    and lacks_many_cells(self._head(_LONG_TABLE), variables, own[name])
                )
            ):
                raise DataError(
                    f"{self.label} has one value of {name} for each group of {self.weight} units. "
                    "If it is a number or share of events, give each group two rows, with "
                    f"{name}=1 and {name}=0, and their counts. If it is a mean, an interval needs "
                    "the units' own rows: pass those or, for the value alone, resamples=0 "
                    "(--resamples 0) and no learner. If the groups themselves were sampled, pass "
                    'weight_type="survey". If each unit has its row\'s very value, declare the '
                    f"levels of {name}"
                )
            if self._stated_type is None and is_panel(rows, variables, own[name], column.name):
                raise DataError(column.unclear_type_message(self.label))

    def _share_of_large_weights(self, weights: WeightColumn) -> float:
        """Return the share of the rows whose weight is at least `MIN_GROUP_SIZE`."""
        large = self.rows_where(self.column(weights.name).cast(nw.Float64) >= MIN_GROUP_SIZE)
        return large / weights.rows

    @cached_property
    def _is_tabulated(self) -> bool:
        return is_tabulated(self._first_rows, self._variables, str(self.weight))

    def normalised_within(self) -> list[str]:
        """Return the columns within whose groups the weights add up to 1 or to 100, if any do."""
        column = self.weight_column
        if column is None or column.is_whole or column.rows > _MOST_CELLS:
            return []
        with in_engine(self.label):
            weights = self._select({"w": column.name}).collect()["w"].cast(nw.Float64).to_list()
        return normalising_columns(self._first_rows, weights)

    @cached_property
    def _first_rows(self) -> Columns:
        return self._head(_MOST_CELLS)

    def _head(self, rows: int) -> Columns:
        """Return the first `rows` rows of every column but the weight, as numbers or strings."""
        with in_engine(self.label):
            top = self._frame.head(rows).collect()
            skipped = None if self.weight is None else self._column_index(self.weight)
            return {
                name: [
                    v if type(v) in (int, float) and v == v else str(v)
                    for v in top[:, place].to_list()
                ]
                for place, name in enumerate(self._names)
                if place != skipped
            }

    def _refuse_other_layouts(self, read: Sequence[str], rows: int) -> None:
        """Refuse rows that are totals, and a contingency table whose weight was not named.

        `read` are the columns about to be read, and `rows` is the frame's length.
        """
        names = [*read, *filter(self.has, self._variables), *filter(None, [self.weight])]
        places = sorted(set(map(self._column_index, names)))
        used = [self._names[place] for place in places]
        top = self._frame.head(_MOST_CELLS).collect()
        whole = top if len(top) < _MOST_CELLS else self._eager
        may_be_table = self.weight is not None and self.weight_type != SURVEY
        is_table = may_be_table and (whole is top or self._is_tabulated)
        if whole is None and (is_table or totals.may_hold_total(self._frame, rows, places)):
            whole = self._frame.collect()
        if whole is not None:
            if is_table or totals.has_outsize_end(whole, places):
                totals.refuse_totals(self._frame.collect(), self.label)
            totals.refuse_statistics(whole, places, self.label)
        totals.refuse_subtotals(top if whole is None else whole, places, self.label)
        if may_be_table:
            # A margin in a column that no term reads still doubles the size of the sample.
            is_narrow = len(self._names) <= _MOST_COLUMNS
            among = self._names if is_narrow and (is_table or self._stated_type == COUNTS) else used
            keys = [name for name in discrete_columns(self._first_rows, among) if name in among]
            if len(keys) > 1:
                declared = [
                    self._names[self._column_index(v)] for v in self._declared if self.has(v)
                ]
                cells = None
                with suppress(DataError, LimitError):  # Such a column may hold anything.
                    cells = self._count_unchecked(keys, None)
                if cells is not None:
                    totals.refuse_margins(cells, self.label, declared)
        elif (
            self.weight is None
            and len(used) < len(self._names) <= _MOST_COLUMNS
            and (counts := forgotten_weight(self._first_rows, used))
        ):
            raise DataError(
                f"{self.label} has a column {counts} and about one row for each combination of "
                f'levels: pass weight="{counts}" (--weight {counts}), or keep only the '
                "variables' columns if each row is one unit"
            )

    def count(self, keys: Sequence[str], outcome: str | None = None) -> Cells:
        """Group the rows into cells by the columns `keys`. The first call also checks the layout.

        `outcome` is a numeric column, not among `keys`, to summarise within each cell.
        """
        if self.weight is not None and self.weight in (*keys, outcome):
            raise DataError(f"{self.weight} cannot be both the weight and a variable")
        cells = self._count_unchecked(keys, outcome)
        if not self.is_checked:
            with in_engine(self.label):
                self._refuse_other_layouts([*keys, *filter(None, [outcome])], int(cells.rows.sum()))
            self.is_checked = True
        return cells

    def _count_unchecked(self, keys: Sequence[str], outcome: str | None) -> Cells:
        """Count the cells as `count` does, without checking the layout."""
        names = {f"key{i}": name for i, name in enumerate(keys)}
        names |= {role: name for role, name in (("w", self.weight), ("y", outcome)) if name}
        with in_engine(self.label):
            frame = self._select(names)
        return count_cells(frame, keys, outcome, self.weight_type, self.label)

    def columns(self, names: Sequence[str]) -> "tuple[int, dict[str, nw.Series[Any]]]":
        """Return the number of rows, and the columns `names` and the weight, loaded in order."""
        if self.weight is not None and self.weight in names:
            raise DataError(f"{self.weight} cannot be both the weight and a variable")
        with in_engine(self.label):
            if not (height := self._frame.select(nw.len()).collect().item()):
                raise DataError(f"there are no rows in {self.label}")
            if self.weight_column is not None and not self.weight_column.total:
                raise DataError(f"every weight in {self.label} is 0")
            if not self.is_checked:
                self._refuse_other_layouts(names, height)
            chosen = {f"c{i}": v for i, v in enumerate([*names, *filter(None, [self.weight])])}
            found = self._select(chosen).collect().iter_columns() if chosen else ()
            return height, dict(zip(chosen.values(), found, strict=True))

    def few_levels(self, name: str) -> Sequence[Level] | None:
        """The levels in a column, or None if there are many."""
        with in_engine(self.label):
            column = self._select({"column": name})
            for part in column.head(_FIRST_ROWS), column:
                levels = factorise(name, part.unique().collect()["column"].head(_FIRST_ROWS))[0]
                if len(levels) > MANY_LEVELS:
                    return None
        return levels

    def _refuse_text_weights(self, weight: str, frame: "nw.LazyFrame[Any]") -> None:
        """Raise `DataError` if the weights, in the column w of `frame`, include text."""
        if not self.is_numeric(weight):
            levels, _ = factorise(weight, frame.select("w").unique().collect()["w"])
            if any(isinstance(level, str) for level in levels):
                raise DataError(f"the weight {weight} of {self.label} {why_not_numbers(levels)}")
