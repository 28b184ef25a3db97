"""Wraps a model as the chat function that `Conversation` takes."""

from collections.abc import Iterator, Sequence

from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, TextPart, UserPromptPart
from pydantic_ai.models import Model

from greenbook.agent import BotResponse, Status, TextDelta, Window
from greenbook.agent.models.resolve import resolve_model
from greenbook.bots.chat import ChatBot
from greenbook.core.errors import ModelError
from greenbook.core.transcript import Message, Role


class IncompleteReplyError(ModelError):
    """The model failed, refused or stopped short. `text` holds whatever had come."""

    def __init__(self, reason: str, text: str) -> None:
        super().__init__(reason)
        self.text = text


class ModelChat:
    def __init__(self, model: str | Model, context_window: int | None = None) -> None:
        self._model = resolve_model(model, context_window)
        # All calls share it, so that it keeps its search index and the window size that it learns.
        self._window = Window(context_window)

    def __call__(self, history: Sequence[Message], next_user: str) -> Message:
        return Message(Role.ASSISTANT, "".join(self.stream(history, next_user)))

    def stream(self, history: Sequence[Message], next_user: str) -> Iterator[str]:
        system = "\n\n".join(m.content for m in history if m.role is Role.SYSTEM)
        bot = ChatBot(self._model, instructions=system or None)
        bot.add_capability(self._window)
        bot.messages = [_for_the_model(m) for m in history if m.role is not Role.SYSTEM]
        for event in bot.stream_sync(next_user):
            match event:
                case TextDelta(text):
                    yield text
                case BotResponse(status=Status.error | Status.refused):
                    raise IncompleteReplyError(event.reason or "", event.narrative)


def chat_with(model: str | Model, *, context_window: int | None = None) -> ModelChat:
    """A chat function for any model string. It raises unless the whole reply arrives."""
    return ModelChat(model, context_window)


def _for_the_model(message: Message) -> ModelMessage:
    if message.role is Role.USER:
        return ModelRequest([UserPromptPart(message.content)])
    return ModelResponse([TextPart(message.content)])
