"""Cutting a history into turns."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic_ai.messages import (
    BaseToolReturnPart,
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    RetryPromptPart,
    SystemPromptPart,
    UserPromptPart,
)


def split_turns(
    messages: Sequence[ModelMessage],
) -> tuple[list[SystemPromptPart], list[list[ModelMessage]]]:
    """Returns the system prompt and the turns. A turn is a question and the messages after it.

    A tool call always stays with its result. pydantic-ai joins requests that follow one another,
    so one request may end a turn and hold several questions: it comes back in pieces.
    """
    system: list[SystemPromptPart] = []
    turns: list[list[ModelMessage]] = []
    reply: ModelResponse | None = None
    unanswered: set[str] = set()
    for position, message in enumerate(messages):
        if isinstance(message, ModelResponse):
            reply, unanswered = message, {call.tool_call_id for call in message.tool_calls}
            turns = turns or [[]]
            turns[-1].append(message)
            continue
        results = [part for part in message.parts if answered_id(part)]
        unanswered.difference_update(map(answered_id, results))
        asks_again = not unanswered and _is_new_run(messages[position : position + 2], reply)
        system += [part for part in message.parts if isinstance(part, SystemPromptPart)]
        rest = [
            part
            for part in message.parts
            if not (answered_id(part) or isinstance(part, SystemPromptPart))
        ]
        for part in (*results, *rest):
            if not turns or (asks_again and isinstance(part, UserPromptPart)):
                turns.append([])
                reply = None
            _add(part, message, turns[-1])
    return system, turns


def answered_id(part: object) -> str:
    """The id of the tool call that this part answers, if any."""
    if isinstance(part, BaseToolReturnPart | RetryPromptPart) and part.tool_name:
        return part.tool_call_id
    return ""


def _is_new_run(following: Sequence[ModelMessage], reply: ModelResponse | None) -> bool:
    """Tells a new question, by its run id, from user content that a tool added in mid-turn."""
    if reply is None:
        return True
    run_id = next((message.run_id for message in following if message.run_id), None)
    if run_id or reply.run_id:
        return run_id != reply.run_id
    return not any(map(answered_id, following[0].parts))


def _add(part: ModelRequestPart, source: ModelRequest, turn: list[ModelMessage]) -> None:
    if turn and isinstance(last := turn[-1], ModelRequest):
        turn[-1] = replace(last, parts=[*last.parts, part])
    else:
        turn.append(source if len(source.parts) == 1 else replace(source, parts=[part]))
