"""`greenbook metrics init`, `list` and `check`"""

from __future__ import annotations

import shlex
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from greenbook.chat.terminal import notices
from greenbook.chat.terminal.tables import as_columns
from greenbook.cli.metrics.shared import (
    catalog_option,
    connected,
    load_catalog,
    scope_option,
    showing_progress,
)
from greenbook.core.errors import ExitStatus
from greenbook.core.scope import current_scope
from greenbook.core.text.printable import printable

if TYPE_CHECKING:
    from greenbook.metrics import AnySpec, SpecCache

_MAX_EXAMPLE_GROUPS = 30


@click.command()
@click.argument("data", nargs=-1, required=True, type=click.Path())
@click.option("--views", is_flag=True, help="Draft a database's views as well as its tables.")
@catalog_option
def init(data: tuple[str, ...], views: bool, folder: Path) -> None:
    """Draft a catalog from data files, a folder of them or a database.

    DATA is a CSV, TSV, Parquet, Excel, SQLite or DuckDB file, a folder, or a schema that
    connections.yaml reaches: postgres://SCHEMA or spark://DATABASE.
    """
    from greenbook.metrics import write_draft

    with showing_progress("Drafting"):
        target = write_draft(data, folder, views=views)
        cache = load_catalog(folder, warn=False)
        drafted = [spec for spec in _all(cache) if target.samefile(spec.origin.file or folder)]
        words = ["greenbook", "metrics", "compute", *_example(drafted, cache, folder)]
    print(printable(str(target)))
    words += [] if folder == Path() else ["-C", str(folder)]
    counts = Counter(spec.kind for spec in drafted)
    counts["join"] = sum(len(getattr(spec, "joins", ())) for spec in drafted)
    parts = [counted(counts[kind], kind) for kind in ("table", "join") if counts["table"]]
    parts.append(f"{counted(counts['metric'], 'metric')} and {counted(counts['slice'], 'slice')}")
    notices.note(f"Drafted {', '.join(parts)}. Try: {shlex.join(words)}")


def _example(drafted: list[AnySpec], cache: SpecCache, folder: Path) -> list[str]:
    """Return example arguments: two metrics of the first table, and a slice with few values."""
    from greenbook.metrics import MetricCompute, MetricSpec, SliceSpec

    metrics = [spec for spec in drafted if isinstance(spec, MetricSpec)]
    first = metrics[0]
    names = [m.name for m in metrics if (m.source, m.table) == (first.source, first.table)][:2]
    # The slices of the metrics' own table come first, and its time column is left out.
    is_joined = {
        spec.name: spec.table not in (None, first.table)
        for spec in drafted
        if isinstance(spec, SliceSpec) and (not spec.column or spec.column != first.timestamp_col)
    }
    with connected(folder) as connections:
        compute = MetricCompute(cache, connections)
        usable = [d for d in compute.dimensions(names) if d.kind == "slice" and d.name in is_joined]
        for dimension in sorted(usable, key=lambda each: is_joined[each.name]):
            values = compute.values([dimension], names, limit=_MAX_EXAMPLE_GROUPS)
            if len(values.get(dimension, ())) > 1 and not dimension.via:
                return [*names, "--by", dimension.name]
    return names


@click.command("list")
@catalog_option
def list_(folder: Path) -> None:
    """List the catalog's tables, metrics, slices and segments."""
    rows = []
    for spec in _all(load_catalog(folder)):
        aliases = f" (also {', '.join(spec.aliases)})" if spec.aliases else ""
        rows.append([spec.kind, spec.name, f"{_description(spec)}{aliases}"])
    print(as_columns(["kind", "name", "description"], rows), end="")


def _description(spec: AnySpec) -> str:
    from greenbook.metrics import TableSpec

    if not (isinstance(spec, TableSpec) and spec.joins):
        return spec.description
    joins = ", ".join(f"{join.to} as {join.role}" if join.role else join.to for join in spec.joins)
    return f"{spec.description} (joins {joins})" if spec.description else f"Joins {joins}"


@click.command()
@catalog_option
@scope_option
def check(folder: Path) -> int:
    """Try every spec against its real tables, and check the catalog's reports."""
    from greenbook.metrics import check_catalog, report_files

    cache = load_catalog(folder, warn=False)
    with connected(folder) as connections, showing_progress("Checking"):
        found = check_catalog(cache, connections)
        if reports := report_files(cache.paths):
            from greenbook.bots.query.plain.certain import read_certain
            from greenbook.data.catalog import Catalog
            from greenbook.data.report.run import check_reports

            found += check_reports(Catalog(cache, connections), read_certain)
    for problem in found:
        print(printable(str(problem)))
    warnings = sum(problem.is_warning for problem in found)
    also = f" and {counted(len(reports), 'report')}" if reports else ""
    print(
        f"Checked {counted(len(_all(cache)), 'spec')}{also}: "
        f"{counted(len(found) - warnings, 'problem')}, {counted(warnings, 'warning')}."
    )
    if cache.has_access and not current_scope():
        what = "a scope's rows" + " and the reports' queries" * bool(reports)
        notices.note(f"The access rules were checked. To check {what} too, add --scope.")
    return ExitStatus.BAD_INPUT if len(found) > warnings else ExitStatus.COMPLETE


def _all(cache: SpecCache) -> list[AnySpec]:
    return [*cache.tables.values(), *cache.specs]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
