"""`greenbook metrics ask` and `define`: the ordinary chat, with the shipped bots."""

from typing import Any

import click

from greenbook.chat.protocol import ASK_CATALOG, ASK_FILE, DEFINE
from greenbook.cli.flags import Flags, chat_flags
from greenbook.core.errors import InputError

_catalog = click.option(
    "-C", "--catalog", metavar="DIR", help="The catalog's folder. Default: the working folder."
)


@click.command()
@_catalog
@click.option("--data", metavar="FILE", help="Ask about a data file, with a drafted catalog.")
@click.option(
    "--output",
    metavar="FILE",
    help="Also write the result: .png, .svg, .html, .xlsx, .csv, .json or .parquet.",
)
@chat_flags
def ask(catalog: str | None, data: str | None, output: str | None, **flags: Any) -> int:
    """Ask a QUESTION about your data. Plain questions need no model."""
    if catalog and data:
        raise InputError("-C and --data each say what to ask about. Use one of them.")
    return _converse(ASK_FILE if data else ASK_CATALOG, data or catalog, flags, output)


@click.command()
@_catalog
@chat_flags
def define(catalog: str | None, **flags: Any) -> int:
    """Draft, change or delete a metric, slice or segment from a sentence."""
    return _converse(DEFINE, catalog, flags)


def _converse(kind: str, path: str | None, flags: dict[str, Any], output: str | None = None) -> int:
    from greenbook.cli.converse import converse_about

    return converse_about(kind, path, Flags(**flags), output)
