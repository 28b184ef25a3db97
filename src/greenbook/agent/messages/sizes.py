"""Estimates the size of messages in tokens."""

import json
import re
from collections.abc import Iterable, Sequence

from pydantic_ai.messages import (
    BaseToolCallPart,
    BaseToolReturnPart,
    BinaryContent,
    CachePoint,
    FilePart,
    ModelMessage,
    ModelResponse,
    RetryPromptPart,
    TextContent,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext

from greenbook.agent.messages.files import files_in, page_count
from greenbook.core.attachment import PDF
from greenbook.core.text.tokens import MEDIA_TOKENS, MESSAGE_OVERHEAD, PAGE_TOKENS, estimate_tokens

MIN_PAGE_TOKENS = 250  # about what Gemini charges
_WORD_OR_PUNCTUATION = re.compile(r"\w+|[^\w\s]+")


def message_tokens(message: ModelMessage) -> int:
    """Gives a high estimate. It omits instructions, since only the last request's are sent."""
    return sum(MESSAGE_OVERHEAD + _part_tokens(part) for part in message.parts)


def tokens_in(messages: Iterable[ModelMessage]) -> int:
    return sum(map(message_tokens, messages))


def request_tokens(context: ModelRequestContext) -> int:
    return fixed_tokens(context) + tokens_in(context.messages)


def fixed_tokens(context: ModelRequestContext) -> int:
    """Counts the instructions, and the definitions of the tools and of the output."""
    parameters = context.model_request_parameters
    texts = [part.content for part in parameters.instruction_parts or ()]
    for tool in (*parameters.function_tools, *parameters.output_tools):
        texts += (
            tool.name,
            tool.description or "",
            json.dumps(tool.parameters_json_schema),
            "{}" * 12,
        )
    if parameters.output_object:
        texts.append(json.dumps(parameters.output_object.json_schema))
    return sum(estimate_tokens(text) + 2 for text in texts)


def pdf_pages(messages: Sequence[ModelMessage]) -> int:
    return sum(page_count(file.data) for file in files_in(messages) if file.media_type == PDF)


def turn_tokens(messages: Sequence[ModelMessage], reported: int | None = None) -> int:
    """The size of a finished turn. `reported` is the provider's count for its last request.

    Providers differ tenfold in what a page costs. The turn was a part of that request, so the
    count is a ceiling, which keeps a PDF that really fits from being left out.
    """
    estimate = tokens_in(messages)
    if not (pages := pdf_pages(messages)):
        return estimate
    if reported is None:
        counts = (m.usage.total_tokens for m in messages if isinstance(m, ModelResponse))
        reported = max(counts, default=0)
    floor = estimate - pages * (PAGE_TOKENS - MIN_PAGE_TOKENS)
    return min(estimate, max(reported, floor)) if reported else estimate


def cannot_fit(text: str, window: int) -> bool:
    """Returns True only if the text surely does not fit. In doubt, the provider decides."""
    sample = text[: window * 16 + 16]
    return len(text) * 3 > window and (
        min_tokens(sample) > window or estimate_tokens(sample) > window * 5 // 4
    )


def min_tokens(text: str) -> int:
    """Gives a lower bound on the tokens in a text. `estimate_tokens` gives an upper one."""
    dense = sum(not char.isascii() and char.isalpha() for char in text) if not text.isascii() else 0
    return int(min(_WORD_OR_PUNCTUATION.subn("", text)[1] + dense / 4, len(text) / 4.5))


def _part_tokens(part: object) -> int:
    match part:
        case BaseToolCallPart():
            return estimate_tokens(part.tool_name + part.tool_call_id + part.args_as_json_str())
        case BaseToolReturnPart():
            text = part.tool_call_id + part.model_response_str()
            return estimate_tokens(text) + sum(map(_content_tokens, part.files))
        case RetryPromptPart():
            return estimate_tokens(part.model_response())
        case FilePart():
            return _content_tokens(part.content)
        case UserPromptPart(content=content) if not isinstance(content, str):
            return sum(map(_content_tokens, content))
        case _:
            return estimate_tokens(str(getattr(part, "content", None) or ""))


def _content_tokens(content: object) -> int:
    match content:
        case str(text) | TextContent(content=text):
            return estimate_tokens(text)
        case CachePoint():
            return 0
        case BinaryContent() if content.media_type.startswith("text/"):
            return estimate_tokens(content.data.decode(errors="replace"))
        case BinaryContent() if content.media_type == PDF:
            return page_count(content.data) * PAGE_TOKENS
        case _:
            return MEDIA_TOKENS
