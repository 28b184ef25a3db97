"""`greenbook metrics compute`"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from greenbook.chat.terminal import notices
from greenbook.cli.metrics.arguments import query_of
from greenbook.cli.metrics.output import (
    DRAWN,
    choose_format,
    draw,
    format_option,
    output_option,
    write_result,
    write_text,
)
from greenbook.cli.metrics.shared import (
    catalog_option,
    connected,
    load_catalog,
    scope_option,
    showing_progress,
)

PERIODS = ("all_time", "hourly", "daily", "weekly", "monthly", "quarterly", "yearly")


@click.command()
@click.argument("names", metavar="METRIC...", nargs=-1, required=True)
@catalog_option
@scope_option
@click.option(
    "--by",
    multiple=True,
    metavar="NAME",
    help="A slice, segment or entity. 'a|b|c' crosses them, and 'city(billing)' names a role.",
)
@click.option("--segment", multiple=True, metavar="NAME[=KEY]", help="A segment, and its join key.")
@click.option("--entity", metavar="COLUMN", help="An entity, even if a slice has its name.")
@click.option("--period", type=click.Choice(PERIODS), default="all_time", help="The rows' periods.")
@click.option("--from", "first", metavar="DAY", help="The first day, as in 2024-01-01.")
@click.option("--to", "last", metavar="DAY", help="The last day, which is included.")
@click.option("--where", multiple=True, metavar="FILTER", help="NAME=VALUE, or an SQL condition.")
@click.option("--having", multiple=True, metavar="TEST", help="Keep groups, as in 'revenue > 100'.")
@click.option("--fill", is_flag=True, help="Show periods that have no rows.")
@click.option("--running", is_flag=True, help="Count from the window's start to each period's end.")
@click.option("--compare", metavar="previous|year|DAY..DAY", help="What to compare with.")
@click.option("--top", type=click.IntRange(1), metavar="N", help="Keep the N highest.")
@click.option("--bottom", type=click.IntRange(1), metavar="N", help="Keep the N lowest.")
@click.option(
    "--rank-by",
    type=click.Choice(("value", "change", "change_ratio")),
    help="What --top and --bottom go by. By default, the value.",
)
@click.option(
    "--rank-over",
    type=click.Choice(("groups", "periods")),
    help="What they keep. By default the groups, or the periods if there are none.",
)
@click.option("--within", metavar="NAME", help="Rank or share within each value of this.")
@click.option("--share", is_flag=True, help="Add each part's share of the total.")
@click.option("--distribution", is_flag=True, help="Add percentiles over the parts.")
@click.option("--drivers", is_flag=True, help="Add each part's contribution to the change.")
@click.option("--week-start", metavar="WEEKDAY", help="In place of the catalog's setting.")
@click.option("--fiscal-year-start", metavar="MONTH", help="In place of the catalog's setting.")
@click.option("--time-zone", metavar="ZONE", help="In place of the catalog's setting.")
@click.option("--sql", is_flag=True, help="Print the SQL in place of the rows.")
@format_option
@click.option(
    "--layout",
    type=click.Choice(("long", "wide")),
    default="long",
    help="Wide has a column for each dimension and metric, and no totals.",
)
@output_option
def compute(
    names: tuple[str, ...],
    folder: Path,
    *,
    sql: bool,
    form: str | None,
    layout: str,
    output: Path | None,
    **flags: Any,
) -> None:
    """Compute metrics. --by, --segment, --where and --having can be repeated."""
    form = choose_format(form, output, sql=sql)
    from greenbook.metrics import MetricCompute, check_destination

    cache = load_catalog(folder)
    if output:
        check_destination(output, cache)
    calendar = {name: flags.pop(name) for name in ("week_start", "fiscal_year_start", "time_zone")}
    with connected(folder) as connections, showing_progress("Computing"):
        engine = MetricCompute(cache, connections, **calendar)
        result = engine.run(query_of(engine, names, cross=layout == "wide", **flags))
        if sql:
            statements, notes = result.sql, list(map(str, result.partial_periods))
        else:
            result.to_table()  # now, so that the database's memory is free before the writing
            notes = result.notes
            if form in DRAWN:
                from greenbook.data.execute import computed_result

                draw(computed_result(result, engine), form, output)
    if sql:
        write_text(f"{statements}\n", output)
    elif not (
        len(result.to_table()) if form in DRAWN else write_result(result, form, layout, output)
    ):
        notes.append("No rows match. Check the filters and the days.")
    for note in notes:
        notices.warn(note)
