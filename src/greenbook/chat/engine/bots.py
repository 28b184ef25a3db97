"""Making the bot that a chat names."""

import inspect
import os
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic_ai.models import Model

from greenbook.agent import Bot
from greenbook.agent.tools.importing import describe_error, load_object
from greenbook.bots.chat import ChatBot
from greenbook.chat.protocol import ASK_CATALOG, ASK_FILE, DEFINE, Setup
from greenbook.core.errors import GreenbookError, InputError
from greenbook.core.paths import cache_folder

if TYPE_CHECKING:
    from greenbook.metrics import ConnectionManager, SpecCache

_QUERY_BOTS_TOOLS = frozenset(
    {"query_metrics", "run_sql", "find_values", "search_catalog", "ask_back", "decline"}
)


def hidden_tools(setup: Setup) -> frozenset[str]:
    """The tools whose calls only `/trace` shows. QueryBot's answer itself says what it used."""
    is_query_bot = (setup.bot or "").partition(":")[0] in (ASK_CATALOG, ASK_FILE)
    return _QUERY_BOTS_TOOLS if is_query_bot else frozenset()


def make_bot(setup: Setup, model: Model, resources: ExitStack) -> Bot[Any]:
    """Whatever must be closed with the bot is added to `resources`."""
    if setup.schema is not None:
        if setup.bot:
            raise InputError("A bot decides its own output. Use --json in place of --schema.")
        from greenbook.chat.engine.schema import Schema, SchemaBot

        return SchemaBot(model, Schema(setup.schema))
    if not setup.bot:
        plain = ChatBot(model)
        plain._may_check_output = False
        return plain
    kind, _, path = setup.bot.partition(":")
    if make := _BUILT_IN_BOTS.get(kind):
        return make(Path(path), model, resources)
    return _own_bot(setup.bot, model)


def _catalog_bot(folder: Path, model: Model, resources: ExitStack) -> Bot[Any]:
    return _query_bot(folder, model, *_open_catalog(folder, resources))


def _data_file_bot(file: Path, model: Model, resources: ExitStack) -> Bot[Any]:
    from greenbook.metrics import draft_specs

    specs, connections = draft_specs(file)
    return _query_bot(file, model, specs, resources.enter_context(connections))


def _definition_bot(folder: Path, model: Model, resources: ExitStack) -> Bot[Any]:
    specs, connections = _open_catalog(folder, resources)
    from greenbook.bots.definition.bot import DefinitionBot

    return DefinitionBot(model, specs, connections)


_BUILT_IN_BOTS = {ASK_CATALOG: _catalog_bot, ASK_FILE: _data_file_bot, DEFINE: _definition_bot}


def _open_catalog(folder: Path, resources: ExitStack) -> "tuple[SpecCache, ConnectionManager]":
    from greenbook.metrics import ConnectionManager, SpecCache

    specs = SpecCache.from_folder(folder)
    if specs.dbt:
        _note_dbt_project(folder)
    return specs, resources.enter_context(ConnectionManager.for_catalog(folder))


def _query_bot(
    path: Path, model: Model, specs: "SpecCache", connections: "ConnectionManager"
) -> Bot[Any]:
    if not specs.metrics:
        raise InputError(
            f"There are no metrics under {path}. Name a catalog with -C or a data file with "
            "--data, or draft a catalog with `greenbook metrics init FILE`."
        )
    from greenbook.bots.query.bot import QueryBot

    return QueryBot(model, specs, connections, ibis=False)


def _note_dbt_project(folder: Path) -> None:
    """The warm engine loads it ahead, since the next question is likely to be about it."""
    with suppress(OSError):
        last_dbt_project_file().parent.mkdir(parents=True, exist_ok=True)
        last_dbt_project_file().write_bytes(os.fsencode(folder.absolute()))


def last_dbt_project_file() -> Path:
    return Path(cache_folder(), "last-dbt-project")


def _own_bot(reference: str, model: Model) -> Bot[Any]:
    found = load_object(reference)
    if isinstance(found, Bot):
        return found
    if not (isinstance(found, type) and issubclass(found, Bot)):
        raise InputError(f"{reference} is not a bot. Make it a subclass of greenbook.agent.Bot.")
    arguments: dict[str, Any] = {"model": model} if inspect.signature(found).parameters else {}
    try:
        return found(**arguments)
    except GreenbookError:
        raise
    except Exception as error:
        raise InputError(
            f"Cannot make the bot with {found.__name__}(model=...): {describe_error(error)}"
        ) from error
