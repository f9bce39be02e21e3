"""Reads a data file with the library that its suffix calls for, or else as delimited text."""

import glob
import os
import re
from base64 import b64decode
from collections.abc import Callable
from pathlib import Path
from typing import Any

from causalsym.errors import CausalsymError, DataError, MissingExtraError, suggestion
from causalsym.files import FileName, as_path, decode
from causalsym.render.prose import listed
from causalsym.tables.labels import with_labels
from causalsym.tables.levels import Declared

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SHEET_NAME = re.compile(rf"(.+(?:{'|'.join(map(re.escape, _WORKBOOKS))}))#(.+)", re.IGNORECASE)
_PYREADSTAT = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
_UNREAD = (".rds", ".rda", ".rdata", ".json", ".jsonl", ".pkl", ".pickle", ".zip", ".xz", ".7z")


def locate(name: FileName) -> tuple[Path, str | None]:
    """Return the absolute path that `name` means, and the sheet of `book.xlsx#sheet` or None."""
    path, sheet = as_path(name, DataError), None
    if not os.path.exists(path) and (parts := _SHEET_NAME.fullmatch(str(path))):
        path, sheet = Path(parts[1]), parts[2]
    if not os.path.isfile(path):
        advice = ": for a folder of Parquet files, pass a frame" * os.path.isdir(path)
        raise DataError(
            f"{name} is not a file{advice}" if os.path.exists(path) else f"there is no file {name}"
        )
    return path.absolute(), sheet


def read_table(name: FileName, variables: Declared | None = None) -> Any:
    """Return a frame of the file's rows. The graph's `variables` help to find sheet and header."""
    (path, sheet), variables = locate(name), variables or {}
    suffix = path.suffix.lower()
    if suffix in _UNREAD:
        raise DataError(f"{name} is in a format that is not read: save it as CSV or Parquet")
    try:
        if suffix in _WORKBOOKS:
            return _read_workbook(path, str(name), sheet, variables)
        if suffix in _READERS:
            return _READERS[suffix](path, str(name))
        return _read_text(path, str(name), variables)
    except ImportError:
        raise MissingExtraError("reading a data file", "data") from None
    except CausalsymError:
        raise
    except Exception as error:  # Every library has exceptions of its own.
        cause = " ".join(str(error).split("\n\n")[0].split())[:300]
        raise DataError(f"{name} cannot be read: {cause}") from error


def _read_text(path: Path, name: str, variables: Declared) -> Any:
    import pyarrow as pa

    from causalsym.tables.reading.delimited import split_text
    from causalsym.tables.reading.sheets import table_in

    with pa.input_stream(path) as file:  # It unpacks .gz, .bz2 and .zst.
        text = decode(file.read(), name, DataError)
    text = text.replace("\n\ufeff", "\n")  # Files that were joined each bring a byte-order mark.
    return table_in(*split_text(text, name), name, variables)


def _read_workbook(path: Path, name: str, chosen: str | None, variables: Declared) -> Any:
    """Read the sheet `chosen`, or else the visible sheet whose header names the most variables."""
    import fastexcel

    from causalsym.tables.reading.sheets import cells_as_text, names_in_header, table_in

    book = fastexcel.read_excel(path)
    if chosen is not None and chosen not in book.sheet_names:
        hint = suggestion(chosen, book.sheet_names) or f"; it has {listed(book.sheet_names)}"
        raise DataError(f"{path.name} has no sheet {chosen}{hint}")
    sheets = [
        book.load_sheet(sheet, header_row=None, dtypes="string")
        for sheet in ([chosen] if chosen else book.sheet_names)
    ]
    sheets = [sheet for sheet in sheets if sheet.height and (chosen or sheet.visible == "visible")]
    if not sheets:
        raise DataError(f"{name} has no rows")
    named = [names_in_header(sheet.to_arrow(), variables) for sheet in sheets]
    sheets = [sheet for sheet, count in zip(sheets, named, strict=True) if count == max(named)]
    if len(sheets) > 1:
        raise DataError(
            f"{name} has the sheets {listed([sheet.name for sheet in sheets])}: "
            f'name one, as in "{name}#{sheets[0].name}"'
        )
    readings = [
        sheets[0].to_arrow(),
        book.load_sheet(sheets[0].name, header_row=None, dtypes="float").to_arrow(),
        book.load_sheet(sheets[0].name, header_row=None, dtypes="boolean").to_arrow(),
    ]
    columns, as_text = zip(*map(cells_as_text, *[each.columns for each in readings]), strict=True)
    return table_in(list(columns), as_text, None, name, variables)


def _read_labelled(path: Path, name: str) -> Any:
    """Read a Stata, SPSS or SAS file, with its value labels as labelled levels."""
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyreadstat

    from causalsym.tables.levels import seldom_repeat

    read = getattr(pyreadstat, _PYREADSTAT[path.suffix.lower()])
    columns, about = read(str(path), output_format="dict")
    labels = about.variable_value_labels
    if path.suffix.lower() == ".sas7bdat":
        # SAS keeps value labels in a file of their own.
        catalogs = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")]
        if catalog := next(filter(Path.is_file, catalogs), None):
            formats = pyreadstat.read_sas7bcat(str(catalog), output_format="dict")[1].value_labels
            labels = {column: formats.get(key) for column, key in about.variable_to_label.items()}
    arrays = {column: pa.array(values, from_pandas=True) for column, values in columns.items()}
    for column, array in arrays.items():
        measure = about.variable_measure.get(column)
        is_nominal = measure in ("nominal", "ordinal") and pa.types.is_floating(array.type)
        if labels.get(column) or is_nominal:
            codes = array.drop_null().unique()
            if levels := with_labels(codes.to_pylist(), labels.get(column) or {}):
                arrays[column] = pa.array(levels).take(pc.index_in(array, codes))
            # Measurements are often left marked as nominal, so the values must look like codes.
            elif is_nominal and codes == pc.floor(codes) and not seldom_repeat(codes, array):
                arrays[column] = array.dictionary_encode()
    return pa.table(arrays)


def _read_parquet(path: Path, name: str) -> Any:
    """Open a Parquet file as a DuckDB relation, so that only the needed columns are read.

    A file whose names or types DuckDB would alter is read whole, with pyarrow.
    """
    import duckdb
    from pyarrow import ipc, parquet, py_buffer, types

    with parquet.ParquetFile(path) as file:
        schema = file.schema_arrow
        described = (schema.pandas_metadata or {}).get("columns", ())
        factors = [c["field_name"] for c in described if c["pandas_type"] == "categorical"]
        # Parquet has no factor of numbers, but Arrow's writers keep their own schema beside it.
        if stored := (file.metadata.metadata or {}).get(b"ARROW:schema"):
            written = ipc.read_schema(py_buffer(b64decode(stored)))
            factors += [column.name for column in written if hasattr(column.type, "index_type")]
        coded = [c for c in schema if c.name in factors and not hasattr(c.type, "value_type")]
        # To DuckDB, x and X are one name, and a factor or a duration is a column of numbers.
        is_altered = coded or any(map(types.is_duration, schema.types))
        if is_altered or len(set(map(str.lower, schema.names))) < len(schema.names):
            table = file.read()
            for column in coded:
                place = schema.get_field_index(column.name)
                table = table.set_column(place, column.name, table[place].dictionary_encode())
            return table
    engine = duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    )
    # DuckDB takes a name as a pattern, and a folder called a=1 as a column.
    return engine.read_parquet(glob.escape(str(path)), hive_partitioning=False)


def _read_feather(path: Path, name: str) -> Any:
    from pyarrow import feather

    return feather.read_table(path)


_READERS: dict[str, Callable[[Path, str], Any]] = {
    **dict.fromkeys(_PYREADSTAT, _read_labelled),
    **dict.fromkeys((".parquet", ".pq"), _read_parquet),
    **dict.fromkeys((".feather", ".arrow", ".ipc"), _read_feather),
}
