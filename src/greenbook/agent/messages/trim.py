"""A history processor that keeps requests within a budget."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from pydantic_ai.messages import ModelMessage, ModelRequest, SystemPromptPart

from greenbook.agent.messages.sizes import message_tokens
from greenbook.agent.messages.splitting import split_turns
from greenbook.core.errors import InputError
from greenbook.core.text.tokens import estimate_tokens


def trim_history(max_tokens: int) -> Callable[[list[ModelMessage]], list[ModelMessage]]:
    """A processor for `ProcessHistory` that drops whole turns, the oldest first.

    The system prompt and the turn in progress stay, even where they alone exceed `max_tokens`.
    """
    if max_tokens < 1:
        raise InputError(f"max_tokens is {max_tokens}. Give trim_history a budget of 1 or more.")

    def trim(messages: list[ModelMessage]) -> list[ModelMessage]:
        system, turns = split_turns(messages)
        if len(turns) < 2:
            return messages
        room = max_tokens - _instruction_tokens(messages) - _tokens(turns[-1])
        room -= _tokens([ModelRequest(system)])
        for start in range(len(turns) - 1, 0, -1):
            room -= _tokens(turns[start - 1])
            if room < 0:
                kept = [message for turn in turns[start:] for message in turn]
                return [ModelRequest(system), *kept] if system else kept
        return messages

    return trim


def without_system_prompt(messages: Sequence[ModelMessage]) -> list[ModelMessage]:
    """Removes the system prompt, which a later turn carries once all before it is trimmed."""
    if not messages or not isinstance(first := messages[0], ModelRequest):
        return list(messages)
    parts = [part for part in first.parts if not isinstance(part, SystemPromptPart)]
    return [replace(first, parts=parts), *messages[1:]] if parts else list(messages[1:])


def with_system_prompt(
    system: Sequence[SystemPromptPart], turns: Sequence[list[ModelMessage]]
) -> list[ModelMessage]:
    """The inverse of `split_turns`."""
    first, *rest = (message for turn in turns for message in turn)
    if isinstance(first, ModelRequest):
        return [replace(first, parts=[*system, *first.parts]), *rest]
    return [ModelRequest(list(system)), first, *rest] if system else [first, *rest]


def _tokens(messages: Sequence[ModelMessage]) -> int:
    return sum(map(message_tokens, messages))


def _instruction_tokens(messages: Sequence[ModelMessage]) -> int:
    held = (m.instructions for m in reversed(messages) if isinstance(m, ModelRequest))
    return estimate_tokens(next(filter(None, held), ""))
