"""A guarded run's messages, without the model's words that no guard has passed."""

from collections.abc import Container, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

from pydantic_ai.messages import ModelMessage, ModelResponse, ModelResponsePart, TextPart
from pydantic_core import to_json, to_jsonable_python

WITHHELD = "[Withheld.]"


def withheld(
    messages: Sequence[ModelMessage], output_tools: Container[str], *, is_paused: bool = False
) -> list[ModelMessage]:
    """Leaves out text, reasoning and drafts, and the objections to drafts, which may quote them.

    Providers want signed reasoning back with a tool's result, so a paused response keeps its own.
    """
    kept: list[Any] = []
    last = next((each for each in reversed(messages) if isinstance(each, ModelResponse)), None)
    for message in messages:
        keeps_signed = is_paused and message is last
        changed = (_withheld_part(part, output_tools, keeps_signed) for part in message.parts)
        parts = [part for part in changed if part is not None]
        kept.append(copy(message))
        kept[-1].parts = [TextPart(WITHHELD)] if message.parts and not parts else parts
    return kept


def _withheld_part(part: Any, output_tools: Container[str], keeps_signed: bool) -> Any:
    is_output = getattr(part, "tool_name", None) in output_tools
    match part.part_kind:
        case "thinking" if keeps_signed and part.signature:
            return part
        case "text" | "thinking":
            return None
        case "tool-call":  # its `id` would tie it to the reasoning
            return replace(part, id=None, args={} if is_output else part.args)
        case kind if kind.startswith("retry") or (is_output and part.outcome != "success"):
            return replace(part, content=WITHHELD)
    return part


def with_output(
    parts: Sequence[ModelResponsePart], output: object, output_tools: Container[str]
) -> list[ModelResponsePart]:
    """The parts of a run's last response, once withheld, with the final output put in."""
    others: list[Any] = [part for part in parts if not isinstance(part, TextPart)]
    value = to_jsonable_python(output, fallback=str, bytes_mode="base64")
    for position, part in enumerate(others):
        if part.part_kind == "tool-call" and part.tool_name in output_tools:
            arguments = value if isinstance(value, dict) else {"response": value}
            others[position] = replace(part, args=arguments)
            return others
    text = output if isinstance(output, str) else to_json(value).decode()
    return [*others, TextPart(text or WITHHELD)]
