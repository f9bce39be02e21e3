"""Finds rows that are totals or summaries of other rows, as in a spreadsheet, and so not data.

Counting such rows would distort an estimate, so they raise a `DataError`. Throughout, `places` are
the indices of the columns to examine, and `source` names the table in the error.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import accumulate, groupby, pairwise
from math import isclose
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from causalsym.errors import DataError

_TOTAL = r"(?:grand |column |overall )?(?:totals?|sum|summe|gesamt|totale|totaal|mean|average)"
MARGIN = rf"(?:.*\b(?:sub-?)?totals?\b.*|sum\b.*|{_TOTAL}|\(?all\)?|overall)"
"""What spreadsheets, R's addmargins and pandas call a total over one of several columns."""

FEWEST_UNITS = 20
"""The fewest units whose sum is evidence of a total. With fewer, a match may be chance."""
_FOOT = 10
"""The most rows of summaries and notes that are looked for under a table."""
_SAMPLE = 20_000
"""The most rows that are searched for subtotals."""
_ROUNDING = 1 / 200
_SHEET_ROWS = 2**20
"""The most rows that a spreadsheet holds. A longer frame has had no total typed under it."""
_TEXT = (nw.String, nw.Categorical, nw.Enum)
_STATISTICS: dict[str, Callable[[NDArray[np.float64]], Any]] = {
    **dict.fromkeys(("n", "count"), len),
    **dict.fromkeys(("mean", "average", "avg", "mittelwert", "moyenne", "media"), np.mean),
    **dict.fromkeys(("var", "variance"), partial(np.var, ddof=1)),
    **dict.fromkeys(("sd", "std", "stdev", "stddev", "standarddeviation"), partial(np.std, ddof=1)),
    "median": np.median,
}

Rows = NDArray[np.bool_]


def refuse_totals(table: "nw.DataFrame[Any]", source: str) -> None:
    """Raise `DataError` if any row looks like a total or a summary of other rows."""
    if (place := grand_total(table, source)) is not None:
        raise _refusal(table, place, source)


def has_outsize_end(table: "nw.DataFrame[Any]", places: Iterable[int]) -> bool:
    """Whether a column's first row, or one of its last, is large enough to be a total.

    This is a cheap screen for `refuse_totals`: it sums at most 1,000 of the rows between.
    """
    foot = _last_rows(len(table))
    for column in (table[:, place] for place in places):
        if len(column) > 2 and column.dtype.is_numeric():
            ends, inner = (
                np.nan_to_num(_floats(part), posinf=0, neginf=0)
                for part in (column[[0, *foot]], column[1 : min(foot[0], 1000)])
            )
            if 0 < inner.sum() <= ends.max() * (1 + _ROUNDING):
                return True
    return False


def may_hold_total(frame: "nw.LazyFrame[Any]", rows: int, places: Iterable[int]) -> bool:
    """Whether a column's largest value is like the sum, or the number, of its other values.

    This screens a lazy frame of `rows` rows without loading it. False if too long for a
    spreadsheet.
    """
    kinds = frame.collect_schema().dtypes()
    numbers = {f"c{at}": nw.nth(at).cast(nw.Float64) for at in places if kinds[at].is_numeric()}
    if not numbers or rows > _SHEET_ROWS:
        return False
    parts = {
        f"{name} {part}": getattr(nw.col(name).fill_nan(None), part)()
        for name in numbers
        for part in ("max", "sum", "count")
    }
    found = frame.select(**numbers).select(**parts).collect().rows()[0]
    return any(
        count and most > 1 and (total <= 3 * most or 0 < count - most <= _FOOT)
        for most, total, count in zip(found[::3], found[1::3], found[2::3], strict=True)
    )


def refuse_statistics(table: "nw.DataFrame[Any]", places: Iterable[int], source: str) -> None:
    """Refuse a row near the end that holds a statistic of the rows above, such as their mean.

    The row's numbers must bear out its label, since N and SD are also an answer and a state.
    """
    foot, kinds = _last_rows(len(table)), table.schema.dtypes()
    numeric = [at for at in places if kinds[at].is_numeric()]
    if len(table) < 4 or not numeric:
        return
    tail = table.tail(len(foot))
    texts = [tail[:, at].to_list() for at, kind in enumerate(kinds) if kind in _TEXT]
    ends = np.column_stack([_floats(tail[:, at]) for at in numeric])
    for place, values, *words in zip(foot, ends, *texts, strict=True):
        labels = [re.sub(r"\W", "", word).lower() for word in words if isinstance(word, str)]
        named = next(filter(None, map(_STATISTICS.get, labels)), None)
        filled = {at: v for at, v in zip(numeric, values, strict=True) if np.isfinite(v)}
        # Only a count can be recognised with no label: it is far above the values that it counts.
        if not filled or not (named or FEWEST_UNITS <= place <= max(filled.values()) + _FOOT):
            continue
        above = [_floats(table[:place, at]) for at in filled]
        pairs = [(v, c[np.isfinite(c)]) for v, c in zip(filled.values(), above, strict=True)]
        if named:
            is_statistic = all(len(c) > 1 and isclose(v, named(c), rel_tol=0.05) for v, c in pairs)
        else:
            others = place - foot[0] if len(pairs) > 1 else 0  # Rows of other statistics.
            is_count = all(0 <= len(c) - v <= others for v, c in pairs)
            is_statistic = is_count and any(v > 2 * c.max(initial=0) for v, c in pairs)
        if is_statistic:
            raise _refusal(table, place, source)


def _floats(column: "nw.Series[Any]") -> NDArray[np.float64]:
    """The column as floats, with NaN for a gap. pyarrow's own cast refuses long identifiers."""
    return np.asarray(column.to_numpy(), dtype=float)


def _last_rows(rows: int) -> range:
    """Return the indices of a table's last few rows, where totals, means and notes may stand."""
    return range(rows - min(1 + rows // 10, _FOOT), rows)


def grand_total(table: "nw.DataFrame[Any]", source: str) -> int | None:
    """Return the index of a first or last row that is labelled a total and sums the other rows.

    None if there is no total. Any other row that looks like a total or a summary raises
    `DataError`, since it could be data and cannot safely be dropped.
    """
    if len(table) < 3:
        return None
    columns = list(table.iter_columns())
    texts = [c.cast(nw.String) for c in columns if c.dtype in _TEXT]
    numbers = [_floats(c) for c in columns if c.dtype.is_numeric()]
    named = np.zeros(len(table), dtype=bool)
    for column in texts:
        words = column.drop_nulls().unique()
        found = words.filter(words.str.contains(rf"(?i)^\s*{MARGIN}:?\s*$")).to_list()
        if found and len(words) > 2:  # "total" beside "partial" is a level
            named |= column.is_in(found).fill_null(False).to_numpy().astype(bool)
    if named.any() and any(_adds_up(column, named) for column in numbers):
        place = int(named.argmax())
        if named.sum() == 1 and place in (0, len(table) - 1):
            return place
        raise _refusal(table, place, source)

    foot = _last_rows(len(table))
    for column in texts:
        for place, word in zip(foot, column.tail(len(foot)).fill_null(""), strict=True):
            if (
                re.fullmatch(rf"(?i)\s*(?:{_TOTAL}|median):?\s*", word)
                and (column == word).sum() == 1
            ):
                raise _refusal(table, place, source)
    for values in numbers:
        values = np.nan_to_num(values, nan=0, posinf=0, neginf=0)
        for place, others in [(0, values[1:]), *[(at, values[:at]) for at in foot]]:
            if _is_sum_of_many(values[place], others):
                raise _refusal(table, place, source)
    ends = [column.tail(1).drop_nulls().to_list() for column in texts]
    # In any language, a last row is a total if its numbers are sums. One sum alone may be chance,
    # unless the row has empty cells too.
    last = np.arange(len(table)) == len(table) - 1
    filled = [column for column in numbers if not np.isnan(column[-1])]
    needed = 1 if len(filled) < len(numbers) or not all(ends) else 2
    is_sum = len(table) > 4 and len(filled) >= needed and all(_adds_up(c, last) for c in filled)
    if is_sum:
        raise _refusal(table, len(table) - 1, source)
    refuse_statistics(table, range(len(columns)), source)
    refuse_subtotals(table, range(len(columns)), source)
    return None


def refuse_subtotals(table: "nw.DataFrame[Any]", places: Iterable[int], source: str) -> None:
    """Refuse subtotals: rows that each sum a run of rows with one label, whatever their name.

    A subtotal stands at the head or the foot of its run, with the run's label or another.
    """
    table = table.head(_SAMPLE)
    columns = list(table.iter_columns())
    amounts = [_floats(columns[at]) for at in places if columns[at].dtype.is_numeric()]
    if len(table) < 6 or not amounts:
        return
    values = np.nan_to_num(np.column_stack(amounts), nan=0, posinf=0, neginf=0)
    for column in columns:
        if column.dtype in _TEXT:
            labels = [word if isinstance(word, str) else "" for word in column.to_list()]
        elif column.dtype.is_numeric() and column.null_count():
            labels = list(map(str, _floats(column).tolist()))
        else:
            continue
        ends = [0, *accumulate(len(list(run)) for _, run in groupby(labels))]
        runs = [run for run in pairwise(ends) if run[1] - run[0] > 1 and run[1] < _SAMPLE]
        for before, after in [(0, 1), (1, 0), (0, 0)] if len(runs) > 1 else ():
            blocks = [(a - before, values[max(a - before, 0) : b + after]) for a, b in runs]
            for at in [-1] * (not before) + [0] * (not after):
                if _has_total_in_each_block([block for _, block in blocks], at):
                    first, block = blocks[0]
                    raise _refusal(table, max(first, 0) + at % len(block), source)


def _has_total_in_each_block(blocks: Sequence[NDArray[np.float64]], at: int) -> bool:
    """Whether in some column, row `at` of every block is the sum of the block's other rows.

    At least two of the sums must be nonzero and have two or more nonzero terms. A column of evenly
    spaced levels, such as 1, 2, 3 in every block, has no totals.
    """
    first, steps = blocks[0], np.diff(np.sort(blocks[0], axis=0), axis=0)
    are_levels = (steps == steps[0]).all(axis=0)
    for block in blocks[1:]:
        are_levels &= len(block) == len(first) and (block == first).all(axis=0)
    fits = ~are_levels
    telling = np.zeros(len(fits))
    for block in blocks:
        rest = np.delete(block, at, axis=0)
        fits &= np.abs(rest.sum(axis=0) - block[at]) <= np.abs(block[at]) * _ROUNDING
        if not fits.any():
            return False
        telling += (np.count_nonzero(rest, axis=0) > 1) & (block[at] != 0)
    return bool((fits & (telling > 1)).any())


def _is_sum_of_many(value: float, others: NDArray[np.float64]) -> bool:
    """Whether `value` is the sum of `others`, up to rounding, and they are too many for luck."""
    return bool(
        value > 0
        and nearly_equal(value, others.sum(), np.inf)
        and others.min() >= 0
        and np.count_nonzero(others) >= FEWEST_UNITS
        and value > 2 * others.max()
    )


def _adds_up(column: NDArray[np.float64], totals: Rows) -> bool:
    """Whether the rows in the mask `totals` sum to the other rows' sum, or a whole multiple of it.

    Their largest must also exceed every other row. A table with several margins counts each unit
    once in each.
    """
    column = np.nan_to_num(column, nan=0, posinf=0, neginf=0)
    ours, others = column[totals], column[~totals]
    if not len(others) or others.sum() <= 0 or ours.max() <= others.max():
        return False
    times = ours.sum() / others.sum()
    return 1 <= round(times) <= len(ours) and isclose(times, round(times), rel_tol=1e-9)


def _refusal(table: "nw.DataFrame[Any]", place: int, source: str) -> DataError:
    """Return the error that quotes the row at index `place` as a likely total."""
    cells = ", ".join("" if cell is None else str(cell) for cell in table.row(place))
    return DataError(
        f"row {place + 1:,} of {source} ({cells[:80]}) looks like a total of other rows: delete "
        "totals and summaries or, if it is data, rename its label or move it up"
    )


def nearly_equal(first: Any, second: Any, most: float) -> bool:
    """Whether `first` is everywhere within half a percent of `second`, and within `most` of it."""
    return bool(np.all(np.abs(first - second) <= np.minimum(second * _ROUNDING, most)))
