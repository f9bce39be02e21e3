"""Counting a frame's rows by cell, with one group-by in the engine that holds the data."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import isfinite
from statistics import median_low
from typing import Any

import narwhals as nw
import numpy as np

from causalsym.errors import CausalsymError, DataError
from causalsym.tables.counting.cells import Cells, factorise, outcome_of, summaries_of
from causalsym.tables.counting.weights import SURVEY

RANGED_ROWS = 1_000_000
"""The most rows for which an outcome's range in each cell is found, which doubles the cost."""
_BANDS = 20
"""Survey weights share a cell if they are within about one part in this many of each other."""


@contextmanager
def in_engine(label: str) -> Iterator[None]:
    """Turn any error of a data engine into a `DataError` about the frame named `label`.

    A lazy engine meets bad data only when a query runs, so every query needs this context.
    """
    try:
        yield
    except CausalsymError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split("\n\n")[0].split())
        raise DataError(f"{label} cannot be read: {cause}") from error


def count_cells(
    frame: "nw.LazyFrame[Any]",
    keys: Sequence[str],
    outcome: str | None,
    weight_type: str,
    label: str,
) -> Cells:
    """Group a frame's rows into `Cells`, sorted by level, leaving out cells with no weight.

    The frame's columns must be named key0, key1 and so on for the variables in `keys`, w for any
    weight, and y for any `outcome`. `label` names the frame in errors.
    """
    with in_engine(label):
        groups, centre = _group(frame, weight_type)
        if not len(groups) or not groups["rows"].sum():
            raise DataError(f"there are no rows in {label}")
        summary = summaries_of(groups)
        if outcome is not None:
            ranged = summary["rows"].sum() <= RANGED_ROWS
            absent = (summary["y_present"] < summary["rows"]) | np.isnan(summary["y"])
            if (has_gaps := bool(absent.any())) or ranged:
                groups, centre = _group(frame, weight_type, ranged=ranged, gaps=has_gaps)
                summary = summaries_of(groups)
        columns = {name: factorise(name, groups[f"key{i}"]) for i, name in enumerate(keys)}
        types = zip(keys, (groups[f"key{i}"].dtype for i in range(len(keys))), strict=True)
        categorical = [name for name, kind in types if kind in (nw.Categorical, nw.Enum)]
    if outcome is not None and not np.isfinite(summary["y"]).all():
        raise DataError(f"the column {outcome} of {label} holds an infinity")

    weights = summary.get("w", summary["rows"])
    sort_keys: list[Any] = [codes for _, codes in columns.values()]
    sort_keys += [summary[name] for name in ("lacks_y", "band") if name in summary]
    order = np.lexsort(sort_keys[::-1]) if sort_keys else np.arange(1)
    order = order[weights[order] > 0]
    if not len(order):
        raise DataError(f"every weight in {label} is 0")
    summary = {name: values[order] for name, values in summary.items()}
    codes = {name: column[order] for name, (_, column) in columns.items()}
    missing = {name: column < 0 for name, column in codes.items()}
    if outcome is not None and "lacks_y" in summary:
        missing[outcome] = summary["lacks_y"] > 0
    return Cells(
        {name: levels for name, (levels, _) in columns.items()},
        codes,
        weights[order],
        summary["rows"],
        weight_type,
        None if outcome is None else outcome_of(outcome, summary, weights[order], centre),
        {name: mask for name, mask in missing.items() if mask.any()},
        categorical,
    )


def _group(
    frame: "nw.LazyFrame[Any]", weight_type: str, *, ranged: bool = False, gaps: bool = False
) -> tuple["nw.DataFrame[Any]", float]:
    """Run the group-by. Return the groups, and the centre for the outcome's sums of squares.

    `ranged` adds the outcome's range in each group, and `gaps` gives the rows that lack the outcome
    groups of their own.
    """
    names = frame.collect_schema().names()
    by = [name for name in names if name.startswith("key")]
    if frame.implementation.is_pyarrow():
        # Each chunk of a Parquet file brings a dictionary of its own.
        frame = nw.from_native(frame.to_native().unify_dictionaries()).lazy()
    w, y = nw.col("w"), nw.col("y")
    summary = {"rows": nw.len()}
    if "w" in names:
        frame = frame.with_columns(w.cast(nw.Float64))
        summary["w"] = w.sum()
    if weight_type == SURVEY:
        frame = frame.with_columns(band=(w.clip(1e-300).log() * _BANDS).floor())
        by.append("band")
    centre = 0.0
    if "y" in names:
        # Squares are taken about a typical value, or a large mean would swamp the variance.
        frame = frame.with_columns(y.cast(nw.Float64))
        seen = frame.filter(~y.is_null()).filter(~y.is_nan()) if gaps else frame
        first = seen.select(y).head(99).collect()["y"].drop_nulls().to_list()
        centre = median_low([value for value in first if isfinite(value)] or [0.0])
        if gaps:
            frame = frame.with_columns(lacks_y=y.is_null() | y.fill_null(0.0).is_nan())
            frame = frame.with_columns(y=nw.when("lacks_y").then(centre).otherwise(y))
            by.append("lacks_y")
        frame = frame.with_columns(offset=y - centre)
        total, square = y, nw.col("offset") * nw.col("offset")
        if "w" in names:
            total, square = w * total, w * square
        frame = frame.with_columns(total=total, square=square)
        summary |= {"y": nw.sum("total"), "square": nw.sum("square"), "y_present": y.count()}
    if ranged:
        summary |= {"low": y.min(), "high": y.max()}
    with warnings.catch_warnings():
        # pandas says this of the frame that it builds itself from a hundred keys or more.
        warnings.filterwarnings("ignore", "DataFrame is highly fragmented")
        grouped = frame.group_by(*by).agg(**summary) if by else frame.select(**summary)
    return grouped.collect(), centre
