"""One CSV file or sheet, turned into one typed Parquet file."""

import csv
import gzip
import io
import re
import zlib
from pathlib import Path

from greenbook.core.errors import InputError
from greenbook.core.host import current_host
from greenbook.core.text.decoding import encoding_of, is_unicode
from greenbook.metrics.sources.files.columns import GridColumn, shape_groups
from greenbook.metrics.sources.files.grid import Grid
from greenbook.metrics.sources.files.layout import CsvText, column_names, read_layout
from greenbook.metrics.sources.files.session import Connection, literal, quoted
from greenbook.metrics.sources.files.sidecar import SUFFIX, format_of
from greenbook.metrics.sources.files.totals import drop_totals
from greenbook.metrics.sources.files.unpivot import unpivot
from greenbook.metrics.sources.files.value_formats import define_macros
from greenbook.metrics.sources.files.view import FilePart, written_name

_CHUNK = 2**22
# Files joined with cat may go on in UTF-8, and one name would then count as two.
_MISREAD_UTF8 = re.compile("Ã[\xa0-\xbf]|â[€‚]")
_MARKUP = re.compile(rb"\W*<(\?xml|!doctype|html|head|meta|style|table)\b", re.IGNORECASE)


def convert(path: Path, sheet: str, scratch: Path, connection: Connection) -> FilePart:
    given = format_of(path)
    label = f"{path}#{sheet}" if sheet else str(path)
    text = CsvText(scratch / "text.csv", path, label, _is_workbook(path))
    current_host.get().progress(f"Reading {path.name}")
    if text.is_sheet:
        from greenbook.metrics.sources.files.workbook import write_sheet

        notes = write_sheet(text, sheet, given)
    elif sheet:
        raise InputError(f"{path} is not a workbook, so it has no sheet '{sheet}'.")
    else:
        notes = transcode(path, text.copy, given.encoding)
    define_macros(connection, given.missing)
    try:
        text, layout, about_quotes = read_layout(text, given)
        grid = Grid(connection, text, layout, given)
    except csv.Error as error:
        raise InputError(
            f"{label} cannot be split into cells ({error}). Check its quotes."
        ) from error
    drop_totals(grid)

    grid_columns = []
    names = unpivot(grid, column_names(layout.header, grid.width))
    for index, groups in enumerate(shape_groups(grid)):
        if groups or any(layout.header.cells[i] for i in grid.origins.get(index, [index])):
            grid_columns.append(GridColumn(grid, index, names[index], groups))
    conversions = [grid_column.conversion(grid_columns) for grid_column in grid_columns]

    parquet = scratch / "rows.parquet"
    values = ", ".join(f"{value} AS {quoted(column.name)}" for column, value in conversions)
    for grid_column in grid_columns:
        if grid_column.written:
            values += f", {grid_column.written} AS {quoted(written_name(grid_column.name))}"
    # Joins lose the file's order, which by date is what lets a query skip most of the rows.
    order = " ORDER BY cells.rowid" if "FROM days_" in values else ""
    connection.execute(
        f"COPY (SELECT {values} FROM cells{order}) TO {literal(parquet)} (FORMAT parquet)"
    )
    return FilePart(
        label,
        str(parquet),
        tuple(column for column, _ in conversions),
        tuple(f"{path.name}: {note}." for note in (*notes, *about_quotes, *grid.notes)),
    )


def _is_workbook(path: Path) -> bool:
    """Many programs export delimited text under the name .xls."""
    if path.suffix.lower() == ".xls":
        with path.open("rb") as file:
            return file.read(4) in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
    return path.suffix.lower() in (".xlsx", ".xlsm")


def transcode(path: Path, target: Path, given: str) -> list[str]:
    """Copy as UTF-8 with plain line ends, and return notes. `given` is the `encoding` setting."""
    try:
        with _open(path) as file:
            head = file.read(2**16)
        if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1")):
            raise InputError(
                f"{path} is not text. If it is xlsx, xls or Parquet, name it so. "
                "Save any other workbook as xlsx."
            )
        if _MARKUP.match(head.replace(b"\0", b"")):
            raise InputError(
                f"{path} is a web page or XML. Open it in a spreadsheet and save it as xlsx or CSV."
            )
        encoding = encoding_of(_first_block_beyond_ascii(path), str(path), given)
        _copy(path, target, encoding)
    except UnicodeError as error:
        raise _unknown(path) from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Get it again.") from error
    if given or is_unicode(encoding):
        return []
    return [f"read as {encoding}. If that is wrong, set `encoding` in {path.name}{SUFFIX}"]


def _open(path: Path) -> io.BufferedReader | gzip.GzipFile:
    with path.open("rb") as file:
        packed = file.read(2) == b"\x1f\x8b"
    return gzip.GzipFile(path) if packed else path.open("rb")


def _first_block_beyond_ascii(path: Path) -> bytes:
    """Empty if the whole file is ASCII."""
    with _open(path) as file:
        while block := file.read(_CHUNK):
            if not block.isascii() or b"\0" in block:
                return block + file.readline(_CHUNK)  # so that no character is cut in two
    return b""


def _copy(path: Path, target: Path, encoding: str) -> None:
    host, size = current_host.get(), path.stat().st_size
    with (
        _open(path) as raw,
        io.TextIOWrapper(raw, encoding) as text,
        target.open("w", encoding="utf-8", newline="") as copy,
    ):
        while chunk := text.read(_CHUNK):
            if "\0" in chunk or (encoding == "cp1252" and _MISREAD_UTF8.search(chunk)):
                raise _unknown(path)
            # Files joined with cat keep a byte-order mark before each header.
            copy.write(chunk.replace("\ufeff", "").replace("\x1a", ""))
            if size > _CHUNK:
                host.progress(f"Reading {path.name}", min(raw.tell(), size), size)


def _unknown(path: Path) -> InputError:
    return InputError(
        f"{path} is binary data, or text in an unknown or mixed encoding. Save it as UTF-8 text, "
        f"or set `encoding` in {path.name}{SUFFIX}."
    )
