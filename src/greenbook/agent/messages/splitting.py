"""Cutting a history into turns, and putting turns together."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic_ai.messages import (
    CachePoint,
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    SystemPromptPart,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)

from greenbook.agent.messages.parts import answered_id

_NOT_RUN = "This call got no answer before the chat went on. It was not run here."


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


def with_calls_closed(messages: list[ModelMessage]) -> list[ModelMessage]:
    """Adds a result for each unanswered call of the last response, so a question can follow."""
    answered: set[str] = set()
    for message in reversed(messages):
        if isinstance(message, ModelResponse):
            results = [
                ToolReturnPart(call.tool_name, _NOT_RUN, call.tool_call_id, outcome="interrupted")
                for call in message.tool_calls
                if call.tool_call_id not in answered
            ]
            return (
                [*messages, ModelRequest(results, run_id=message.run_id)] if results else messages
            )
        answered.update(map(answered_id, message.parts))
    return messages


def joined(history: list[ModelMessage], added: list[ModelMessage]) -> list[ModelMessage]:
    """The history, and then a run's messages."""
    return [*with_calls_closed(history), *without_system_prompt(added)] if history else list(added)


def with_question_prefix(prefix: str | CachePoint, turn: list[ModelMessage]) -> list[ModelMessage]:
    """The turn, with `prefix` at the start of its question."""
    request, *rest = turn
    question = request.parts[0]
    if not isinstance(request, ModelRequest) or not isinstance(question, UserPromptPart):
        return turn
    content: str | list[UserContent]
    if not isinstance(question.content, str):
        content = [prefix, *question.content]
    elif isinstance(prefix, str):
        content = f"{prefix}\n\n{question.content}"
    else:
        content = [prefix, question.content]
    return [replace(request, parts=[replace(question, content=content), *request.parts[1:]]), *rest]
