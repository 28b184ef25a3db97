"""`greenbook metrics compute`"""

from __future__ import annotations

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from greenbook.cli.metrics.arguments import compute_arguments
from greenbook.cli.metrics.shared import catalog_option, connected, load_catalog, working
from greenbook.core.errors import InputError
from greenbook.core.printable import printable, printable_json
from greenbook.terminal import notices
from greenbook.terminal.columns import as_columns

if TYPE_CHECKING:
    from greenbook.metrics import MetricResult

PERIODS = ("all_time", "hourly", "daily", "weekly", "monthly", "quarterly", "yearly")
FORMATS = ("table", "csv", "json", "parquet")


@click.command()
@click.argument("names", metavar="METRIC...", nargs=-1, required=True)
@catalog_option
@click.option("--by", multiple=True, metavar="NAME", help="A slice, two as 'a|b', or an entity.")
@click.option("--segment", multiple=True, metavar="NAME[=KEY]", help="A segment, and its join key.")
@click.option("--entity", metavar="COLUMN", help="An entity, even if a slice has its name.")
@click.option("--period", type=click.Choice(PERIODS), default="all_time", help="The rows' periods.")
@click.option("--from", "first", metavar="DAY", help="The first day, as in 2024-01-01.")
@click.option("--to", "last", metavar="DAY", help="The last day, which is included.")
@click.option("--where", multiple=True, metavar="FILTER", help="NAME=VALUE, or an SQL condition.")
@click.option("--fill", is_flag=True, help="Show periods that have no rows.")
@click.option("--running", is_flag=True, help="Count from the window's start to each period's end.")
@click.option("--compare", metavar="previous|year|DAY..DAY", help="What to compare with.")
@click.option("--top", type=click.IntRange(1), metavar="N", help="Keep the N highest.")
@click.option("--bottom", type=click.IntRange(1), metavar="N", help="Keep the N lowest.")
@click.option("--within", metavar="NAME", help="Rank or share within each value of this.")
@click.option("--share", is_flag=True, help="Add each part's share of the total.")
@click.option("--distribution", is_flag=True, help="Add percentiles over the parts.")
@click.option("--drivers", is_flag=True, help="Add each part's contribution to the change.")
@click.option("--week-start", metavar="WEEKDAY", help="In place of the catalog's setting.")
@click.option("--fiscal-year-start", metavar="MONTH", help="In place of the catalog's setting.")
@click.option("--time-zone", metavar="ZONE", help="In place of the catalog's setting.")
@click.option("--sql", is_flag=True, help="Print the SQL in place of the rows.")
@click.option("--format", "form", type=click.Choice(FORMATS), help="By default, a table.")
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Write here. Its suffix is the default format.",
)
def compute(
    names: tuple[str, ...],
    folder: Path,
    *,
    sql: bool,
    form: str | None,
    output: Path | None,
    **flags: Any,
) -> None:
    """Compute metrics. --by, --segment and --where can be repeated."""
    suffix = output.suffix.lower()[1:] if output else ""
    form = form or (suffix if suffix in FORMATS else "table")
    if form == "parquet" and not (output or sql) and sys.stdout.isatty():
        raise InputError("Parquet is binary. Redirect it to a file, or add --output FILE.")
    from greenbook.metrics import MetricCompute

    cache = load_catalog(folder)
    calendar = {name: flags.pop(name) for name in ("week_start", "fiscal_year_start", "time_zone")}
    with connected(folder) as connections:
        with working("Computing"):
            engine = MetricCompute(cache, connections, **calendar)
            result = engine.compute(names, **compute_arguments(cache, **flags))
            content = f"{result.sql}\n".encode() if sql else _content(result, form, output)
        if output:
            output.write_bytes(content)
        elif sys.stdout.isatty() and (sql or form != "table"):
            print(printable(content.decode()), end="")
        else:
            sys.stdout.buffer.write(content)
        sys.stdout.flush()
        for period in result.partial_periods:
            notices.warn(str(period))
        if not (sql or result.to_pyarrow().num_rows):
            notices.warn("No rows match. Check the filters and the days.")


def _content(result: MetricResult, form: str, output: Path | None) -> bytes:
    from greenbook.metrics import writing

    table, text, data = result.to_pyarrow(), io.StringIO(), io.BytesIO()
    match form:
        case "parquet":
            writing.write_parquet(table, data)
        case "csv":
            writing.write_csv(table, text)
        case "json":
            text.write(printable_json(writing.rows_as_objects(table)) + "\n")
        case _ if table.num_rows:
            headings, rows = writing.readable(table, result.query.by_entity)
            text.write(as_columns(headings, rows, on_screen=not output))
    return data.getvalue() or text.getvalue().encode()
