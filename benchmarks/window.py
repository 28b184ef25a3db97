"""Asking through ChatBot with a small window, and looking at what the model was sent."""

import os
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel

from greenbook import Chat, ChatBot
from greenbook.core.host import LibraryHost, current_host
from greenbook.core.text.tokens import estimate_tokens

WINDOW = 4096


@contextmanager
def new_home():
    """An empty folder for the logbook and the document store."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["GREENBOOK_HOME"] = folder
        yield Path(folder)


class _SilentHost(LibraryHost):
    def notice(self, text):
        pass


class Requests:
    def __init__(self, other_chats=None):
        current_host.set(_SilentHost())
        self.bot = ChatBot(FunctionModel(self._reply), context_window=WINDOW)
        self.other_chats, self.last = other_chats, ""

    async def ask(self, turn):
        """The text of the request, for a question in a new chat."""
        chat, self.last = Chat(self.bot), None
        chat.window.state.other_chats = self.other_chats
        response = await chat.send(turn)
        assert self.last is not None, response
        assert estimate_tokens(self.last) <= WINDOW
        return self.last

    async def milliseconds(self, turn):
        start = time.perf_counter()
        await self.ask(turn)
        return (time.perf_counter() - start) * 1000

    def _reply(self, messages, info):
        contents = [part.content for message in messages for part in message.parts]
        pieces = (each for c in contents for each in ([c] if isinstance(c, str) else c))
        self.last = "\n".join(piece for piece in pieces if isinstance(piece, str))
        return ModelResponse([TextPart("ok")])
