"""Refuses to average a column in which a code such as 9, 99 or -999 stands for a missing value."""

from collections.abc import Iterable

import narwhals as nw

from causalsym.errors import DataError
from causalsym.tables.counting.frame import Frame
from causalsym.tables.counting.grouping import in_engine
from causalsym.tables.margins import Margins

_CODES = {sign * (10**digits - 1) for digits in range(1, 8) for sign in (1, -1)}
_FEWEST_ROWS, _LARGEST_SHARE = 3, 0.4
_KIN = 0.75
"""The codes for "refused" and "don't know", such as 7 or 88, are at least this share of 9 or 99."""


def refuse_sentinels(margins: Margins, names: Iterable[str]) -> None:
    """Raise `DataError` if one of the columns `names`, which are used as numbers, has such a code.

    A code is a run of nines that recurs, and lies as far from the other values as those are wide.
    """
    for name in names:
        ends = margins.extremes(name)
        for code in sorted({min(ends), max(ends)} & _CODES) if ends else ():
            for frame, needs in margins.needs.items():
                is_read = any(name in need.columns for need in needs)
                if is_read and name not in frame.declared and _is_sentinel(frame, name, code):
                    raise DataError(
                        f"{name} is {code:.0f} in some rows of {frame.label}, far from its other "
                        "values, so that looks like a code for a missing value: empty those cells "
                        f"or, if it is real, declare the levels of {name} or change its units"
                    )


def _is_sentinel(frame: Frame, name: str, code: float) -> bool:
    if not frame.is_numeric(name):
        return False
    size = nw.col("size")
    with in_engine(frame.label):
        known = frame.lazy.filter(frame.has_value(name))
        scaled = known.select(size=frame.column(name).cast(nw.Float64) / code)
        others = scaled.filter(size < _KIN).select(n=nw.len(), low=size.min(), high=size.max())
        count, low, high = others.collect().rows()[0]
        coded = scaled.filter(size == 1).select(nw.len()).collect().item()
    is_few = _FEWEST_ROWS <= coded <= _LARGEST_SHARE * (coded + count)
    return bool(is_few and 0 < high - low <= 1 - high + 1e-9)
