"""Splits delimited text, such as CSV, into columns of text cells, which `sheets` then types."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from causalsym.errors import DataError

_SEPARATORS = "\t;|,"
"""In order of preference: a comma may be a decimal mark in a file that has one of the others."""
_SAMPLE_ROWS = 200
_QUOTES_SAMPLE = 200_000
"""How many characters are read to find which columns have their numbers in quotes."""
_BATCH_ROWS = 50_000
_EXCEL_SEPARATOR = re.compile(r'\s*"?sep=(.)"?\1* *\n', re.IGNORECASE)
_COMMENTED_HEADER = re.compile(r"\A# (?=[^\n]*\n[-+]?\d\.\d+e[-+]\d)")
"""The mark that `numpy.savetxt` puts before a header, known by its way of writing numbers."""
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*")


@dataclass(frozen=True)
class _Row:
    start: int
    """The place in the text where the row begins."""
    cells: list[str]


def split_text(text: str, file: str) -> tuple[list[Any], list[bool], str]:
    """Return (columns from the header down, whether each quotes its numbers, separator)."""
    text = _COMMENTED_HEADER.sub("", text, count=1)
    stated = _EXCEL_SEPARATOR.match(text)
    start = stated.end() if stated else 0
    separator = stated[1] if stated else _separator(text)
    columns = _columns_below_title(text, start, separator, file)
    # The readers drop quotes, so the first rows are read again with a mark inside each.
    # Quotes that only shield a separator, as in "1,5", say nothing of the column.
    opening = rf'"(?=[-+]?\.?\d[^"{re.escape(separator)}\n]*+")'
    marked = re.sub(opening, '"#', text[start : start + _QUOTES_SAMPLE])
    rows: list[_Row] = []
    with suppress(DataError):
        rows.extend(_rows(marked, 0, separator, file))
    votes = [
        [cell[:1] == "#" or -bool(_NUMBER.fullmatch(cell)) for cell in row.cells[: len(columns)]]
        for row in rows
        if len(row.cells) >= len(columns)
    ]
    return columns, [sum(row[at] for row in votes) > 0 for at in range(len(columns))], separator


def _columns_below_title(text: str, start: int, separator: str, file: str) -> list[Any]:
    """Return the columns of cells, without any title rows that have another number of cells."""
    sample = list(islice(_rows(text, start, separator, file), _SAMPLE_ROWS))
    if not sample:
        raise DataError(f"{file} has no rows")
    width = _usual_width(sample)[0]
    first = next(place for place, row in enumerate(sample) if len(row.cells) == width)
    columns = _columns(text, sample[first].start, separator, width, file)
    if first and any(_NUMBER.fullmatch(cell.strip()) for cell in sample[first].cells):
        # The first full row holds numbers, so the row above it may be the header.
        header = sample[first - 1].cells
        quoted = text.startswith('"', sample[first].start)
        if names := _aligned_header(header, columns, quoted or separator != ","):
            if names == [*header, ""] and text.startswith(f'"1"{separator}', sample[first].start):
                raise DataError(
                    f"{_line_at(text, sample[first].start, file)} may start with R's row names, or "
                    "end in a spare separator: give every column a heading (in R, row.names=FALSE)"
                )
            return [pa.chunked_array([[n], *c.chunks]) for n, c in zip(names, columns, strict=True)]
        if all(_NUMBER.fullmatch(cell.strip()) for cell in sample[first].cells[1:]):
            raise _uneven_row_error(text, sample[first - 1], width, file)
    names = [cell for cell in map(str.strip, sample[first].cells) if cell]
    for row in sample[:first]:
        if len(set(names).intersection(map(str.strip, row.cells))) > 1:  # another table's header
            raise _uneven_row_error(text, row, width, file)
    return columns


def _separator(text: str) -> str:
    """Guess the separator: the mark that splits the most rows into equally many cells.

    Failing that, it is a space if spaces split the rows, and otherwise a comma.
    """

    def evenness(separator: str) -> float:
        sample: list[_Row] = []
        with suppress(DataError):
            sample.extend(islice(_rows(text, 0, separator, ""), _SAMPLE_ROWS))
        width, rows = _usual_width(sample)
        return rows if width > 1 else 0

    best = max(_SEPARATORS, key=evenness)
    # Decimal commas split the rows of numbers alike, but not the header.
    if best == "," and "," not in text.partition("\n")[0] and evenness(" ") > evenness(best):
        return " "
    return best if evenness(best) else " " if evenness(" ") else ","


def _usual_width(rows: list[_Row]) -> tuple[int, int]:
    """Return the commonest number of cells in a row (the largest, in a tie), and its frequency."""
    counts = Counter(len(row.cells) for row in rows)
    return max(counts.items(), key=lambda pair: pair[::-1], default=(0, 0))


def _aligned_header(
    header: list[str], columns: list[Any], may_have_row_names: bool
) -> list[str] | None:
    """Return a name for each column, from a header with too many or too few cells.

    None if the names cannot be aligned with the columns without guessing.
    """
    if len(header) > len(columns):  # Only the header ends in a separator.
        names, rest = header[: len(columns)], header[len(columns) :]
        return names if all(names[1:]) and not "".join(rest).strip() else None
    extra = columns[len(header) :]
    if all(pc.all(pc.equal(column, "")).as_py() for column in extra):
        return header + [""] * len(extra)  # The rows end in a separator.
    # R's write.table gives the row names no heading.
    if len(extra) == 1 and may_have_row_names and len(columns[0].unique()) == len(columns[0]):
        # R calls a second copy of row 7 "7.1". Any other decimal is a measurement.
        decimals = columns[0].filter(pc.match_substring_regex(columns[0], r"^-?\d+[.,]\d+$"))
        originals = pc.replace_substring_regex(decimals, r"[.,]\d+$", "")
        if pc.all(pc.is_in(originals, columns[0].combine_chunks()), min_count=0).as_py():
            return ["", *header]
    return None


def _rows(text: str, start: int, separator: str, file: str, width: int = 0) -> Iterator[_Row]:
    """Yield the rows from `start` that are not blank, and blank rows that have `width` cells."""
    end = start
    after_quote = re.compile(rf'" ++(?={re.escape(separator)}|$)')

    def lines() -> Iterator[str]:
        nonlocal end
        for line in _LINE.finditer(text, end):
            end = line.end()
            yield line[0].strip() + "\n" if separator == " " else after_quote.sub('"', line[0])

    try:
        for cells in csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True):
            if "".join(cells).strip() or len(cells or [""]) == width:
                yield _Row(start, cells or [""])
            start = end
    except csv.Error as error:
        huge = f", or a cell of over {csv.field_size_limit():,} characters" * (
            "limit" in str(error)
        )
        raise DataError(f"{_line_at(text, start, file)} has a stray quote{huge}") from None


def _columns(text: str, start: int, separator: str, width: int, file: str) -> list[Any]:
    """The columns from `start` on, where every row must have `width` cells."""
    if columns := _columns_by_pyarrow(text[start:], separator, width):
        return columns
    chunks: list[list[Any]] = [[] for _ in range(width)]
    rows = _rows(text, start, separator, file, width)
    while batch := list(islice(rows, _BATCH_ROWS)):
        for row in batch:
            if len(row.cells) < width or "".join(row.cells[width:]).strip():
                raise _uneven_row_error(text, row, width, file)
            if _has_swallowed_rows(row, separator):
                raise DataError(
                    f"{_line_at(text, row.start, file)} opens a quote that takes in the rows below "
                    "it: delete the quote, or save the file with its cells in quotes"
                )
        for column, cells in zip(
            chunks, zip(*[row.cells for row in batch], strict=False), strict=False
        ):
            column.append(pa.array(cells, pa.string()))
    return [pa.chunked_array(column) for column in chunks]


def _has_swallowed_rows(row: _Row, separator: str) -> bool:
    """Whether two stray quotes, such as ditto marks, have made one cell of the rows between them.

    The sign of this is that the row's lines split alike, with numbers in the same places.
    """
    first, *rest = separator.join(row.cells).split("\n")

    def numbers(line: str) -> list[bool]:
        return [bool(_NUMBER.fullmatch(cell.strip())) for cell in line.split(separator)]

    return any(sum(found) > 1 and found == numbers(first) for found in map(numbers, rest))


def _columns_by_pyarrow(text: str, separator: str, width: int) -> list[Any] | None:
    """Return the columns of `text` from pyarrow's fast reader, or None if it might misread them."""
    padding = ["  ", " \n", "\n "] if separator == " " else [f'{separator} "', '\n "']
    if not separator.isascii() or text != text.strip(" ") or any(pad in text for pad in padding):
        return None
    names = [str(place) for place in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(text.encode()),
            arrow_csv.ReadOptions(column_names=names),
            arrow_csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=width > 1
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    # pyarrow lets a quote that is never closed swallow the rows after it.
    if '"' in text and any(pc.any(pc.match_substring(c, "\n")).as_py() for c in table.columns):
        return None
    return list(table.columns)


def _uneven_row_error(text: str, row: _Row, width: int, file: str) -> DataError:
    return DataError(
        f"{_line_at(text, row.start, file)} has {len(row.cells)} cell{'s' * (len(row.cells) > 1)} "
        f"where most rows have {width}: look for a short or long row, a note below the table, "
        "or a second table"
    )


def _line_at(text: str, start: int, file: str) -> str:
    """Return the line number of the offset `start`, with the file and an excerpt, for a message."""
    line, excerpt = text.count("\n", 0, start) + 1, text[start : start + 60].partition("\n")[0]
    return f"line {line:,} of {file} ({excerpt})"
