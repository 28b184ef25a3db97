"""Where `compute` and `sql` write, and in what format."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from greenbook.chat.terminal import notices
from greenbook.chat.terminal.tables import as_columns
from greenbook.core.errors import InputError
from greenbook.core.files.writing import is_regular_file, output_file
from greenbook.core.text.printable import printable

if TYPE_CHECKING:
    import pyarrow as pa

    from greenbook.data.result import Result
    from greenbook.metrics import MetricResult, SelectResult

DRAWN = ("png", "svg", "html")
FORMATS = ("table", "csv", "json", "parquet", "xlsx", *DRAWN)
_BINARY = {"parquet": "Parquet", "xlsx": "An xlsx workbook", "png": "A PNG image"}
_SUFFIXES = {"pq": "parquet", "htm": "html"} | {name: name for name in FORMATS}
# Formats that are not written here. Any other suffix, such as .txt, gets the plain table.
_OTHER_TEXT = ("tsv", "tab", "jsonl", "ndjson", "xml", "md", "yaml", "yml")
_OTHER_BINARY = (
    *("xls", "xlsm", "xlsb", "ods", "numbers", "pdf", "doc", "docx", "jpg", "jpeg"),
    *("gif", "webp", "gz", "bz2", "xz", "zst", "zip", "arrow", "feather", "orc", "avro"),
    *("db", "duckdb", "sqlite", "sqlite3"),
)

format_option = click.option(
    "--format", "form", type=click.Choice(FORMATS), help="By default, a table."
)
output_option = click.option(
    "--output",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    metavar="FILE",
    help="Write here. Its suffix is the default format.",
)


def choose_format(asked: str | None, output: Path | None, *, sql: bool) -> str:
    """Return one of FORMATS, or `sql`. Refuse a file suffix that would misname the content."""
    suffix = output.suffix.lower()[1:] if output else ""
    asked, named = "sql" if sql else asked, _SUFFIXES.get(suffix)
    if suffix in _OTHER_BINARY or (suffix in _OTHER_TEXT and not asked):
        raise InputError(
            f"Greenbook does not write .{suffix} files. End the name in .csv, .json, .parquet, "
            ".xlsx, .txt, .html, .png or .svg."
        )
    if asked and named and asked != named and {asked, named} & set(_BINARY):
        flag = "--sql" if sql else f"--format {asked}"
        raise InputError(f"{flag} does not write a .{suffix} file. Leave it out, or rename that.")
    form = asked or named or "table"
    if not output:
        _check_not_binary_on_terminal(form, sys.stdout.buffer)
    return form


def write_result(result: MetricResult, form: str, layout: str, output: Path | None) -> int:
    """Write the result, and return its number of rows."""
    from greenbook.metrics import long_layout, readable, wide_layout, without_totals

    table = result.to_table()
    if form == "table":
        table = without_totals(table) if layout == "wide" else table
        # Scripts may read a table in a pipe or a file, so there a period stays its first day.
        is_for_person = not output and sys.stdout.isatty()
        headings, rows = readable(table, calendar=result.calendar, name_periods=is_for_person)
        write_text(as_columns(headings, rows, on_screen=not output) if rows else "", output)
        return len(rows)
    table = wide_layout(table, result.query.metrics) if layout == "wide" else long_layout(table)
    _export(table, form, output)
    return len(table)


def write_rows(result: SelectResult, form: str, output: Path | None) -> None:
    from greenbook.metrics import format_value

    table = result.to_pyarrow()
    if form in DRAWN:
        from greenbook.data.select import ad_hoc_result

        draw(ad_hoc_result(result), form, output)
        return
    if form != "table":
        _export(table, form, output, result.formats)
        return

    def text(value: object, name: str) -> str:
        if name in result.formats and isinstance(value, int | float | Decimal):
            return format_value(float(value), result.formats[name])
        if isinstance(value, float):  # without the noise that a sum leaves in the last digits
            value = float(f"{value:.15g}")
        return "" if value is None else str(value)

    columns = [
        [text(value, name) for value in column.to_pylist()]
        for name, column in zip(table.column_names, table.columns, strict=True)
    ]
    rows = list(map(list, zip(*columns, strict=True)))
    write_text(as_columns(table.column_names, rows, on_screen=not output) if rows else "", output)


def draw(result: Result, form: str, output: Path | None) -> None:
    from greenbook.data.display.files import rendered

    content = rendered(result, form, output.stem if output else "")
    with _opened(output) as stream:
        _check_not_binary_on_terminal(form, stream)
        stream.write(content)
        stream.flush()


def _export(
    table: pa.Table, form: str, output: Path | None, formats: Mapping[str, str] | None = None
) -> None:
    from greenbook.metrics import write_table

    with _opened(output) as stream:
        _check_not_binary_on_terminal(form, stream)
        changed = write_table(
            table, stream, form, show_controls=not is_regular_file(stream), formats=formats
        )
        stream.flush()
    if changed:
        notices.warn(
            "Control characters in the data were replaced, since a pipe may end at a terminal. "
            "--output FILE keeps them."
        )


def write_text(text: str, output: Path | None) -> None:
    with _opened(output) as stream:
        stream.write((text if is_regular_file(stream) else printable(text)).encode())
        stream.flush()


def _opened(output: Path | None) -> AbstractContextManager[BinaryIO]:
    return output_file(output) if output else nullcontext(sys.stdout.buffer)


def _check_not_binary_on_terminal(form: str, stream: BinaryIO) -> None:
    if form in _BINARY and stream.isatty():
        raise InputError(f"{_BINARY[form]} is binary. Redirect it to a file, or add --output FILE.")
