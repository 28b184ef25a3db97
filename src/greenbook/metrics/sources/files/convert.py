"""One CSV file or sheet, turned into one typed Parquet file."""

import csv
from pathlib import Path

from greenbook.core.errors import InputError
from greenbook.core.host import current_host
from greenbook.metrics.sources.files.columns import GridColumn, shape_groups
from greenbook.metrics.sources.files.grid import Grid
from greenbook.metrics.sources.files.layout import CsvText, column_names
from greenbook.metrics.sources.files.quoting import read_layout
from greenbook.metrics.sources.files.session import Connection, literal, quoted
from greenbook.metrics.sources.files.sidecar import format_of
from greenbook.metrics.sources.files.totals import drop_totals
from greenbook.metrics.sources.files.transcode import transcode
from greenbook.metrics.sources.files.unpivot import unpivot
from greenbook.metrics.sources.files.value_formats import define_macros
from greenbook.metrics.sources.files.view import FilePart, written_name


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
