"""CSV and Parquet files, read by DuckDB."""

import csv
import glob
import os
from itertools import islice
from pathlib import Path
from typing import Any

from causalsym.errors import DataError, MissingExtraError

_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".sav", ".dta", ".sas7bdat", ".rds", ".rda", ".json")


def read_table(path: str | os.PathLike[str]) -> Any:
    """A frame of the file's rows. A file is Parquet if its name says so, and otherwise CSV."""
    try:
        import duckdb

        from causalsym.tables.sheets import TOP_ROWS, layout_of, table_in
    except ImportError:
        raise MissingExtraError("reading a data file", "data") from None
    if not isinstance(path, (str, os.PathLike)):
        raise DataError(f"a data file is named by a path, not by {type(path).__name__}")
    if not os.path.isfile(path):
        raise DataError(
            f"{path} is not a file" if os.path.exists(path) else f"there is no file {path}"
        )
    file = Path(path).absolute()
    if file.suffix.lower() in _OTHER_FORMATS:
        raise DataError(f"{path} is neither CSV nor Parquet: save it as one of those")
    # DuckDB takes a name as a pattern, and a folder called a=1 as a column.
    exact = glob.escape(str(file))
    engine = duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    )
    try:
        if file.suffix.lower() in (".parquet", ".pq"):
            return engine.read_parquet(exact, hive_partitioning=False)
        with file.open(encoding="utf-8-sig", newline="") as lines:
            separator, titles, width = layout_of(list(islice(lines, TOP_ROWS)), str(path))
        # Nothing is left to DuckDB's guessing, which skips rows, renames columns and turns
        # yes and no into booleans.
        sheet = engine.read_csv(
            exact,
            auto_detect=False,
            header=False,
            sep=separator,
            skiprows=titles,
            columns={f"cell{place}": "VARCHAR" for place in range(width)},
            quotechar='"',
            escapechar='"',
            hive_partitioning=False,
        ).to_arrow_table()
    except UnicodeError as error:
        raise DataError(f"{path} is not UTF-8 text: save it as CSV in UTF-8") from error
    except (duckdb.Error, csv.Error, OSError) as error:
        raise DataError(f"{path} cannot be read: {_cause(error)}") from error
    return table_in(sheet, str(path))


def _cause(error: Exception) -> str:
    """DuckDB names the line, quotes it, says what is wrong, then lists its own options."""
    if "state machine" in str(error):
        return "look for line ends of two kinds, or a stray quote"
    report = str(error).split("\nPossible")[0].removeprefix("Invalid Input Error: ")
    lines = [line[:200] for line in report.splitlines() if line.strip()]
    return "; ".join(lines[:2] + lines[2:][-1:])
