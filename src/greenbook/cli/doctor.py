"""`greenbook doctor`"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import click

from greenbook.agent.models.local.machine import llama_problem
from greenbook.chat.terminal.style import can_draw, has_color, size_of
from greenbook.core import __version__
from greenbook.core.config import Config, load_config
from greenbook.core.config.models import DEFAULT_FOR_KEY, SERVICES, default_model
from greenbook.core.distribution import is_installed
from greenbook.core.errors import ExitStatus, GreenbookError
from greenbook.core.logbook.database import damaged
from greenbook.core.logbook.store import Logbook
from greenbook.core.paths import config_file, logbook_file
from greenbook.core.text.printable import printable

_SECONDS_FOR_A_TURN = 60
_EXTRAS = {
    "agent-core": "pyarrow",
    "mcp": "mcp",
    "metrics": "duckdb",
    "postgres": "psycopg",
    "spark": "pyspark",
    "ibis": "ibis",
    "dbt": "metricflow",
    "serve": "ag_ui",
}


@click.command()
def doctor() -> int:
    """Check the set-up. This uses no network, runs no key command and changes nothing."""
    print(f"Greenbook {__version__}, Python {sys.version.split()[0]}, {sys.platform}")
    config_is_valid = _report("config", _config)
    config = load_config() if config_is_valid else Config()
    checks: dict[str, Callable[[], str]] = {
        "logbook": _logbook,
        "chat": _chat,
        "keys": partial(_keys, config),
        "network": _network,
        **({"model": partial(_model, config)} if config_is_valid else {}),
        "local": _local,
        "extras": _extras,
        "terminal": _terminal,
    }
    passed = [_report(name, check) for name, check in checks.items()]
    return ExitStatus.COMPLETE if config_is_valid and all(passed) else ExitStatus.FAILED


def _report(name: str, check: Callable[[], str]) -> bool:
    try:
        passed, text = True, check()
    except (GreenbookError, OSError) as error:
        passed, text = False, str(error)
    print(f"{'ok' if passed else 'FAULT':<6}{name:<9} {printable(text)}", flush=True)
    return passed


def _config() -> str:
    load_config()
    return f"{config_file()}{'' if Path(config_file()).exists() else ' (none yet)'}"


def _logbook() -> str:
    path = Path(logbook_file())
    with Logbook.open() as book:
        verdict = book.db.execute("PRAGMA integrity_check(1)").fetchone()[0]
        if verdict != "ok":
            raise damaged(str(path), " ".join(verdict.split()))
        if book.db.execute("PRAGMA foreign_key_check").fetchone():
            raise damaged(str(path), "a row refers to one that is missing")
        chats = len(book.chats())
    folder = next(folder for folder in path.parents if folder.exists())
    for target in (path, folder):
        if target.exists() and not os.access(target, os.W_OK):
            raise GreenbookError(f"{target} cannot be written. Check its permissions.")
    return f"{path} ({f'sound; chats: {chats}' if path.exists() else 'none yet'})"


def _chat() -> str:
    """Run a whole turn through the command and a new engine, in a temporary home folder."""
    command = [sys.executable, "-P", "-m", "greenbook", "-m", "mock", "hi"]
    with tempfile.TemporaryDirectory() as home:
        env = os.environ | {"GREENBOOK_HOME": home, "GREENBOOK_WARM": "0"}
        try:
            done = subprocess.run(
                command, env=env, input=b"", capture_output=True, timeout=_SECONDS_FOR_A_TURN
            )
        except subprocess.TimeoutExpired:
            raise GreenbookError(f"The mock gave no answer in {_SECONDS_FOR_A_TURN} s.") from None
    if done.returncode or not done.stdout:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise GreenbookError(f"`greenbook -m mock hi` failed: {last_line}")
    return "the mock model answered"


def _keys(config: Config) -> str:
    servers = config.servers.items()
    variables = [*DEFAULT_FOR_KEY, *(each.api_key_env for _, each in servers if each.api_key_env)]
    others = (f"{name.upper()}_API_KEY" for name in SERVICES if name not in config.servers)
    variables += filter(os.environ.get, others)
    commands = [*config.key_commands, *(name for name, each in servers if each.api_key_command)]
    return "; ".join(
        [f"{name} is {'set' if os.environ.get(name) else 'not set'}" for name in variables]
        + [f"{name} has a key command (not run)" for name in commands]
    )


def _network() -> str:
    from greenbook.agent.models.http import http_client
    from greenbook.agent.models.pool import PROXY_VARIABLES
    from greenbook.core.tls import CA_VARIABLES

    http_client()
    # Show only the names, because a proxy's address may hold a password.
    names = [*PROXY_VARIABLES, *map(str.lower, PROXY_VARIABLES), *CA_VARIABLES]
    used = [name for name in names if os.environ.get(name)]
    return f"uses {', '.join(used)}" if used else "no proxy; the system's certificates"


def _model(config: Config) -> str:
    from greenbook.agent.models.local import catalog
    from greenbook.agent.models.local.header import trained_window
    from greenbook.agent.models.resolve import resolve_model
    from greenbook.cli.model_choice import full_model_name
    from greenbook.core.config.models import choose_model

    name = default_model(config)
    choice = choose_model(full_model_name(name, config), config, lambda *_: "not-run")
    provider, _, spec = choice.target.partition(":")
    if provider != "local":
        resolve_model(choice)
    elif problem := llama_problem():
        raise GreenbookError(problem)
    elif isinstance(file := catalog.parse_spec(spec), Path):
        trained_window(file)
    return f"the default is {name}"


def _local() -> str:
    from greenbook.agent.models.local import weights
    from greenbook.agent.models.local.header import trained_window

    if problem := llama_problem():
        return f"not available. {problem}"
    found = weights.downloaded()
    for each in found:
        trained_window(each.path)  # raises if the file is not a model
    return ", ".join(each.model for each in found) or "none yet; `greenbook models pull` gets one"


def _extras() -> str:
    if is_installed("greenbook-kit"):
        raise GreenbookError(
            "greenbook and greenbook-kit are both installed. They share their files, so removing "
            "one breaks the other. In Greenbook's folder, run: "
            "pip uninstall greenbook greenbook-kit && pip install ."
        )
    present = [extra for extra, module in _EXTRAS.items() if find_spec(module)]
    absent = [extra for extra in _EXTRAS if extra not in present]
    return f"installed: {', '.join(present) or 'none'}; absent: {', '.join(absent) or 'none'}"


def _terminal() -> str:
    if not sys.stdout.isatty():
        return "stdout is not a terminal, so replies are plain text"
    columns, rows = size_of(sys.stdout)
    look = "colour" if has_color(sys.stdout) else "no colour" if can_draw(sys.stdout) else "plain"
    return f"{os.environ.get('TERM', 'no TERM')}, {columns}x{rows}, {sys.stdout.encoding}, {look}"
