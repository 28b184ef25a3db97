"""A history processor that keeps requests within a budget."""

from collections.abc import Callable

from pydantic_ai.messages import ModelMessage, ModelRequest

from greenbook.agent.messages.sizes import tokens_in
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
        held = (m.instructions for m in reversed(messages) if isinstance(m, ModelRequest))
        room = max_tokens - estimate_tokens(next(filter(None, held), ""))
        room -= tokens_in([ModelRequest(system), *turns[-1]])
        for start in range(len(turns) - 1, 0, -1):
            room -= tokens_in(turns[start - 1])
            if room < 0:
                kept = [message for turn in turns[start:] for message in turn]
                return [ModelRequest(system), *kept] if system else kept
        return messages

    return trim
