"""Wraps a user's data frame, whatever its library: finds its columns and reads its weights."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from math import isfinite
from typing import Any

import narwhals as nw

from causalsym.errors import DataError, suggestion
from causalsym.render.prose import listed
from causalsym.tables.counting.cells import Cells, factorise
from causalsym.tables.counting.grouping import count_cells, in_engine
from causalsym.tables.counting.weights import (
    COUNTS,
    SURVEY,
    UNCLEAR,
    WEIGHT_TYPES,
    Columns,
    WeightColumn,
    is_tabulated,
    normalising_columns,
)
from causalsym.tables.levels import why_not_numbers

DEFAULT_LABEL = "the data"
"""How messages name a frame that was not given under a distribution."""
MOST_CELLS = 2000
"""How many rows are examined to tell a contingency table from a list of units."""


class Wrapper:
    """A user's pandas, polars, pyarrow or lazy frame, with its weight column, read on demand."""

    def __init__(
        self,
        native: Any,
        weight: str | None,
        label: str,
        variables: Collection[str],
        weight_type: str | None,
        declared: Collection[str],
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
            self.lazy: nw.LazyFrame[Any] = frame.lazy()
            self.names = [str(name) for name in frame.collect_schema()]
            self.eager = frame if isinstance(frame, nw.DataFrame) else None
        self._unchanged = self.lazy
        if not isinstance(weight, str | None):
            raise DataError(f"weight must be the name of a column, not {type(weight).__name__}")
        if weight_type is not None and (weight is None or weight_type not in WEIGHT_TYPES):
            raise DataError(
                f'weight_type goes with a weight, and is "counts", "survey" or "probabilities"; '
                f"{label} has weight={weight!r} and weight_type={weight_type!r:.60}"
            )
        self.weight, self.stated_type = weight, weight_type
        self.label = label
        self._exact = {name: place for place, name in enumerate(self.names)}
        self._loose: dict[str, list[int]] = {}
        for place, name in enumerate(self.names):
            if name not in variables:
                self._loose.setdefault(name.strip().casefold(), []).append(place)
        self.variables, self.declared = variables, declared

    def has(self, name: str) -> bool:
        """Whether a column has this name, or just one does apart from case and outer spaces."""
        return name in self._exact or len(self._loose.get(name.casefold(), ())) == 1

    def column_index(self, name: str) -> int:
        """Return the index of the column `name`, or raise a `DataError` with a hint."""
        self._refuse_case_twins(name)
        if not self.has(name):
            hint = suggestion(name, self.names) or f"; the columns are {listed(self.names)}"
            index = None if self.eager is None else nw.maybe_get_index(self.eager)
            if name in getattr(index, "names", ()):
                hint = f"; {name} is in its index: pass frame.reset_index()"
            elif self.variables and not any(map(self.has, self.variables)):
                hint += ". No column is named like a variable of the graph: check the header"
            elif name in self.variables and not hint.endswith("?"):
                in_graph = f"mark it in the graph: {name} [latent]"
                remedy = (
                    in_graph if self.label == DEFAULT_LABEL else "leave it out of the table's name"
                )
                hint += f". If {name} was not measured, {remedy}"
            raise DataError(f"there is no column {name} in {self.label}{hint}")
        return self._exact[name] if name in self._exact else self._loose[name.casefold()][0]

    def _refuse_case_twins(self, name: str) -> None:
        """Refuse columns such as x and X in DuckDB, which reads x for both or renames X to X_1."""
        if self.lazy.implementation.is_duckdb():
            twins = [column for column in self.names if column.lower() == name.lower()]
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
            if (other := taken.setdefault(self.column_index(name), name)) != name:
                raise DataError(f"{self.label} has one column for both {other} and {name}")
        return self.lazy.select(
            **{new: nw.nth(self.column_index(old)) for new, old in names.items()}
        )

    def _numbers_at_hand(self, name: str) -> "nw.Series[Any] | None":
        """Return a column of plain numbers if it can be had with no query, which is far quicker."""
        if self.eager is None or self.lazy is not self._unchanged:
            return None
        kind = (column := self.eager[:, self.column_index(name)]).dtype
        return column if kind.is_integer() or kind in (nw.Float32, nw.Float64) else None

    def _dtype(self, name: str) -> "nw.dtypes.DType":
        with in_engine(self.label):
            if (column := self._numbers_at_hand(name)) is not None:
                return column.dtype
            return self._select({"column": name}).collect_schema()["column"]

    def is_numeric(self, name: str) -> bool:
        kind = self._dtype(name)
        return kind.is_numeric() or kind == nw.Boolean

    def column(self, name: str) -> nw.Expr:
        return nw.nth(self.column_index(name))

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
            return int(self.lazy.filter(test).select(nw.len()).collect().item())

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
            self.refuse_blank_counts()
            raise DataError(
                f"the column {self.weight} of {self.label} is missing in {absent:,} "
                f"row{'s' * (absent > 1)}; fill in the weights, with 0 for rows outside the "
                "sample, or pass drop_missing=True (--drop-missing) if they are lost by chance"
            )
        if low < 0:
            raise DataError(f"the weight {self.weight} of {self.label} is negative: {low:g}")
        if not isfinite(total):
            raise DataError(f"the column {self.weight} of {self.label} holds an infinity")
        return WeightColumn(self.weight, int(rows), float(total), float(low), float(high), not part)

    def refuse_blank_counts(self) -> None:
        """Refuse a table that has a cell with no count: leaving it out would take it for 0."""
        if self.weight is None or self.stated_type == SURVEY:
            return
        if blank := self.rows_where(~self.has_value(self.weight)):
            rows = self.head(MOST_CELLS)
            if self.stated_type or is_tabulated(rows, self.variables, self.weight):
                raise DataError(
                    f"the column {self.weight} of {self.label} is missing in {blank:,} of the "
                    "table's cells, and leaving a cell out would count it as 0: fill in each "
                    "count, with 0 for an empty cell, or merge suppressed cells with others"
                )

    def _refuse_text_weights(self, weight: str, frame: "nw.LazyFrame[Any]") -> None:
        """Raise `DataError` if the weights, in the column w of `frame`, include text."""
        if not self.is_numeric(weight):
            levels, _ = factorise(weight, frame.select("w").unique().collect()["w"])
            if any(isinstance(level, str) for level in levels):
                raise DataError(f"the weight {weight} of {self.label} {why_not_numbers(levels)}")

    @cached_property
    def weight_type(self) -> str:
        """One of `WEIGHT_TYPES`, or `UNCLEAR`. With no weight, each row counts once."""
        column = self.weight_column
        if column is None:
            return COUNTS
        if self.stated_type == COUNTS and not column.is_whole:
            raise DataError(
                f"the weight {self.weight} of {self.label} has fractions, so it is not counts"
            )
        return self.stated_type or column.likely_type(
            lambda: self.is_tabulated, lambda: self.normalised_within
        )

    @property
    def holds_shares(self) -> bool:
        """Whether the frame has weights and none is above 1."""
        return self.weight_column is not None and self.weight_column.largest <= 1

    def refuse_unclear_weights(self) -> None:
        """Raise `DataError` if the weights could be either counts or survey weights."""
        if self.weight_column is not None and self.weight_type == UNCLEAR:
            raise DataError(self.weight_column.unclear_type_message(self.label))

    @cached_property
    def is_tabulated(self) -> bool:
        return is_tabulated(self.first_rows, self.variables, str(self.weight))

    @cached_property
    def normalised_within(self) -> list[str]:
        """The columns within whose groups the weights add up to 1 or to 100, if any do."""
        column = self.weight_column
        if column is None or (column.is_whole and column.largest <= 1) or column.rows > MOST_CELLS:
            return []
        with in_engine(self.label):
            weights = self._select({"w": column.name}).collect()["w"].cast(nw.Float64).to_list()
        return normalising_columns(self.head(MOST_CELLS), weights)

    @cached_property
    def first_rows(self) -> Columns:
        return self.head(MOST_CELLS)

    def head(self, rows: int) -> Columns:
        """Return the first `rows` rows of every column but the weight, as numbers or strings."""
        with in_engine(self.label):
            top = self.lazy.head(rows).collect()
            skipped = None if self.weight is None else self.column_index(self.weight)
            return Columns(
                {
                    name: [
                        v if type(v) in (int, float) and v == v else str(v)
                        for v in top[:, place].to_list()
                    ]
                    for place, name in enumerate(self.names)
                    if place != skipped
                }
            )

    def count_unchecked(self, keys: Sequence[str], outcome: str | None) -> Cells:
        """Count the cells as `Frame.count` does, without checking the layout."""
        names = {f"key{i}": name for i, name in enumerate(keys)}
        names |= {role: name for role, name in (("w", self.weight), ("y", outcome)) if name}
        with in_engine(self.label):
            frame = self._select(names)
            # A unit of weight 0 is outside the sample. A table's empty cell names possible levels.
            if (w := self.weight_column) and w.total and not w.smallest and not self.is_tabulated:
                frame = frame.filter(nw.col("w").cast(nw.Float64) > 0)
        return count_cells(frame, keys, outcome, self.weight_type, self.label)
