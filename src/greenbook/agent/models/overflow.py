"""Recognising a request that a provider refused as too large, in each provider's words."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from pydantic_ai import exceptions as errors

# pydantic-ai knows the large providers' messages, but not those of every compatible server.
_WINDOW_WORDS = re.compile(
    r"context.{0,12}(length|window|size)|prompt (is )?too long|too many (input )?tokens"
    r"|input.{0,20}too long|reduce the length|token count.{0,20}exceeds|n_keep.{0,20}n_ctx"
    r"|maximum prompt length|exceeded model token limit",
    re.IGNORECASE,
)
_WINDOW_SIZE = re.compile(
    r"(?:maximum (?:context|prompt) length is|context (?:length|window|size) (?:of|is)(?: only)?"
    r"|context size \(|n_ctx\W+|tokens >|context limit:[\d +]+>|tokens allowed \(?"
    r"|exceeds the limit of|model token limit:) ?(\d[\d,]*)",
    re.IGNORECASE,
)
_RATE = re.compile(r"tokens per .{0,20}Limit (\d+),(?: Used \d+,)? Requested ~?(\d+)")
_FILE_WORDS = re.compile(
    r"too much media|too many images|(maximum of|at most) \d+ (PDF pages|image)", re.IGNORECASE
)


class Exceeded(Enum):
    WINDOW = auto()
    RATE = auto()  # one request needs more tokens than the account may use in a minute
    BYTES = auto()
    FILES = auto()  # the number of images or PDF pages


@dataclass(frozen=True)
class Overflow:
    exceeded: Exceeded
    tokens: int | None = None  # the limit, if the provider named it


def overflow_in(error: BaseException) -> Overflow | None:
    """Returns the limit that a request exceeded, if only a smaller request can succeed."""
    if not isinstance(error, errors.ModelAPIError):
        return None
    text, status = f"{error.body} {error.message}", getattr(error, "status_code", None)
    if rate := _RATE.search(text):
        limit, requested = map(int, rate.groups())
        return Overflow(Exceeded.RATE, limit) if requested > limit else None
    size = _WINDOW_SIZE.search(text)
    tokens = int(size[1].replace(",", "")) if size else None
    if status == 413:
        return Overflow(Exceeded.BYTES, tokens)
    if isinstance(error, errors.ModelContextWindowExceededError):
        return Overflow(Exceeded.WINDOW, tokens)
    # LM Studio answers 200 and then streams its error, so the error has no status.
    if status in (400, 422) or (error.in_stream and status != 429):
        if _FILE_WORDS.search(text):
            return Overflow(Exceeded.FILES)
        if _WINDOW_WORDS.search(text):
            return Overflow(Exceeded.WINDOW, tokens)
    return None
