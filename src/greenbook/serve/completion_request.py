"""A request to OpenAI's chat completions API."""

import binascii
from typing import Any, Literal, Self, cast

from pydantic import BaseModel, Field
from pydantic_ai.settings import ModelSettings

from greenbook.core.errors import InputError
from greenbook.serve.client_turns import NO_URLS, ClientMessage, check_count
from greenbook.serve.errors import validated


class _Image(BaseModel):
    url: str


class _File(BaseModel):
    filename: str = "file"
    file_data: str = ""


class _ContentPart(BaseModel):
    type: str
    text: str = ""
    image_url: _Image | None = None
    file: _File | None = None


class _Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[_ContentPart] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.text for part in self.content if part.type == "text")
        return self.content or ""

    @property
    def files(self) -> list[tuple[str, bytes]]:
        parts = self.content if isinstance(self.content, list) else []
        named = [("image", part.image_url.url) for part in parts if part.image_url]
        named += [(part.file.filename, part.file.file_data) for part in parts if part.file]
        return [(name, _decoded(name, data)) for name, data in named]


class _StreamOptions(BaseModel):
    include_usage: bool | None = None


class CompletionRequest(BaseModel):
    """Other fields are ignored. That includes `model`, since a server has one bot."""

    messages: list[_Message]
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    n: int | None = None
    response_format: dict[str, Any] | None = None
    tool_choice: str | dict[str, Any] | None = None
    max_tokens: int | None = Field(default=None, gt=0)
    max_completion_tokens: int | None = Field(default=None, gt=0)
    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, ge=0, le=1)
    presence_penalty: float | None = Field(default=None, ge=-2, le=2)
    frequency_penalty: float | None = Field(default=None, ge=-2, le=2)
    seed: int | None = None
    stop: str | list[str] | None = None

    @classmethod
    def parse(cls, body: bytes) -> Self:
        """What cannot be honoured is refused, so that no reply passes for what was asked for."""
        request = validated(cls.model_validate_json, body)
        check_count(request.messages)
        asked = (m.content for m in request.messages if m.role == "user")
        kinds = {part.type for content in asked if isinstance(content, list) for part in content}
        if unknown := kinds - {"text", "image_url", "file"}:
            raise InputError(f"Content of type '{min(unknown)[:50]}' is not taken. Leave it out.")
        if request.n not in (None, 1):
            raise InputError("This server gives one reply to a request. Leave out n.")
        if (request.response_format or {}).get("type", "text") != "text":
            raise InputError("The bot decides the form of its reply. Leave out response_format.")
        if request.tool_choice not in (None, "auto", "none"):
            raise InputError("The bot calls only its own tools. Leave out tool_choice.")
        return request

    @property
    def instructions(self) -> str:
        return "\n\n".join(m.text for m in self.messages if m.role in ("system", "developer"))

    @property
    def settings(self) -> ModelSettings:
        same = {"temperature", "top_p", "presence_penalty", "frequency_penalty", "seed"}
        settings = self.model_dump(include=same) | {
            "max_tokens": self.max_completion_tokens or self.max_tokens,
            "stop_sequences": [self.stop] if isinstance(self.stop, str) else self.stop or None,
        }
        return cast("ModelSettings", {k: v for k, v in settings.items() if v is not None})

    def said(self) -> list[ClientMessage]:
        """The calls and results of a client's own tools are left out."""
        return [
            ClientMessage(message.role == "user", message.text, message.files)
            for message in self.messages
            if message.role in ("user", "assistant")
        ]


def _decoded(name: str, data: str) -> bytes:
    """From a data URL, or from bare base64."""
    if not data or ("://" in data and not data.startswith("data:")):
        raise InputError(NO_URLS)
    try:
        return binascii.a2b_base64("".join(data.rpartition(",")[2].split()), strict_mode=True)
    except ValueError:
        raise InputError(f"The data of {name} is not base64. Encode it again.") from None
