"""CSV and Parquet files, read by DuckDB."""

import glob
import os
from pathlib import Path
from typing import Any

from causalsym.errors import DataError, MissingExtraError

_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".sav", ".dta", ".sas7bdat", ".rds", ".rda", ".json")


def read_table(path: str | os.PathLike[str]) -> Any:
    """A frame of the file's rows. A file is Parquet if its name says so, and otherwise CSV."""
    try:
        import duckdb

        from causalsym.tables.sheets import UNEVEN, table_in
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
        # DuckDB finds the separator and nothing else: left to itself it skips rows, renames
        # columns and turns yes and no into booleans. It is strict by default; asking for
        # strict_mode here makes DuckDB 2.0 misread CRLF.
        sheet = engine.read_csv(
            exact,
            header=False,
            skiprows=0,
            comment="",
            all_varchar=True,
            quotechar='"',
            escapechar='"',
            hive_partitioning=False,
        ).to_arrow_table()
    except duckdb.Error as error:
        raise DataError(f"{path} cannot be read: {_cause(error) or UNEVEN}") from error
    return table_in(sheet, str(path))


def _cause(error: Exception) -> str | None:
    """DuckDB names the line, quotes it, says what is wrong, then lists its own options."""
    if "not utf-8 encoded" in str(error):
        return "it is not UTF-8 text; save it as CSV in UTF-8"
    if "state machine" in str(error) or "when sniffing" in str(error):
        return None
    report = str(error).split("\nPossible")[0].removeprefix("Invalid Input Error: ")
    lines = [line[:200] for line in report.splitlines() if line.strip()]
    return "; ".join(lines[:2] + lines[2:][-1:])
