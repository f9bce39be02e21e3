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

        from causalsym.tables.sheets import table_in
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
        # All as text: left to guess, DuckDB renames columns, drops rows that start with #,
        # turns yes and no into booleans, and takes types from the first rows alone.
        sheet = engine.read_csv(
            exact,
            header=False,
            all_varchar=True,
            quotechar='"',
            escapechar='"',
            comment="",
            hive_partitioning=False,
        ).to_arrow_table()
    except duckdb.Error as error:
        if "Invalid unicode" in str(error):
            raise DataError(f"{path} is not UTF-8 text: save it as CSV in UTF-8") from error
        if "Error when sniffing" in str(error):
            raise DataError(
                f"{path} is not regular CSV: look for an unclosed quote, or line ends of two kinds"
            ) from error
        cause = "; ".join(str(error).strip().splitlines()[:3])
        raise DataError(f"{path} cannot be read: {cause}") from error
    return table_in(sheet, str(path))
