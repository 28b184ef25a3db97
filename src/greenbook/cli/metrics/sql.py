"""`greenbook metrics sql`"""

from __future__ import annotations

from pathlib import Path

import click

from greenbook.chat.terminal import notices
from greenbook.cli.metrics.output import (
    choose_format,
    format_option,
    output_option,
    write_rows,
    write_text,
)
from greenbook.cli.metrics.shared import (
    catalog_option,
    data_option,
    opened,
    scope_option,
    showing_progress,
)


@click.command("sql")
@click.argument("statement")
@catalog_option
@scope_option
@data_option
@click.option(
    "--limit", type=click.IntRange(1), metavar="N", help="The most rows. Default: 100,000."
)
@click.option("--time-zone", metavar="ZONE", help="In place of the catalog's setting.")
@click.option("--sql", is_flag=True, help="Print the SQL that was run in place of the rows.")
@format_option
@output_option
def select(
    statement: str,
    folder: Path,
    *,
    data: Path | None,
    limit: int | None,
    time_zone: str | None,
    sql: bool,
    form: str | None,
    output: Path | None,
) -> None:
    """Run one SELECT over the columns that the tables list. It may use METRIC(name)."""
    form = choose_format(form, output, sql=sql)
    from greenbook.metrics import MetricCompute, check_destination

    with showing_progress("Running"), opened(folder, data) as (cache, connections):
        if output:
            check_destination(output, cache)
        engine = MetricCompute(cache, connections, time_zone=time_zone)
        result = engine.select(statement, limit=limit) if limit else engine.select(statement)
    if sql:
        write_text(f"{result.sql}\n", output)
        return
    write_rows(result, form, output)
    advice = ["--limit N gives more."] if result.is_cut else []
    for note in [*result.notes, *advice] if result.row_count else [*result.notes, "No rows match."]:
        notices.warn(note)
