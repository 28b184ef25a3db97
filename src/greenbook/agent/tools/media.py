"""Files in tool results. One that a provider cannot take would fail every later request too."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, get_args

from pydantic_ai import BinaryContent, RunContext
from pydantic_ai import exceptions as errors
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.messages import (
    AudioMediaType,
    DocumentMediaType,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ToolReturnPart,
    VideoMediaType,
)
from pydantic_ai.models import ModelRequestContext

from greenbook.core.attachment import image_or_pdf_type
from greenbook.core.errors import InputError
from greenbook.core.host import current_host
from greenbook.core.text.decoding import MAX_INPUT_BYTES, decode_text
from greenbook.core.text.printable import one_line

# Some models read these. pydantic-ai holds them back from the models that it knows do not.
_READ_BY_SOME_MODELS = {
    *(kind for kinds in (AudioMediaType, VideoMediaType) for kind in get_args(kinds)),
    *(kind for kind in get_args(DocumentMediaType) if kind.startswith("application/")),
    *("audio/mp3", "audio/x-wav", "image/heic", "image/heif"),
} - {"application/pdf"}
_REFUSALS = (400, 413, 415, 422)


def with_detected_type(file: BinaryContent) -> BinaryContent | str:
    """Returns the file with its true type, or its text. Servers often label files wrongly."""
    if true_type := image_or_pdf_type(file.data):
        if true_type == file.media_type:
            return file
        return BinaryContent.narrow_type(BinaryContent(file.data, media_type=true_type))
    if file.is_audio or file.is_video or len(file.data) > MAX_INPUT_BYTES:
        return file
    try:
        return decode_text(file.data, "The file") or file
    except InputError:
        return file


def sendable(file: BinaryContent) -> BinaryContent | str:
    """`with_detected_type`, with a note in place of a file that no model reads."""
    if len(file.data) > MAX_INPUT_BYTES:
        return _note(file, f"the limit is {MAX_INPUT_BYTES // 2**20} MB")
    found = with_detected_type(file)
    if (
        isinstance(found, str)
        or image_or_pdf_type(file.data)
        or file.media_type in _READ_BY_SOME_MODELS
    ):
        return found
    return _note(file, "it is in no format that the model reads")


@dataclass
class SendableToolFiles(AbstractCapability[Any]):
    """Sends a note in place of each file that the model cannot take. The history keeps the file.

    No list foresees every refusal: a damaged image, a locked PDF, a server for text alone. So a
    refused request is tried again without its doubtful files, which stay out if that works.
    """

    # For each model and file, whether the provider took it. All runs share this.
    _accepted: dict[tuple[str, str], bool] = field(default_factory=dict)
    _untried: dict[tuple[str, str], BinaryContent] = field(default_factory=dict)
    _withheld: dict[tuple[str, str], BinaryContent] = field(default_factory=dict)

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    async def for_run(self, ctx: RunContext[Any]) -> "SendableToolFiles":
        return SendableToolFiles(self._accepted)

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        def checked(file: BinaryContent) -> BinaryContent | str:
            found = sendable(file)
            if isinstance(found, str):
                return found
            key = (request_context.model.model_id, found.identifier)
            if key in self._withheld or self._accepted.get(key) is False:
                return _note(found, "the provider refused it")
            if key not in self._accepted:
                self._untried[key] = found
            return found

        self._untried = {}
        request_context.messages = [_with_files(m, checked) for m in request_context.messages]
        return request_context

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> ModelResponse:
        if not _is_refusal(error):
            raise error
        if not self._untried:
            self._withheld = {}  # they were not the cause, and another capability may try again
            raise error
        # Images and PDFs are the least likely cause, so they go last.
        unusual = {k: file for k, file in self._untried.items() if not image_or_pdf_type(file.data)}
        self._withheld |= unusual or self._untried
        raise errors.RetryModelRequest

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        if kinds := sorted({file.media_type for file in self._withheld.values()}):
            current_host.get().notice(
                f"The provider refused a request with files from a tool ({', '.join(kinds)}), so "
                "the model answered without them."
            )
        self._accepted |= dict.fromkeys(self._untried, True) | dict.fromkeys(self._withheld, False)
        self._withheld = {}
        return response


def _with_files(
    message: ModelMessage, change: Callable[[BinaryContent], BinaryContent | str]
) -> ModelMessage:
    if not isinstance(message, ModelRequest):
        return message
    parts = list(message.parts)
    for index, part in enumerate(parts):
        if isinstance(part, ToolReturnPart) and part.files:
            items: Any = [
                change(x) if isinstance(x, BinaryContent) else x for x in part.content_items()
            ]
            parts[index] = replace(part, content=items if len(items) > 1 else items[0])
            message = replace(message, parts=parts)
    return message


def _is_refusal(error: Exception) -> bool:
    if isinstance(error, errors.ModelContextWindowExceededError | errors.ModelQuotaExceededError):
        return False
    if isinstance(error, errors.ModelHTTPError):
        return error.status_code in _REFUSALS
    return isinstance(error, errors.ModelFeatureUnsupportedError)


def _note(file: BinaryContent, reason: str) -> str:
    kind = one_line(file.media_type, 100)
    return f"[The tool gave a file ({kind}, {len(file.data):,} bytes). It was not sent: {reason}.]"
