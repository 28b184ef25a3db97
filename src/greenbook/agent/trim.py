"""A history processor that keeps requests within a budget."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from pydantic_ai.messages import ModelMessage, ModelRequest, SystemPromptPart

from greenbook.agent.sizes import message_tokens, split_turns
from greenbook.core.errors import InputError
from greenbook.core.tokens import estimate_tokens


def trim_history(max_tokens: int) -> Callable[[list[ModelMessage]], list[ModelMessage]]:
    """A processor for `ProcessHistory` that drops whole turns, the oldest first.

    The system prompt and the turn in progress stay, even where they alone exceed `max_tokens`.
    """
    if max_tokens < 1:
        raise InputError(f"max_tokens is {max_tokens}. Give trim_history a budget of 1 or more.")

    def trim(messages: list[ModelMessage]) -> list[ModelMessage]:
        turns = split_turns(messages)
        if len(turns) < 2:
            return messages
        room = max_tokens - _instruction_tokens(messages) - _tokens(turns[-1])
        room -= sum(_tokens(_system_prompt(turn)) for turn in turns[:-1])
        for start in range(len(turns) - 1, 0, -1):
            older = turns[start - 1]
            room -= _tokens(older) - _tokens(_system_prompt(older))
            if room < 0:
                dropped = [message for turn in turns[:start] for message in turn]
                kept = [message for turn in turns[start:] for message in turn]
                return [*_system_prompt(dropped), *kept]
        return messages

    return trim


def without_system_prompt(messages: Sequence[ModelMessage]) -> list[ModelMessage]:
    """A later turn as it is remembered. Once all before it is trimmed, it carries the prompt."""
    if not messages or not isinstance(first := messages[0], ModelRequest):
        return list(messages)
    parts = [part for part in first.parts if not isinstance(part, SystemPromptPart)]
    return [replace(first, parts=parts), *messages[1:]] if parts else list(messages[1:])


def _system_prompt(messages: Sequence[ModelMessage]) -> list[ModelMessage]:
    parts = [p for message in messages for p in message.parts if isinstance(p, SystemPromptPart)]
    return [ModelRequest(parts)] if parts else []


def _tokens(messages: Sequence[ModelMessage]) -> int:
    return sum(map(message_tokens, messages))


def _instruction_tokens(messages: Sequence[ModelMessage]) -> int:
    held = (m.instructions for m in reversed(messages) if isinstance(m, ModelRequest))
    return estimate_tokens(next(filter(None, held), ""))
