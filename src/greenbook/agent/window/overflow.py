"""What providers reveal about their real window, by refusing a request or by cutting it."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic_ai.messages import FileUrl, ModelMessage, TextPart, UploadedFile, UserPromptPart

from greenbook.agent.messages.files import files_in
from greenbook.agent.messages.parts import items_of
from greenbook.agent.messages.sizes import message_tokens, min_tokens
from greenbook.agent.models.overflow import Exceeded, Overflow
from greenbook.core.text.tokens import MEDIA_TOKENS

MAX_SHRINKS = 10
_MIN_WINDOW = 1024


@dataclass
class SizeSearch:
    """One run's search for a size of request that the provider takes."""

    size: int | None = None  # what the next request is fitted to
    window: int | None = None  # what the refusals show of the model's window, if anything
    count: int = 0
    _estimates_are_reliable: bool = True

    def shrink(self, overflow: Overflow, messages: Sequence[ModelMessage], sent: int) -> None:
        """`sent` is the estimated size of the request that was refused."""
        self.count += 1
        limit = overflow.tokens
        if limit and limit < sent and limit != self.size:
            self.size = limit
        else:  # no size was named, or this provider counts more tokens than the estimate
            self.size = int(
                min(sent, self.size or sent) * (0.85 if limit or self.count == 1 else 0.6)
            )
        if overflow.exceeded is not Exceeded.WINDOW:
            self._estimates_are_reliable = False
            return
        # Far below the stated limit, something else fills the window, such as a large max_tokens.
        if _files_skew_estimate(messages, sent) or (limit and self.size < limit // 2):
            self._estimates_are_reliable = False
        self.window = self.size if self._estimates_are_reliable else limit or self.window


def was_truncated(messages: Sequence[ModelMessage], reported: int, estimated: int) -> bool:
    """Whether a server read far fewer tokens than any tokenizer would make of the text."""
    if not reported or reported > estimated * 0.7 or estimated - reported < 400:
        return False
    text = " ".join(
        part.content
        for message in messages
        for part in message.parts
        if isinstance(part, UserPromptPart | TextPart) and isinstance(part.content, str)
    )
    return reported < 0.8 * min_tokens(text)


def window_after_truncation(messages: Sequence[ModelMessage], reported: int, estimated: int) -> int:
    """The window of a server that read only `reported` tokens of a request.

    Some servers drop whole messages. If a long one went, what was left says little about the
    window, so half the request is tried next.
    """
    if any(message_tokens(message) > reported for message in messages[:-1]):
        reported = max(reported, estimated // 2)
    return max(reported, _MIN_WINDOW)


def _files_skew_estimate(messages: Sequence[ModelMessage], sent: int) -> bool:
    """An image's estimate may be off severalfold, and any other file's by any amount."""
    files = list(files_in(messages))
    items = (item for message in messages for part in message.parts for item in items_of(part))
    linked = any(isinstance(item, FileUrl | UploadedFile) for item in items)
    return linked or not all(f.is_image for f in files) or len(files) * MEDIA_TOKENS > sent // 10
