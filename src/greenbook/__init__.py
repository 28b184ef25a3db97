"""Greenbook: a terminal chatbot that keeps every word, and a kit for building bots."""

TYPE_CHECKING = False  # as typing's own, which would have to be imported
if TYPE_CHECKING:
    from greenbook.bots.chat import ChatBot as ChatBot
    from greenbook.bots.definition.bot import DefinitionBot as DefinitionBot
    from greenbook.bots.function import chat_with as chat_with
    from greenbook.bots.query.bot import QueryBot as QueryBot
    from greenbook.core.errors import GreenbookError as GreenbookError
    from greenbook.core.mock import mock_chat as mock_chat
    from greenbook.core.transcript import Conversation as Conversation
    from greenbook.core.transcript import Message as Message
    from greenbook.core.transcript import Role as Role
    from greenbook.metrics import ConnectionManager as ConnectionManager
    from greenbook.metrics import MetricCompute as MetricCompute
    from greenbook.metrics import SpecCache as SpecCache

__version__ = "0.1.0"

# Names load on first use, because the bots take seconds to import and the command must not wait.
_HOMES = {
    "ChatBot": "bots.chat",
    "ConnectionManager": "metrics",
    "Conversation": "core.transcript",
    "DefinitionBot": "bots.definition.bot",
    "GreenbookError": "core.errors",
    "Message": "core.transcript",
    "MetricCompute": "metrics",
    "QueryBot": "bots.query.bot",
    "Role": "core.transcript",
    "SpecCache": "metrics",
    "chat_with": "bots.function",
    "mock_chat": "core.mock",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'greenbook' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"greenbook.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
