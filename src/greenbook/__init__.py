"""Greenbook: a terminal chatbot that keeps every word, and a kit for building bots."""

from greenbook.core import __version__ as __version__

TYPE_CHECKING = False  # as typing's own, which would have to be imported
if TYPE_CHECKING:
    from greenbook.agent import Chat
    from greenbook.bots.chat import ChatBot
    from greenbook.bots.definition.bot import DefinitionBot
    from greenbook.bots.definition.payload import DefinitionPayload
    from greenbook.bots.function import chat_with
    from greenbook.bots.query.bot import QueryBot, QueryPayload
    from greenbook.core.errors import GreenbookError
    from greenbook.core.mock import mock_chat
    from greenbook.core.transcript import Conversation, Message, Role
    from greenbook.metrics import (
        ConnectionManager,
        MetricCompute,
        MetricSpec,
        SegmentSpec,
        SliceSpec,
        SpecCache,
    )

# Names load on first use, because the bots take seconds to import and the command must not wait.
_HOMES = {
    "Chat": "agent",
    "ChatBot": "bots.chat",
    "ConnectionManager": "metrics",
    "Conversation": "core.transcript",
    "DefinitionBot": "bots.definition.bot",
    "DefinitionPayload": "bots.definition.payload",
    "GreenbookError": "core.errors",
    "Message": "core.transcript",
    "MetricCompute": "metrics",
    "MetricSpec": "metrics",
    "QueryBot": "bots.query.bot",
    "QueryPayload": "bots.query.bot",
    "Role": "core.transcript",
    "SegmentSpec": "metrics",
    "SliceSpec": "metrics",
    "SpecCache": "metrics",
    "chat_with": "bots.function",
    "mock_chat": "core.mock",
}
# Spelt out, because type checkers read only a literal list.
__all__ = [
    "Chat",
    "ChatBot",
    "ConnectionManager",
    "Conversation",
    "DefinitionBot",
    "DefinitionPayload",
    "GreenbookError",
    "Message",
    "MetricCompute",
    "MetricSpec",
    "QueryBot",
    "QueryPayload",
    "Role",
    "SegmentSpec",
    "SliceSpec",
    "SpecCache",
    "chat_with",
    "mock_chat",
]

if not TYPE_CHECKING:  # a type checker that saw this would accept any name

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'greenbook' has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(f"greenbook.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
