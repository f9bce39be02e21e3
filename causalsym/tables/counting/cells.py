"""The result of counting a frame: its cells, with their weights and summaries of an outcome.

A cell is a group of rows that have the same levels in the columns that were counted.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isinf
from typing import Any

import narwhals as nw
import numpy as np

from causalsym.errors import DataError, LimitError
from causalsym.language.terms import Level
from causalsym.tables.counting.weights import COUNTS, NOMINAL_UNITS, PROBABILITIES, SURVEY
from causalsym.tables.levels import (
    Codes,
    Floats,
    Mask,
    in_order,
    level_as_typed,
    level_of,
    without_rounding_error,
)

MAX_LEVELS = 2_000_000
_FAR = 1000
"""With no exact range, outcomes are taken to lie this many standard deviations from the mean."""


@dataclass(frozen=True)
class OutcomeSummary:
    """A numeric column, summarised within each cell."""

    name: str
    mean: Floats
    variance: Floats
    low: Floats
    high: Floats
    """Each cell's greatest value, as `low` is its least. Wide guesses in a very large frame."""


@dataclass(frozen=True, eq=False)
class Cells:
    """A frame's rows, grouped by their levels. Each cell has some weight.

    The order is the same in every engine. Rows with the same levels fall into several cells if
    their survey weights differ, or if only some of them have the outcome.
    """

    levels: Mapping[str, Sequence[Level]]
    codes: Mapping[str, Codes]
    """For each variable, the place of each cell's level in `levels`; -1 if it is missing."""
    weights: Floats
    rows: Floats
    """How many of the frame's rows each cell holds."""
    weight_type: str
    outcome: OutcomeSummary | None
    missing: Mapping[str, Mask]
    """For each column that has gaps, the cells that lack it."""
    categorical: Sequence[str]
    """The columns whose type says that their values are categories, even if numbered."""

    @property
    def units(self) -> Floats | None:
        """The number of sampled units in each cell; None for probabilities or unclear weights."""
        return {COUNTS: self.weights, SURVEY: self.rows}.get(self.weight_type)

    @property
    def nominal_units(self) -> Floats:
        """Each cell's `units`, or a stand-in where those are unknown.

        Probabilities are scaled to `NOMINAL_UNITS` in all. With unclear weights, a row is a unit.
        """
        if self.weight_type == PROBABILITIES:
            return self.weights * (NOMINAL_UNITS / float(self.weights.sum()))
        return self.rows if self.units is None else self.units


@np.errstate(over="ignore", invalid="ignore")
def outcome_of(
    name: str, summary: Mapping[str, Floats], weights: Floats, centre: float
) -> OutcomeSummary:
    """Build an `OutcomeSummary` from the cells' aggregates in `summary`.

    "y" is the weighted sum, and "square" the weighted sum of squares about `centre`. "low" and
    "high", the range, may be absent.
    """
    mean = summary["y"] / weights
    variance = np.maximum(summary["square"] / weights - (mean - centre) ** 2, 0)
    if not np.isfinite(variance).all():
        raise DataError(f"{name} holds numbers too large to square: change its unit")
    binary = np.isclose(variance, mean * (1 - mean), rtol=1e-6, atol=0)
    low = summary.get("low", np.where(binary, 0, mean - _FAR * np.sqrt(variance)))
    high = summary.get("high", np.where(binary, 1, mean + _FAR * np.sqrt(variance)))
    mean = np.clip(mean, low, high)
    return OutcomeSummary(name, mean, np.minimum(variance, (high - mean) * (mean - low)), low, high)


def summaries_of(groups: "nw.DataFrame[Any]") -> dict[str, Floats]:
    """Return the columns of a group-by result, other than its keys, as float arrays by name."""
    return {
        name: np.asarray(groups[name].cast(nw.Float64).to_numpy(), dtype=float)
        for name in groups.columns
        if not name.startswith("key")
    }


def factorise(name: str, column: "nw.Series[Any]") -> tuple[list[Level], Codes]:
    """Return a column's sorted levels, and each entry's index among them, or -1 if missing."""
    if len(column) > MAX_LEVELS and column.n_unique() > MAX_LEVELS:
        raise LimitError(f"{name} has more than {MAX_LEVELS:,} values, the limit: round them")
    if column.dtype.is_float() or (column.dtype.is_integer() and not column.null_count()):
        array = column.to_numpy()
        array = without_rounding_error(array.astype(float)) if column.dtype.is_float() else array
        distinct, entries = np.unique(array, return_inverse=True)
        if np.isfinite(distinct).all():  # Then they are the levels, and are sorted already.
            numbers = distinct.tolist()
            return [n if n % 1 else int(n) for n in numbers], entries
        values = distinct.tolist()
    else:
        seen: dict[Any, int] = {}
        pairs = zip(column.to_list(), column.is_null().to_list(), strict=True)
        numbered = [seen.setdefault(None if null else v, len(seen)) for v, null in pairs]
        entries = np.array(numbered, dtype=np.intp)
        values = list(map(level_as_typed, seen))
    if any(isinstance(value, float) and isinf(value) for value in values):
        raise DataError(f"the column {name} holds an infinity")
    meanings = [level_of(value) for value in values]
    levels = sorted({level for level in meanings if level is not None}, key=in_order)
    places: dict[Level | None, int] = {level: place for place, level in enumerate(levels)}
    return levels, np.array([places.get(level, -1) for level in meanings], dtype=np.intp)[entries]
