"""A guarded run's messages, without the model's words that no guard has passed."""

from collections.abc import Container, Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai.messages import (
    ModelMessage,
    ModelResponse,
    ModelResponsePart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
)
from pydantic_core import to_json, to_jsonable_python

WITHHELD = "[Withheld.]"


def withheld(
    messages: Sequence[ModelMessage], output_tools: Container[str], *, is_paused: bool = False
) -> list[ModelMessage]:
    """Leaves out text, reasoning and drafts, and the objections to drafts, which may quote them.

    Providers want signed reasoning back with a tool's result, so a paused response keeps its own.
    """
    kept: list[ModelMessage] = []
    last = next((each for each in reversed(messages) if isinstance(each, ModelResponse)), None)
    for message in messages:
        parts: list[Any] = []
        for part in message.parts:
            is_output = getattr(part, "tool_name", None) in output_tools
            match part:
                case ThinkingPart(signature=str()) if is_paused and message is last:
                    parts.append(part)
                case TextPart() | ThinkingPart():
                    pass
                case ToolCallPart():  # its `id` would tie it to the reasoning
                    parts.append(replace(part, id=None, args={} if is_output else part.args))
                case _ if part.part_kind.startswith("retry") or (
                    is_output and getattr(part, "outcome", "") != "success"
                ):
                    parts.append(replace(part, content=WITHHELD))  # type: ignore[call-arg]
                case _:
                    parts.append(part)
        is_emptied = message.parts and not parts
        kept.append(replace(message, parts=[TextPart(WITHHELD)] if is_emptied else parts))
    return kept


def with_output(
    parts: Sequence[ModelResponsePart], output: object, output_tools: Container[str]
) -> list[ModelResponsePart]:
    """The parts of a run's last response, once withheld, with the final output put in."""
    others = [part for part in parts if not isinstance(part, TextPart)]
    value = to_jsonable_python(output, fallback=str, bytes_mode="base64")
    for position, part in enumerate(others):
        if isinstance(part, ToolCallPart) and part.tool_name in output_tools:
            arguments = value if isinstance(value, dict) else {"response": value}
            others[position] = replace(part, args=arguments)
            return others
    text = output if isinstance(output, str) else to_json(value).decode()
    return [*others, TextPart(text or WITHHELD)]
