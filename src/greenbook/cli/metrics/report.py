"""`greenbook metrics report`"""

from __future__ import annotations

import sys
from datetime import date
from pathlib import Path

import click

from greenbook.chat.terminal import notices
from greenbook.cli.metrics.shared import (
    catalog_option,
    data_option,
    opened,
    scope_option,
    showing_progress,
    today_option,
)
from greenbook.core.errors import ExitStatus, InputError
from greenbook.core.files.writing import output_file
from greenbook.core.text.printable import printable


@click.command()
@click.argument("report")
@catalog_option
@data_option
@scope_option
@today_option
@click.option(
    "--output",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    metavar="FILE",
    help="An .html or .xlsx file. Default: NAME-DAY.html, or stdout if that is redirected.",
)
def report(
    report: str, folder: Path, data: Path | None, today: date | None, output: Path | None
) -> int:
    """Run a REPORT, a YAML file of panels or the name of one in the catalog. No model is used.

    The exit status is 1 if a panel fails.
    """
    suffix = output.suffix.lower() if output else ".html"
    if suffix not in (".html", ".htm", ".xlsx"):
        raise InputError(
            f"A report cannot be written as {output}. End the name in .html or .xlsx. For a PDF, "
            "print the page from a browser."
        )
    from greenbook.bots.query.plain.certain import read_certain
    from greenbook.data.catalog import Catalog
    from greenbook.data.report.file import read_report, report_named
    from greenbook.data.report.run import run_report
    from greenbook.data.report.writing import report_html, report_workbook
    from greenbook.metrics import check_destination

    path = Path(report).expanduser()
    is_yaml = path.suffix.lower() in (".yaml", ".yml")
    with showing_progress("Running"), opened(folder, data) as (specs, connections):
        if is_yaml and not path.exists() and (folder / path).exists():
            path = folder / path
        is_file = is_yaml or path.name != report
        written = read_report(path) if is_file else report_named(report, specs)
        catalog = Catalog(specs, connections, today)
        if not output and sys.stdout.isatty():
            output = Path(f"{written.name}-{catalog.today}.html")
        if output:
            check_destination(output, specs)
        run = run_report(written, catalog, read_certain)
        content = report_workbook(run) if suffix == ".xlsx" else report_html(run).encode()
    if output:
        with output_file(output) as stream:
            stream.write(content)
        notices.note(printable(f"Wrote {output}."))
    else:
        sys.stdout.buffer.write(content)
    faults = [f"{e.title}: {e.error or e.warning}" for e in run.panels if e.error or e.warning]
    for each in filter(None, [run.warning, *faults]):
        notices.warn(each)
    return ExitStatus.FAILED if run.failures else ExitStatus.COMPLETE
