"""The table in a sheet of text cells: its header, its rows, and which columns are numbers."""

from collections import Counter
from functools import reduce
from statistics import mode
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from causalsym.errors import DataError

_MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "."]
_TOP_ROWS = 200
_WHOLE = r"-?\d{1,18}"
_DECIMAL = r"[-+]?(\d+\{mark}?\d*|\{mark}\d+)([eE][-+]?\d+)?|[-+]?[iI]nf"
_THOUSANDS = r"-?([1-9]\d{{0,2}}\{mark}\d{{3}}|\d{{1,3}})"


def table_in(sheet: Any, file: str) -> Any:
    """Titles above the header and blank rows are left out. Any other odd row is an error."""
    trimmed = [pc.utf8_trim_whitespace(column.fill_null("")) for column in sheet.columns]
    sheet = pa.table(trimmed, names=sheet.column_names).filter(_any_filled(trimmed))
    if not len(sheet):
        raise DataError(f"{file} is empty")
    top = [list(row.values()) for row in sheet.slice(0, _TOP_ROWS).to_pylist()]
    start = _header_among(top)
    header = top[start][: _width(top[start])]
    body = sheet.slice(start + 1)
    columns, beyond = body.columns[: len(header)], body.columns[len(header) :]

    def refuse(rows: Any, fault: str) -> None:
        if (place := pc.index(rows, True).as_py()) >= 0:
            cells = [cell for cell in body.slice(place, 1).to_pylist()[0].values() if cell]
            raise DataError(f"row {place + 1:,} of {file} {fault}: {' | '.join(cells)[:200]}")

    named = f"the header ({', '.join(header)[:200]})"
    if not len(body):
        raise DataError(f"{file} has no rows with as many cells as {named}")
    if beyond:
        refuse(_any_filled(beyond), f"has more cells than {named}")
    if len(sheet.columns) == 1:
        _refuse_uneven(sheet[0], file)
    else:
        refuse(reduce(pc.and_, map(pc.equal, columns, header)), "repeats the header")
    for name, count in Counter(header).items():
        if name and count > 1:
            raise DataError(f"{file} has {count} columns called {name}")
    return pa.table(
        {name: _typed(cells) for name, cells in zip(header, columns, strict=True) if name}
    )


def _refuse_uneven(lines: Any, file: str) -> None:
    """DuckDB gives whole lines when no separator splits them all alike."""
    for separator in "\t;|,":
        counts = pc.count_substring(lines, separator)
        usual = mode(counts[:_TOP_ROWS].to_pylist())
        if usual:
            place = pc.index(pc.not_equal(counts, usual), True).as_py()
            odd = "a stray quote, or a line of only spaces"
            if place >= 0:
                odd = f'the line "{lines[place].as_py()[:200]}"'
            raise DataError(f"the rows of {file} do not all have {usual + 1} cells: look for {odd}")


def _any_filled(columns: list[Any]) -> Any:
    return reduce(pc.or_, [pc.not_equal(column, "") for column in columns])


def _width(row: list[str]) -> int:
    return max(place for place, cell in enumerate(row, 1) if cell)


def _header_among(rows: list[list[str]]) -> int:
    """The first row that is as wide as most, and mostly filled. A title is neither."""
    usual = mode([_width(row) for row in reversed(rows)])
    fit = [_width(row) >= usual and 2 * sum(map(bool, row)) > usual for row in rows]
    return fit.index(True) if any(fit) else 0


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
