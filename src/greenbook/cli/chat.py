"""`greenbook [QUESTION]`"""

from typing import Any

import click

from greenbook.cli.converse import converse
from greenbook.cli.flags import Flags, chat_flags
from greenbook.cli.root import SUBCOMMANDS
from greenbook.core import __version__

_COMMANDS = "\n".join(f"  {name:<11} {summary}" for name, summary in SUBCOMMANDS.items())


@click.command(epilog=f"\b\nCommands:\n{_COMMANDS}")
@chat_flags
@click.version_option(__version__, message="greenbook %(version)s")
def chat(**flags: Any) -> int:
    """Chat with a model, or answer one QUESTION. Piped input is attached to the question."""
    return converse(Flags(**flags))
