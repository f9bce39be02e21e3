"""The table in a sheet of text cells: its header, its rows, and which columns are numbers."""

from collections import Counter
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from causalsym.errors import DataError

_MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "."]
UNEVEN = (
    "look for a title or blank line above the header, a note below the table, "
    "a short or long row, a stray quote, or line ends of two kinds"
)
_WHOLE = r"-?\d{1,18}"
_DECIMAL = r"[-+]?(\d+\{mark}?\d*|\{mark}\d+)([eE][-+]?\d+)?|[-+]?[iI]nf"
_THOUSANDS = r"-?([1-9]\d{{0,2}}\{mark}\d{{3}}|\d{{1,3}})"


def table_in(sheet: Any, file: str) -> Any:
    """The header is the first row after any title. Blank rows and unnamed columns are left out."""
    if sheet.num_columns == 1:
        _refuse_uneven(sheet[0].fill_null(""), file)
    columns = [pc.utf8_trim_whitespace(column.fill_null("")) for column in sheet.columns]
    filled = reduce(pc.or_, [pc.not_equal(column, "") for column in columns])
    columns = [column.filter(filled) for column in columns]
    if len(columns) > 1:
        # A spreadsheet saves a title as rows with nothing past their first cell.
        wide = reduce(pc.or_, [pc.not_equal(column, "") for column in columns[1:]])
        columns = [column[max(0, pc.index(wide, True).as_py()) :] for column in columns]
    if len(columns[0]) < 2:
        raise DataError(f"{file} has no rows under its header")
    header, columns = [column[0].as_py() for column in columns], [column[1:] for column in columns]
    unnamed = [cells for name, cells in zip(header[1:], columns[1:], strict=True) if not name]
    if sum(pc.any(pc.not_equal(c, "")).as_py() for c in unnamed) >= sum(map(bool, header)):
        raise DataError(f"the first line of {file} names too few columns: remove any title")
    repeat = pc.index(reduce(pc.and_, map(pc.equal, columns, header)), True).as_py()
    if repeat >= 0:
        raise DataError(f"row {repeat + 1:,} of {file} repeats the header")
    for name, count in Counter(header).items():
        if name and count > 1:
            raise DataError(f"{file} has {count} columns called {name}")
    return pa.table(
        {name: _typed(cells) for name, cells in zip(header, columns, strict=True) if name}
    )


def _refuse_uneven(lines: Any, file: str) -> None:
    """Where no separator splits all lines alike, DuckDB gives each line as one cell."""
    marks = [pc.count_substring(lines, mark) for mark in ";\t,"]
    counts = max(marks, key=lambda counts: pc.sum(counts, min_count=0).as_py())
    if usual := pc.mode(counts.filter(pc.greater(counts, 0))):
        odd = pc.and_(pc.not_equal(lines, ""), pc.not_equal(counts, usual[0]["mode"]))
        at = pc.index(odd, True).as_py()
        place = f" at line {at + 1:,} ({lines[at].as_py()[:60]})" if at >= 0 else ""
        raise DataError(f"{file} does not split into even columns{place}: {UNEVEN}")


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
