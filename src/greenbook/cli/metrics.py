"""`greenbook metrics`. The metrics package is slow to import, so each command does that itself."""

from __future__ import annotations

import io
import re
import shlex
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from greenbook.core.errors import ExitStatus, InputError
from greenbook.core.host import current_host
from greenbook.core.printable import one_line, printable, printable_json
from greenbook.terminal import notices
from greenbook.terminal.style import can_draw, has_color, size_of

if TYPE_CHECKING:
    from greenbook.metrics import ConnectionManager, Filter, MetricResult, SpecCache

PERIODS = ("all_time", "hourly", "daily", "weekly", "monthly", "quarterly", "yearly")
FORMATS = ("table", "csv", "json", "parquet")
_NAME_AND_VALUE = r"(\w[\w -]*?(?:\(\w+\))?)(!?=)(\S.*)"
_SIGN_OF_SQL = (
    r"""[=<>;"]|(?<!\w)'|'(?!\w)|\w\(|\b(AND|OR)\b"""
    r"|(?i:\(\s*(select|from|with)\b|\b(and|or)\b.*\b(is|not|like|in|between)\b)"
)

catalog_option = click.option(
    "-C",
    "--catalog",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    metavar="DIR",
    help="The catalog's folder. By default, the working folder.",
)


@click.group()
def metrics() -> None:
    """Define a number once in YAML, and compute it from files or databases."""


@metrics.command()
@click.argument("file", type=click.Path(dir_okay=False))
@catalog_option
def init(file: str, folder: Path) -> None:
    """Draft a catalog from a CSV, TSV, Parquet, xlsx or DuckDB file."""
    from greenbook.metrics import SpecCache
    from greenbook.metrics.draft import write_draft

    with working("Drafting"):
        target = write_draft(file, folder)
    drafted = SpecCache.from_yaml(target)
    print(printable(str(target)))
    words = ["greenbook", "metrics", "compute", *list(drafted.metrics)[:2]]
    words += [word for name in list(drafted.slices)[:1] for word in ("--by", name)]
    words += [] if folder == Path() else ["-C", str(folder)]
    counts = (
        f"{_counted(len(drafted.metrics), 'metric')} and {_counted(len(drafted.slices), 'slice')}"
    )
    notices.note(f"Drafted {counts}. Try: {shlex.join(words)}")


@metrics.command("list")
@catalog_option
def list_(folder: Path) -> None:
    """List the catalog's metrics, slices and segments."""
    rows = []
    for spec in load_catalog(folder).specs:
        aliases = f" (also {', '.join(spec.aliases)})" if spec.aliases else ""
        rows.append([spec.kind, spec.name, f"{spec.description}{aliases}"])
    print(_table_text(["kind", "name", "description"], rows), end="")


@metrics.command()
@catalog_option
def check(folder: Path) -> int:
    """Try every spec against its real tables."""
    from greenbook.metrics.check import check_spec

    cache = load_catalog(folder)
    with connected(folder) as connections, working("Checking"):
        found = {each: None for s in cache.specs for each in check_spec(s, cache, connections)}
    for problem in found:
        print(printable(str(problem)))
    warnings = sum(problem.is_warning for problem in found)
    print(
        f"Checked {_counted(len(cache.specs), 'spec')}: "
        f"{_counted(len(found) - warnings, 'problem')}, {_counted(warnings, 'warning')}."
    )
    return ExitStatus.BAD_INPUT if len(found) > warnings else ExitStatus.COMPLETE


@metrics.command()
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
            result = engine.compute(names, **_arguments(cache, **flags))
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


def load_catalog(folder: Path) -> SpecCache:
    from greenbook.metrics import SpecCache

    cache = SpecCache.from_folder(folder)
    if not cache.specs:
        raise InputError(
            f"There are no specs under {cache.folder}. Name a catalog with -C DIR, or draft one "
            "with `greenbook metrics init FILE`."
        )
    return cache


@contextmanager
def connected(folder: Path) -> Iterator[ConnectionManager]:
    from greenbook.metrics import ConnectionManager

    with closing(ConnectionManager.for_catalog(folder.expanduser())) as connections:
        try:
            yield connections
        except KeyboardInterrupt:
            connections.cancel()
            raise


@contextmanager
def working(label: str) -> Iterator[None]:
    """Quick work shows nothing. Anything longer shows what it is doing, and for how long."""
    host = _Progress(label)
    token, ticker = current_host.set(host), threading.Thread(target=host.tick, daemon=True)
    ticker.start()
    try:
        yield
    finally:
        host.done.set()
        ticker.join()
        current_host.reset(token)


class _Progress:
    def __init__(self, label: str) -> None:
        self.done = threading.Event()
        self._label, self._step = label, ("", 0, 0)
        self._line, self._lock = notices.PassingLine(), threading.Lock()

    def tick(self) -> None:
        started = time.monotonic()
        is_live = can_draw(sys.stderr)
        self.done.wait(0.4 if is_live else 2)
        while not self.done.wait(0.1):
            label, done, total = self._step
            clock = f" ({time.monotonic() - started:.0f} s; Ctrl-C cancels)" if is_live else "…"
            with self._lock:
                self._line.show(f"{label or self._label}{clock}", done, total)
        self._line.clear()

    def notice(self, text: str) -> None:
        with self._lock:
            self._line.clear()
            notices.warn(text)

    def progress(self, label: str, done: int = 0, total: int = 0) -> None:
        self._step = label, done, total

    async def confirm(self, question: str, tool: str | None = None) -> bool:
        return False


def _arguments(cache: SpecCache, **flags: Any) -> dict[str, Any]:
    """From flags to the arguments of `MetricCompute.compute`. Most have the same name."""
    flags |= _breakdowns(cache, flags.pop("by"), flags.pop("segment"), flags.pop("entity"))
    flags["filters"], flags["where"] = _filters(cache, flags["where"])
    flags["period_type"] = flags.pop("period")
    flags["time_window"] = _window(flags.pop("first"), flags.pop("last"))
    if ".." in (flags["compare"] or ""):
        flags["compare"] = _window(*flags["compare"].split("..", 1))
    within = flags["within"] or ""
    if spec := cache.find("slice", within) or cache.find("segment", within):
        flags["within"] = within if within == flags["by_entity"] else spec.name
    return flags


def _breakdowns(
    cache: SpecCache, by: Sequence[str], segment: Sequence[str], entity: str | None
) -> dict[str, Any]:
    from greenbook.metrics import UnknownNameError

    entities = {name.casefold(): name for s in cache.metrics.values() for name in s.entities}
    slices, segments, chosen = [], list(segment), {entity} if entity else set()
    for name in by:
        if "|" in name or cache.find("slice", name):
            slices.append(name)
        elif cache.find("segment", name.partition("=")[0]):
            segments.append(name)
        elif name.casefold() in entities:
            chosen.add(entities[name.casefold()])
        else:
            known = [*cache.slices, *cache.segments, *entities.values()]
            raise UnknownNameError("slice, segment or entity", name, dict.fromkeys(known))
    if len(chosen) > 1:
        raise InputError(f"A query has one entity at most. Choose {' or '.join(sorted(chosen))}.")
    pairs = (each.partition("=") for each in segments)
    return {
        "slices": slices,
        "segments": [{name: key} if key else name for name, _, key in pairs],
        "by_entity": next(iter(chosen), None),
    }


def _filters(cache: SpecCache, texts: Sequence[str]) -> tuple[list[Filter], str | None]:
    """A name that is given several values may have any of them."""
    from greenbook.metrics import Filter, UnknownNameError
    from greenbook.metrics.specs.expressions import parse_condition
    from greenbook.metrics.specs.model import OTHER

    values: dict[tuple[str, str], list[str]] = {}
    conditions = []
    for text in texts:
        match = re.fullmatch(_NAME_AND_VALUE, text.strip())
        name, sign, value = match.groups() if match else ("", "", "")
        spec = cache.find("slice", name) or cache.find("segment", name.partition("(")[0])
        is_sql = re.search(r"(?i)[(]|\b(not|and|or)\s| -|- ", name) and not spec
        if not match or is_sql or re.search(_SIGN_OF_SQL, value):
            parse_condition(text)
            conditions.append(text)
            continue
        known = [each.name for each in getattr(spec, "values", ())]
        if known and value not in (*known, OTHER):
            raise UnknownNameError(f"value of '{name}' called", value, known)
        values.setdefault((name, sign), []).append(value)
    filters = [
        Filter(name, tuple(some), "in" if sign == "=" else "not in")
        for (name, sign), some in values.items()
    ]
    if len(conditions) > 1:  # each is known to be one whole expression
        return filters, " AND ".join(f"({text}\n)" for text in conditions)
    return filters, next(iter(conditions), None)


def _window(first: str | None, last: str | None) -> tuple[date | None, date | None]:
    """Both days are included here, whereas the engine excludes a window's end."""
    start, end = _day(first), _day(last)
    if start and end and start > end:
        raise InputError(f"The window is reversed: {start} comes after {end}. Swap the two days.")
    return start, end + timedelta(1) if end and end < date.max else end


def _day(text: str | None) -> date | None:
    try:
        return None if text is None else date.fromisoformat(text.strip())
    except ValueError:
        raise InputError(f"'{text}' is not a day. Write it as 2024-03-31.") from None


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
            text.write(_table_text(headings, rows, on_screen=not output))
    return data.getvalue() or text.getvalue().encode()


def _table_text(headings: list[str], rows: list[list[str]], *, on_screen: bool = True) -> str:
    """Plain columns, unless they are too wide for the terminal: the Markdown table can wrap."""
    from greenbook.core.tables import markdown_table
    from greenbook.terminal.markdown import render
    from greenbook.terminal.markdown.spans import cells

    lines = [[one_line(cell, 1000) for cell in row] for row in (headings, *rows)]
    widths = [max(map(cells, column)) for column in zip(*lines, strict=True)]
    room = size_of(sys.stdout).columns
    if on_screen and can_draw(sys.stdout) and sum(widths) + 2 * (len(widths) - 1) > room:
        return render(markdown_table(headings, rows), room, has_color(sys.stdout))
    on_right = [
        rule == "---:" for rule in markdown_table(headings, rows).split("\n")[1].split()[1::2]
    ]
    for line in lines:
        for place, cell in enumerate(line):
            gap = " " * (widths[place] - cells(cell))
            line[place] = gap + cell if on_right[place] else cell + gap
    return "".join("  ".join(line).rstrip() + "\n" for line in lines)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
