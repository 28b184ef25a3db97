"""`greenbook serve`"""

import os
import secrets
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from greenbook.chat.protocol import ASK_CATALOG, ASK_FILE, Setup
from greenbook.cli.model_choice import chosen_model
from greenbook.core.config import load_config
from greenbook.core.config.models import default_model
from greenbook.core.errors import InputError
from greenbook.core.paths import absolute, data_folder, from_any_folder
from greenbook.core.scope import scope_from_flags, scope_text
from greenbook.core.scratch import choose_scratch, delete_scratch, scratch_folder
from greenbook.core.secrets import add_secret
from greenbook.core.text.decoding import from_system

_DEFAULT_PORT = 8000
_positive = click.IntRange(min=1)


@click.command()
@click.option("-m", "--model", metavar="MODEL", help="The model, named as for a chat.")
@click.option("--bot", metavar="FILE.py:CLASS", help="Serve your own bot.")
@click.option("-C", "--catalog", metavar="DIR", help="Serve QueryBot on this catalog.")
@click.option("--data", metavar="FILE", help="Serve QueryBot on a data file.")
@click.option("--open", is_flag=True, help="Open the chat page in your browser.")
@click.option("--mcp", is_flag=True, help="Speak MCP: on stdio, or over HTTP with --port.")
@click.option(
    "--port", type=click.IntRange(0, 65535), metavar="N", help="Default: 8000. 0 takes a free one."
)
@click.option("--host", metavar="ADDRESS", help="Default: 127.0.0.1. Any other needs a token.")
@click.option("--token", metavar="T", help="Require this bearer token. Or GREENBOOK_SERVE_TOKEN.")
@click.option("--allow-host", multiple=True, metavar="NAME", help="Also answer to this host name.")
@click.option("--allow-origin", multiple=True, metavar="URL", help="Let this site's pages in.")
@click.option("--allow-sql", is_flag=True, help="Let clients read the catalog's listed columns.")
@click.option("--scope", multiple=True, metavar="NAME=VALUE", help="Whose rows every client sees.")
@click.option("--max-turns", type=_positive, metavar="N", help="Turns at once. Default: 128.")
@click.option(
    "--logbook",
    metavar="FILE",
    help="Where chats are kept: a file (serve.db) or a postgresql:// URL.",
)
@click.option("--no-save", is_flag=True, help="Keep chats only until the server stops.")
@click.option("-s", "--system", metavar="TEXT", help="The system prompt.")
@click.option("-T", "--tool", "tools", multiple=True, metavar="TOOL", help="Turn on a tool.")
@click.option("-o", "--option", multiple=True, metavar="NAME=VALUE", help="Set a model option.")
@click.option("--context-window", type=_positive, metavar="TOKENS", help="The model's window.")
def serve(**flags: Any) -> None:
    """Serve a bot as a chat page, and to OpenAI, AG-UI or MCP clients."""
    _check(flags)
    # Taken out of the environment, so that no tool's command can read it.
    token = os.environ.pop("GREENBOOK_SERVE_TOKEN", None)
    token = token if flags["token"] is None else flags["token"]
    is_shared = token is not None or flags["host"] or flags["allow_host"] or flags["allow_origin"]
    # Only the user's own browser gets this token, so it may see all that their terminal could.
    if is_private := flags["open"] and not is_shared:
        token = secrets.token_hex(24)
    add_secret(token)
    setup = _setup(flags)

    from greenbook.serve import process, service

    with ExitStack() as stack:
        choose_scratch(no_save=flags["no_save"])
        stack.callback(delete_scratch)
        folder = scratch_folder() or data_folder()
        port, logbook = flags["port"], flags["logbook"] or f"{folder}/serve.db"
        settings = process.ServerSettings(
            name=_name(flags, setup),
            logbook=logbook if "://" in logbook else absolute(logbook),
            is_mcp=flags["mcp"],
            host=flags["host"] or "127.0.0.1",
            port=_DEFAULT_PORT if port is None and not flags["mcp"] else port,
            token=token,
            allowed_hosts=flags["allow_host"],
            allowed_origins=flags["allow_origin"],
            max_turns=flags["max_turns"] or service.MAX_TURNS,
            allow_sql=flags["allow_sql"] or is_private,
            opens_page=flags["open"],
            takes_any_port=flags["open"] and port is None,
        )
        status = process.serve(setup, settings)
    sys.stderr.flush()
    os._exit(status)  # a thread that reads stdin, or runs a stuck tool, would keep us alive


def _check(flags: dict[str, Any]) -> None:
    if sum(flags[name] is not None for name in ("bot", "catalog", "data")) > 1:
        raise InputError("--bot, -C and --data each say what to serve. Use one of them.")
    if flags["logbook"] and flags["no_save"]:
        raise InputError("--logbook keeps chats, and --no-save does not. Use one of them.")
    if flags["open"] and flags["mcp"]:
        raise InputError("An MCP server has no page to open. Use --open or --mcp.")
    is_for_http = flags["host"] or flags["token"] or flags["allow_host"] or flags["allow_origin"]
    if flags["mcp"] and flags["port"] is None and is_for_http:
        raise InputError("MCP on stdio has no address and no token. Add --port N for HTTP.")


def _setup(flags: dict[str, Any]) -> Setup:
    config, bot, model = load_config(), flags["bot"], flags["model"]
    if flags["catalog"] is not None or flags["data"] is not None:
        kind = ASK_CATALOG if flags["data"] is None else ASK_FILE
        bot = f"{kind}:{absolute(flags['data'] or flags['catalog'] or '.')}"
        # An MCP client brings its own model. With the mock, QueryBot plans by code alone.
        model = model or ("mock" if flags["mcp"] else None)
    elif bot:
        bot = from_any_folder(bot)
    return Setup(
        chosen_model(model or default_model(config), config),
        system=config.system if flags["system"] is None else from_system(flags["system"]),
        bot=bot,
        tools=flags["tools"],
        options=tuple(map(from_system, flags["option"])),
        context_window=flags["context_window"],
        scope=scope_text(scope_from_flags(map(from_system, flags["scope"]))),
    )


def _name(flags: dict[str, Any], setup: Setup) -> str:
    """What a client's list of models shows."""
    if flags["bot"]:
        return from_system(flags["bot"].rpartition(":")[2])
    return from_system(Path(setup.bot).stem if setup.bot else setup.model.name)
