"""Decides whether a file's blank rows are layout, or units with every value missing.

The readers of text and workbooks leave blank rows out, and note in the table's metadata where they
were. They are put back only if a variable is declared to have missing values, and every other
column has empty cells too.
"""

import json
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from causalsym.errors import DataError

_NOTE = b"blank rows"


def note_blank_rows(table: Any, cells: Mapping[str, Any], filled: Any, header: int) -> Any:
    """Return `table` with metadata on where its blank rows were, if they could be units.

    `cells` has each column's text. `filled` is the mask of the file's rows that were not blank, and
    `header` is the index of the header among those rows.
    """
    rows = np.flatnonzero(filled)[header:]
    if len(rows) != len(table) + 1 or rows[0] + len(rows) == len(filled):
        return table  # It had a total, or no blank row.
    emptied = [name for name, column in cells.items() if column.index("").as_py() >= 0]
    # A file that writes its gaps as NA would have written these rows so.
    if not emptied and any(column.null_count for column in table.columns):
        return table
    runs = np.diff(rows, append=len(filled)) - 1
    return table.replace_schema_metadata({_NOTE: json.dumps([emptied, runs.tolist()])})


def with_blank_units(table: Any, partly_observed: Collection[str], file: str) -> Any:
    """Return `table` with its blank rows put back as units, if they can be units.

    They can if some column is in `partly_observed`, and every other column has empty cells.
    """
    note = (getattr(getattr(table, "schema", None), "metadata", None) or {}).get(_NOTE)
    if note is None or not partly_observed:
        return table
    emptied, runs = json.loads(note)
    declared = {name.casefold() for name in partly_observed}
    others = [name for name in table.column_names if name.casefold() not in declared]
    if len(others) == table.num_columns or set(others) - set(emptied):
        return table
    if runs[-1] > max(runs[:-1]):  # Spreadsheets pad a table at its end.
        raise DataError(
            f"{file} ends in {runs[-1]:,} blank row{'s' * (runs[-1] > 1)}, which may be layout or "
            "units with nothing recorded: delete the first kind, and write NA in the second"
        )
    places = np.full(len(table) + sum(runs), -1)
    places[np.cumsum(runs[:-1]) + np.arange(len(table))] = np.arange(len(table))
    return table.take(np.ma.masked_less(places, 0))
