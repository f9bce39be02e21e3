"""Refuses to compute with a column in which a code such as 9, 99.9 or -999 stands for a gap.

Surveys put such codes at one end of a column, often several in a row, as 7 for "refused" and 9 for
"don't know". They are told from real values by their digits, and by the empty stretch before them.
"""

import re
from collections.abc import Callable, Iterable, Sequence

import narwhals as nw
import numpy as np

from causalsym.errors import DataError
from causalsym.language import expressions as e
from causalsym.language.terms import Expr
from causalsym.tables.counting.frame import Frame
from causalsym.tables.counting.grouping import in_engine
from causalsym.tables.levels import MANY_LEVELS, level_as_typed
from causalsym.tables.origins import variable_of

_CODE = re.compile(r"-?(?:9+\.9+|9[7-9]|99+[0-9]|9|7+|8+|6{2,}|5{2,})|-[1-6]")
_FILLERS = (2**15 - 1, 2**15, 2**31 - 1, 2**31)
"""What programs store for a gap in a column of integers."""
_MOST_CODES = 6
_SURE = 8
"""The width of a gap, or the rows at one value beyond it, that chance does not explain."""
_FEWEST_ROWS = 3
"""What a short code needs, which could well be a real value. A longer one needs one row less."""
_HUGE = 50
"""A code that is so many times as large as any other value need not recur."""


def computed_with(formulas: Iterable[Expr]) -> list[str]:
    """Return the variables whose values the formulas average, multiply or put in order."""
    names = (variable_of(part) for formula in formulas for part in e.parts_of(formula))
    return list(dict.fromkeys(filter(None, names)))


def refuse_sentinels(
    frames: Sequence[Frame], names: Iterable[str], values_of: Callable[[str], Sequence[float]]
) -> None:
    """Raise `DataError` if one of the columns `names` has such a code.

    `values_of` gives some values of a column, with its least and greatest. It spares most a count.
    """
    for name in dict.fromkeys(names):
        try:
            values = values_of(name)
        except DataError:  # Words have an error of their own, where a number is needed.
            continue
        ends = {-1: min(values), 1: max(values)} if values else {}
        for side in [side for side, end in ends.items() if _is_code(end) and end * side > 0]:
            for frame in frames:
                is_open = frame.has(name) and name not in frame.declared and frame.is_numeric(name)
                if is_open and _ends_in_codes(frame, name, side):
                    raise DataError(
                        f"{name} is {level_as_typed(ends[side]):.10g} in some rows of "
                        f"{frame.label}, apart from its other values, so that looks like a code "
                        "for a missing value: empty every such code or, if it is real, declare the "
                        f"levels of {name}, or round it to another number, as 99999 to 100000"
                    )


def _is_code(value: float) -> bool:
    return abs(value) in _FILLERS or _CODE.fullmatch(f"{value:.7g}") is not None


def _ends_in_codes(frame: Frame, name: str, side: int) -> bool:
    """Whether the column's greatest values, or with `side` -1 its least, are codes."""
    with in_engine(frame.label):
        known = frame.lazy.filter(frame.has_value(name))
        column = known.select(value=frame.column(name).cast(nw.Float64) * side)
        counts = column.group_by("value").agg(rows=nw.len()).sort("value").collect()
    values, rows = counts["value"].to_numpy(), counts["rows"].to_numpy()
    last = float(values[-1])
    for cut in range(len(values) - 1, max(len(values) - 1 - _MOST_CODES, 1), -1):
        if not _is_code(side * values[cut]):
            return False
        low, high, coded = values[0], values[cut - 1], rows[cut:].sum()
        gap, step = values[cut] - high, (high - low) / (cut - 1)
        # A few rows at 7 or 8 are often the tail of a count.
        is_tail = last < 9 and coded < _SURE
        is_far = last >= 7 and gap > step and last - high >= (high - low) * (3 if is_tail else 1)
        # A column that is otherwise never negative needs only a gap.
        gaps = np.diff(values[cut - 1 :])
        is_apart = (
            side < 0 and high <= 0 and gaps.max() > (1 if cut > MANY_LEVELS else max(step, 1))
        )
        # A thin tail skips values by chance.
        is_apart &= gaps.max() >= _SURE or rows[cut + gaps.argmax() :].max() >= _SURE
        if is_far or is_apart:
            return bool(coded >= _FEWEST_ROWS - (last >= 99) or last > _HUGE * max(high, -low))
    return False
