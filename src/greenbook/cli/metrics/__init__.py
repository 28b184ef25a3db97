"""`greenbook metrics`. The metrics package is slow to import, so each command does that itself."""

import click

from greenbook.cli.metrics import catalog, chat, compute, report, sql, test


@click.group(
    commands=[
        catalog.init,
        catalog.list_,
        catalog.check,
        compute.compute,
        sql.select,
        report.report,
        chat.ask,
        chat.define,
        test.test,
    ]
)
def metrics() -> None:
    """Define a number once in YAML, and compute it from files or databases."""
