"""The table in a sheet of text cells: its header, its rows, and which columns are numbers."""

import csv
from collections import Counter
from functools import reduce
from statistics import mode
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from causalsym.errors import DataError

_MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "."]
TOP_ROWS = 200
_WHOLE = r"-?\d{1,18}"
_DECIMAL = r"[-+]?(\d+\{mark}?\d*|\{mark}\d+)([eE][-+]?\d+)?|[-+]?[iI]nf"
_THOUSANDS = r"-?([1-9]\d{{0,2}}\{mark}\d{{3}}|\d{{1,3}})"


def layout_of(lines: list[str], file: str) -> tuple[str, int, int]:
    """From a file's first lines: its separator, the rows above its header, and its width."""
    splits = {mark: list(csv.reader(lines, delimiter=mark)) for mark in "\t;,"}

    def split_alike(mark: str) -> int:
        return max(Counter(len(row) for row in splits[mark] if len(row) > 1).values(), default=0)

    separator = max(splits, key=split_alike)
    rows = [[cell.strip() for cell in row] for row in splits[separator]]
    widths = [max([place for place, cell in enumerate(row, 1) if cell], default=0) for row in rows]
    if not any(widths):
        raise DataError(f"{file} is empty")
    # The header is the first row that is as wide as most, and mostly filled. A title is neither.
    usual = mode(filter(None, reversed(widths)))
    fit = [
        w >= usual and 2 * sum(map(bool, row)) > usual for w, row in zip(widths, rows, strict=True)
    ]
    start = fit.index(True) if any(fit) else [*map(bool, widths)].index(True)
    if any(len(set(filter(None, title)).intersection(rows[start])) > 1 for title in rows[:start]):
        raise DataError(f"{file} holds two tables, with different columns: keep only one")
    return separator, start, len(rows[start])


def table_in(sheet: Any, file: str) -> Any:
    """The first row is the header. Blank rows, and columns with no name, are left out."""
    columns = [pc.utf8_trim_whitespace(column.fill_null("")) for column in sheet.columns]
    filled = reduce(pc.or_, [pc.not_equal(column, "") for column in columns])
    columns = [column.filter(filled) for column in columns]
    if len(columns[0]) < 2:
        raise DataError(f"{file} has no rows under its header")
    header, columns = [column[0].as_py() for column in columns], [column[1:] for column in columns]
    repeat = pc.index(reduce(pc.and_, map(pc.equal, columns, header)), True).as_py()
    if repeat >= 0:
        raise DataError(f"row {repeat + 1:,} of {file} repeats the header")
    for name, count in Counter(header).items():
        if name and count > 1:
            raise DataError(f"{file} has {count} columns called {name}")
    return pa.table(
        {name: _typed(cells) for name, cells in zip(header, columns, strict=True) if name}
    )


def _typed(cells: Any) -> Any:
    """Numbers if every cell is one. Where 1.234 or 1,234 may mean 1234, the cells stay text."""
    cells = pc.if_else(pc.is_in(cells, pa.array(_MISSING)), None, cells)

    def matching(pattern: str) -> Any:
        return pc.match_substring_regex(cells, f"^({pattern})$")

    whole = matching(_WHOLE)
    if pc.all(whole).as_py():
        return cells.cast(pa.int64())
    for mark in ".,":
        if pc.all(matching(_DECIMAL.format(mark=mark))).as_py():
            grouped = pc.all(matching(_THOUSANDS.format(mark=mark))).as_py()
            if not grouped or (mark == "." and not pc.any(whole).as_py()):
                return pc.replace_substring(cells, mark, ".").cast(pa.float64())
    return cells
