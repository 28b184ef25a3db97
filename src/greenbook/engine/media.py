"""Images and PDFs, for models that cannot take them."""

from dataclasses import dataclass, replace
from typing import Any

from pydantic_ai import BinaryContent, RunContext
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.messages import ModelRequest, ModelRequestPart, UserPromptPart
from pydantic_ai.models import Model, ModelRequestContext

from greenbook.core.errors import InputError
from greenbook.core.turn import Turn


def check_attachments(turn: Turn, model: Model) -> None:
    for file in turn.attachments:
        if file.text is None and not _takes(model, file.media_type):
            kind = "images" if file.media_type.startswith("image/") else "PDFs"
            raise InputError(
                f"The model '{turn.model}' cannot take {kind}, so nothing was sent. Leave out "
                f"{file.name}, or choose another model."
            )


@dataclass
class WithoutUnreadableMedia(AbstractCapability[Any]):
    """After a switch of model, a note stands in for each earlier file that it cannot take."""

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        model = request_context.model
        if not (_takes(model, "image/png") and _takes(model, "application/pdf")):
            request_context.messages = [
                replace(message, parts=[_readable(part, model) for part in message.parts])
                if isinstance(message, ModelRequest)
                else message
                for message in request_context.messages
            ]
        return request_context


def _readable(part: ModelRequestPart, model: Model) -> ModelRequestPart:
    if not isinstance(part, UserPromptPart) or isinstance(part.content, str):
        return part
    content = [
        f"[An attachment of type {item.media_type}, which this model cannot read.]"
        if isinstance(item, BinaryContent) and not _takes(model, item.media_type)
        else item
        for item in part.content
    ]
    return replace(part, content=content)


def _takes(model: Model, media_type: str) -> bool:
    if media_type.startswith("image/"):
        return model.profile.get("supports_image_input", True)
    return model.profile.get("supports_document_input", True)
