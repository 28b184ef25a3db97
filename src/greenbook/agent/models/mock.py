"""The model `mock`: `mock_chat`, streamed word by word."""

import re
from collections.abc import AsyncIterator

from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, UserPromptPart
from pydantic_ai.models.function import AgentInfo, FunctionModel

from greenbook.core.mock import mock_chat
from greenbook.core.transcript import Message, Role

_RECALLED = re.compile(r"\A<(quoted-history-\d+)>.*</\1>\n\n", re.DOTALL)


def mock_model() -> FunctionModel:
    return FunctionModel(
        _respond,
        stream_function=_stream,
        model_name="mock",
        profile={
            "supports_tools": False,
            "supports_image_input": False,
            "supports_document_input": False,
        },
    )


def _reply(messages: list[ModelMessage]) -> str:
    *earlier, question = (
        Message(Role.USER, part.content if isinstance(part.content, str) else str(part.content))
        for message in messages
        for part in message.parts
        if isinstance(part, UserPromptPart)
    )
    return mock_chat(earlier, _RECALLED.sub("", question.content)).content


def _respond(messages: list[ModelMessage], _: AgentInfo) -> ModelResponse:
    return ModelResponse([TextPart(_reply(messages))])


async def _stream(messages: list[ModelMessage], _: AgentInfo) -> AsyncIterator[str]:
    for word in re.findall(r"\s*\S+", _reply(messages)):
        yield word
