"""What a test can tell the provider to answer."""

import json
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass

FINISHED = ("stop", "length", "refusal")
BROKEN = ("cut", "silent", "done-only", "error", "stall")


@dataclass(frozen=True)
class Reply:
    """A 200. A string streams word by word; a list streams as it is.

    A None in the list waits for `gate`. Tool arguments that are a string are sent verbatim.
    `input_tokens` is the whole prompt, the `cached_tokens` included, on every wire.
    """

    text: str | Sequence[str | None] = ""
    thinking: str | None = None
    tool_calls: Sequence[tuple[str, dict | str]] = ()
    end: str = "stop"
    delay: float = 0
    input_tokens: int | None = None
    cached_tokens: int = 0
    gate: threading.Event | None = None

    def __post_init__(self):
        if self.end not in FINISHED + BROKEN:
            raise ValueError(f"end={self.end!r} is not one of {FINISHED + BROKEN}")
        if self.gate is None and None in self.chunks:
            raise ValueError("a None chunk needs a gate to wait for")

    @property
    def chunks(self):
        return words(self.text) if isinstance(self.text, str) else self.text

    @property
    def whole_text(self):
        return "".join(filter(None, self.chunks))

    @property
    def calls(self):
        return [(n, a if isinstance(a, str) else json.dumps(a)) for n, a in self.tool_calls]

    @property
    def finished(self):
        return self.end in FINISHED


@dataclass(frozen=True)
class Failure:
    """An HTTP error, in the shape of whichever service was called."""

    status: int
    message: str = "The request failed."
    retry_after: float | str | None = None
    code: str | None = None
    param: str | None = None
    should_retry: str | None = None

    def body(self, wire):
        if wire == "messages":
            usual = "api_error" if self.status >= 500 else "invalid_request_error"
            error = {"type": _ANTHROPIC_TYPES.get(self.status, usual), "message": self.message}
            return {"type": "error", "error": error, "request_id": "req_loopback"}
        kind, code = "server_error" if self.status >= 500 else "invalid_request_error", self.code
        if self.status == 429:
            kind, code = code or "requests", code or "rate_limit_exceeded"
        return {"error": {"message": self.message, "type": kind, "param": self.param, "code": code}}


@dataclass(frozen=True)
class Raw:
    """A recorded body, replayed byte for byte."""

    data: bytes
    content_type: str = "text/event-stream"


def words(text):
    return re.findall(r"\s*\S+|\s+", text)


def halves(text):
    middle = len(text) // 2
    return [part for part in (text[:middle], text[middle:]) if part]


_ANTHROPIC_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}
