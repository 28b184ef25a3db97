"""Reading and changing the parts of messages."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeVar

from pydantic_ai.messages import (
    BaseToolReturnPart,
    ModelMessage,
    RetryPromptPart,
    ToolReturnPart,
    UserPromptPart,
)

_PartT = TypeVar("_PartT")


def with_changed(
    messages: Iterable[ModelMessage], kind: type[_PartT], change: Callable[[_PartT], object]
) -> list[ModelMessage]:
    """Copies of the messages, with `change` applied in order to each part of that kind."""

    def changed(message: Any) -> Any:
        parts = [change(part) if isinstance(part, kind) else part for part in message.parts]
        return replace(message, parts=parts)

    return list(map(changed, messages))


def items_of(part: object) -> list[Any]:
    """The texts and files that the user or a tool gave in this part."""
    if not isinstance(part, UserPromptPart | ToolReturnPart):
        return []
    return list(part.content) if isinstance(part.content, list | tuple) else [part.content]


def question_in(message: ModelMessage) -> str:
    prompts = (part for part in message.parts if isinstance(part, UserPromptPart))
    return "\n".join(item for part in prompts for item in items_of(part) if isinstance(item, str))


def answered_id(part: object) -> str:
    """The id of the tool call that this part answers, if any."""
    if isinstance(part, BaseToolReturnPart | RetryPromptPart) and part.tool_name:
        return part.tool_call_id
    return ""
