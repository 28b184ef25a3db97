"""Keeps the images and documents of a request within what the model and provider accept."""

import asyncio
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from pydantic_ai import BinaryContent, ModelMessage, ModelResponse, RunContext
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.exceptions import RetryModelRequest
from pydantic_ai.models import Model, ModelRequestContext

from greenbook.agent.messages.files import files_in, replace_files, scaled_down
from greenbook.agent.messages.splitting import split_turns
from greenbook.agent.models.members import profile_of
from greenbook.agent.models.overflow import Exceeded, overflow_in
from greenbook.core.host import current_host

# Claude takes images of up to 8,000 pixels a side, but only 2,000 in a request with more than 20.
_CLAUDE_MANY_IMAGES = 20
_CLAUDE_MAX_SIDE = 8000
_CLAUDE_MAX_SIDE_OF_MANY = 2000


@dataclass
class FileLimits(AbstractCapability[Any]):
    """Scales images down for Claude. Leaves out the oldest files if a provider refuses so many.

    Each request holds the files of earlier turns too, so without this a chat that has reached a
    limit could never take another file. Only what is sent changes.
    """

    # The last request's scaled images, by the original's length and hash. Runs share them.
    _scaled_images: dict[tuple[int, int], BinaryContent] = field(default_factory=dict, repr=False)
    _max_earlier: int | None = None  # how many files of earlier turns may be sent
    _sent_earlier: int = 0
    _left_out: int = 0

    async def for_run(self, ctx: RunContext[Any]) -> "FileLimits":
        return FileLimits(self._scaled_images)

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        messages = request_context.messages
        self._sent_earlier = self._left_out = 0
        if any(files_in(messages)):
            messages = self._without_oldest(messages)
            if "claude" in request_context.model.model_name.lower():
                messages = await asyncio.to_thread(self._scaled_for_claude, messages)
            request_context.messages = messages
        return request_context

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> ModelResponse:
        overflow = overflow_in(error)
        too_much = overflow and overflow.exceeded in (Exceeded.BYTES, Exceeded.FILES)
        if too_much and self._sent_earlier:
            self._max_earlier = self._sent_earlier // 2
            raise RetryModelRequest
        raise error

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        if self._left_out and request_context.attempt > 1:
            files = "attachment" if self._left_out == 1 else f"{self._left_out} attachments"
            current_host.get().notice(
                f"The provider does not take this much in one request, so the model did not see "
                f"the oldest {files}. Attach a file again to ask about it."
            )
        return response

    def _without_oldest(self, messages: list[ModelMessage]) -> list[ModelMessage]:
        _, turns = split_turns(messages)
        earlier = sum(1 for turn in turns[:-1] for _ in files_in(turn))
        if self._max_earlier is not None:
            self._left_out = max(earlier - self._max_earlier, 0)
        self._sent_earlier = earlier - self._left_out
        position = count()
        return replace_files(
            messages,
            lambda file: (
                f"[An attachment of type {file.media_type} is left out for lack of room.]"
                if next(position) < self._left_out
                else file
            ),
        )

    def _scaled_for_claude(self, messages: list[ModelMessage]) -> list[ModelMessage]:
        many = len(list(files_in(messages))) > _CLAUDE_MANY_IMAGES
        limit = _CLAUDE_MAX_SIDE_OF_MANY if many else _CLAUDE_MAX_SIDE
        before = self._scaled_images.copy()
        self._scaled_images.clear()

        def fitted(file: BinaryContent) -> BinaryContent:
            if not file.is_image:
                return file
            key = (len(file.data), hash((file.data, limit)))
            image = before.get(key) or scaled_down(file, if_over=limit, to=_CLAUDE_MAX_SIDE_OF_MANY)
            if image is not file:
                before[key] = self._scaled_images[key] = image
            return image

        return replace_files(messages, fitted)


@dataclass
class WithoutUnreadableMedia(AbstractCapability[Any]):
    """After a switch of model, a note stands in for each earlier file that it cannot take.

    In a saved chat, the window has already put a PDF's text in its place.
    """

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        model = request_context.model
        if not (takes_files(model, "image/png") and takes_files(model, "application/pdf")):
            request_context.messages = replace_files(
                request_context.messages, lambda file: _readable(file, model)
            )
        return request_context


def _readable(file: BinaryContent, model: Model) -> BinaryContent | str:
    if takes_files(model, file.media_type):
        return file
    return f"[An attachment of type {file.media_type}, which this model cannot read.]"


def takes_files(model: Model, media_type: str) -> bool:
    if media_type.startswith("image/"):
        return profile_of(model).get("supports_image_input", True)
    return profile_of(model).get("supports_document_input", True)
