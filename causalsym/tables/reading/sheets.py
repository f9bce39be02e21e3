"""Finds the table in a sheet of text cells: its header, its rows, and its numeric columns."""

import re
from collections import Counter
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

import narwhals as nw
import pyarrow as pa
import pyarrow.compute as pc

from causalsym.errors import DataError
from causalsym.tables.counting.totals import grand_total
from causalsym.tables.levels import MANY_LEVELS, NO_VALUE, Declared, seldom_repeat
from causalsym.tables.reading.blank_rows import note_blank_rows

_TITLE_ROWS = 100
_WHOLE = r"-?\d{1,18}"
_DECIMAL = r"[-+]?(\d+\{mark}?\d*|\{mark}\d+)([eE][-+]?\d+)?|[-+]?[iI]nf"
_GROUPED = r"[-+]?([1-9]\d{{0,2}}({between}\d{{3}})+|\d{{1,4}})(\{mark}\d+)?"
_BETWEEN_THOUSANDS = {".": "[, '’\u00a0\u202f]", ",": "[. '’\u00a0\u202f]"}
"""For each decimal mark, a pattern for the thousands separators that go with it."""


def table_in(
    columns: list[Any],
    as_text: Sequence[bool],
    separator: str | None,
    file: str,
    variables: Declared,
) -> Any:
    """Return the typed Arrow table under the header, which is the first row after any title.

    Blank rows, unnamed columns and a grand total are left out. `as_text` tells of each column
    whether the file stores its numbers as text. `separator` is None for a workbook.
    """
    columns = [pc.utf8_trim_whitespace(column.fill_null("")) for column in columns]
    filled = reduce(pc.or_, [pc.not_equal(column, "") for column in columns])
    if not pc.all(filled).as_py():
        columns = [column.filter(filled) for column in columns]
    top = _title_rows(columns, variables)
    columns = [column[top:] for column in columns]
    if len(columns[0]) < 2:
        raise DataError(f"{file} has no rows under its header")
    header, columns = [column[0].as_py() for column in columns], [column[1:] for column in columns]
    if _numbers_by_decimal_mark(pa.array([name for name in header if name], pa.string())):
        raise DataError(f"{file} starts with a row of numbers: add a header that names the columns")
    headings = reduce(pc.and_, [pc.is_in(column, pa.array(header)) for column in columns])
    for at in pc.indices_nonzero(headings).to_pylist():  # Joined files may differ in their order.
        if sorted(column[at].as_py() for column in columns) == sorted(header):
            raise DataError(f"row {at + 1:,} of {file} repeats the header")
    for name, count in Counter(header).items():
        if name and count > 1:
            raise DataError(f"{file} has {count} columns called {name}")
    named = {name: cells for name, cells in zip(header, columns, strict=True) if name}
    marked = {name for name, is_text in zip(header, as_text, strict=True) if is_text}
    table = _typed_table(named, marked, separator, variables)
    # A total's label may stand in a first column that has no heading.
    labelled = table if header[0] else table.add_column(0, "", columns[0])
    if (total := grand_total(nw.from_native(labelled, eager_only=True), file)) is not None:
        # Without the word "Total", its column may be one of numbers.
        rest = slice(1, None) if total == 0 else slice(total)
        named = {name: cells[rest] for name, cells in named.items()}
        table = _typed_table(named, marked, separator, variables)
    return note_blank_rows(_with_categories(table, named, marked), named, filled, top)


def cells_as_text(texts: Any, numbers: Any, truths: Any) -> tuple[Any, bool]:
    """Return a workbook's column as text, and whether most of its numbers are stored as text.

    The arguments are the same column as fastexcel reads it in three types. `texts` rounds numbers
    to nine decimals, so `numbers` restores them. Only a cell that is stored as a number has a value
    in `truths`. There 1.234 gets a final 0, so that it is not taken to mean 1234.
    """
    spelled = _matching(texts, r"-?\d+(\.\d+)?").fill_null(False)
    is_number = pc.and_(pc.is_valid(truths), spelled)
    rounded = pc.if_else(is_number, texts, None).cast(pa.float64())
    exact = pc.if_else(pc.not_equal(rounded, numbers), numbers.cast(texts.type), texts)
    cells = pc.coalesce(pc.replace_substring_regex(exact, r"(\.\d{3})$", r"\10"), texts)
    return pa.chunked_array([cells]), 2 * pc.sum(is_number).as_py() < pc.sum(spelled).as_py()


def names_in_header(sheet: Any, variables: Iterable[str]) -> int:
    """Return the largest number of `variables` that any one of a sheet's first rows names."""
    return max(
        map(
            len,
            _variables_by_row([row.values() for row in sheet[:_TITLE_ROWS].to_pylist()], variables),
        )
    )


def _variables_by_row(rows: Iterable[Iterable[Any]], variables: Iterable[str]) -> list[set[str]]:
    """The variables that each row names."""
    wanted = {name.casefold() for name in variables}
    return [wanted & {str(cell).strip().casefold() for cell in row} for row in rows]


def _title_rows(columns: list[Any], variables: Collection[str]) -> int:
    """Return how many rows stand above the header, in columns where titles have empty cells."""
    rows = list(zip(*[column[:_TITLE_ROWS].to_pylist() for column in columns], strict=True))
    counts = [sum(map(bool, row)) for row in rows]
    fullest, top = max(counts, default=0), 0
    for place, (row, count) in enumerate(zip(rows, counts, strict=True)):
        # A header may lack the name of its first column, which then holds row names.
        if count + (not row[0]) >= fullest or (count > 1 and 2 * count > fullest):
            top = place
            break
    named = _variables_by_row(rows, variables)
    for place, names in enumerate(named):  # A title may be as wide as the table.
        if names > named[top] and len(names) >= min(2, len(variables)):
            top = place
    return top


def _matching(cells: Any, pattern: str) -> Any:
    return pc.match_substring_regex(cells, f"^({pattern})$")


def _with_categories(table: Any, columns: Mapping[str, Any], as_text: Container[str]) -> Any:
    """Return `table` with numeric columns of codes made categorical.

    Codes are repeated numbers that the file stores as text, or writes with a leading 0.
    """
    typed = {name: table[name] for name in columns}
    numbers = {v: c.unique() for v, c in typed.items() if c.type in (pa.int64(), pa.float64())}
    if all(name in as_text for name in numbers) and any(
        len(distinct) > MANY_LEVELS for distinct in numbers.values()
    ):
        as_text = ()  # The program stores every cell as text, measurements too.
    for name, distinct in numbers.items():
        if not seldom_repeat(distinct, columns[name]) and (
            name in as_text or pc.any(_matching(columns[name].unique(), r"0\d.*")).as_py()
        ):
            typed[name] = typed[name].dictionary_encode()
    return pa.table(typed)


def _typed_table(
    columns: Mapping[str, Any], as_text: Container[str], separator: str | None, declared: Declared
) -> Any:
    """Return a table in which columns of unambiguous numbers are numeric, and others text."""
    spellings = {}
    for name, cells in columns.items():
        distinct, gaps = cells.unique(), [w for w in NO_VALUE if w not in declared.get(name, ())]
        spellings[name] = distinct.filter(pc.invert(pc.is_in(distinct, pa.array(gaps))))
    readings = {name: _numbers_by_decimal_mark(distinct) for name, distinct in spellings.items()}
    # A month such as 01.2020 tells nothing of the decimal mark.
    telling = [
        found
        for name, found in readings.items()
        if not _may_be_dates(spellings[name])
        # Nor does a code such as 250.1, where semicolons suggest that commas are decimal marks.
        and not (
            separator == ";" and "." in found and 2 * len(spellings[name]) <= len(columns[name])
        )
    ]
    marks = {mark for found in telling if len(found) == 1 for mark in found}
    has_decimal_points = "," not in marks and ("." in marks or separator == ",")
    typed = {}
    for name, cells in columns.items():
        values, found = spellings[name], readings[name]
        if len(found) == 1 or (found and found["."] == found[","]):
            numbers = next(iter(found.values()))
        elif found and has_decimal_points and pc.all(pc.match_substring(values, ".")).as_py():
            numbers = found["."]  # They are all written to three decimals.
        else:
            numbers = None
        if numbers is not None and not _are_codes(values, numbers, cells, name in as_text):
            values = numbers
        typed[name] = values.take(pc.index_in(cells, spellings[name]))
    return pa.table(typed)


def _may_be_dates(spellings: Any) -> bool:
    month, year = r"(0?[1-9]|1[0-2])", r"(19|20)\d\d"
    pattern = rf"{month}\.{year}|{year}\.{month}|[0-3]\d\.(0[1-9]|1[0-2])\.?"
    return bool(pc.all(_matching(spellings[:50], pattern)).as_py())


def _numbers_by_decimal_mark(cells: Any) -> dict[str, Any]:
    """Map each decimal mark with which all the cells parse as numbers to those numbers.

    Both marks parse whole numbers, and 1.234, which may also mean 1234.
    """

    def all_match(texts: Any, pattern: str) -> bool:
        # The first cells settle most columns.
        return all(pc.all(_matching(part, pattern)).as_py() for part in (texts[:50], texts))

    cells, found = pc.replace_substring(cells, "−", "-"), {}
    if all_match(cells, _WHOLE):
        return dict.fromkeys(".,", cells.cast(pa.int64()))
    for mark, between in _BETWEEN_THOUSANDS.items():
        if all_match(cells, _DECIMAL.format(mark=mark)):
            plain = cells
        elif all_match(cells, _GROUPED.format(mark=mark, between=between)):
            plain = pc.replace_substring_regex(cells, between, "")
        else:
            continue
        kind = pa.int64() if all_match(plain, _WHOLE) else pa.float64()
        found[mark] = pc.replace_substring(plain, mark, ".").cast(kind)
    return found


def _are_codes(spellings: Any, numbers: Any, cells: Any, as_text: bool) -> bool:
    """Whether a column must stay text, since as numbers its codes would merge (250.1, 250.10).

    `spellings` are the distinct `cells`, and `numbers` their values.
    """
    if len(numbers.unique()) == len(numbers):
        return False
    alike: dict[float, list[str]] = {}
    for number, spelling in zip(numbers.to_pylist(), spellings.to_pylist(), strict=True):
        alike.setdefault(number, []).append(spelling)
    merged = [group for group in alike.values() if len(group) > 1]
    fractional = any(number % 1 for number in alike)
    if as_text or (fractional and len(alike) <= MANY_LEVELS):
        return True
    if fractional and seldom_repeat(alike, cells):
        return False  # They are measurements, typed with and without a final 0.
    # Programs write a whole number as 1 or 1.0. Among repeated values, 250.00 is another code.
    ends = r"^[-+]|[.,]0*$" if seldom_repeat(alike, cells) else r"^[-+]|[.,]0?$"
    return any(len({re.sub(ends, "", s) for s in group}) > 1 for group in merged)
