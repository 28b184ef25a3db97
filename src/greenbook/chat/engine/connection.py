"""The engine's end of the socket: for events, notices and questions, and as a chat's store."""

import asyncio
import io
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from queue import SimpleQueue

from greenbook.agent import Ending, Result, SavedChat, Turn
from greenbook.chat.protocol import Answer, Checkpoint, Event, Notice, Progress, encode
from greenbook.core.events import Confirm, TextDelta, ToolReport
from greenbook.core.logbook.branch import Branch


class FrontConnection:
    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        self._loop = asyncio.get_running_loop()
        self._thread = threading.get_ident()
        self._text: list[str] = []
        self._question_lock = asyncio.Lock()
        self._answer: asyncio.Future[Answer] | None = None
        self._saved: SimpleQueue[bool] = SimpleQueue()

    def send(self, event: Event) -> None:
        if threading.get_ident() != self._thread:
            self._loop.call_soon_threadsafe(self.send, event)
        elif isinstance(event, TextDelta):
            # Chunks that arrived together leave together, as one line.
            if not self._text:
                self._loop.call_soon(self._flush)
            self._text.append(event.text)
        else:
            self._flush()
            self._write(event)

    def notice(self, text: str) -> None:
        self.send(Notice(text))

    def progress(self, label: str, done: int = 0, total: int = 0) -> None:
        self.send(Progress(label, done, total))

    def report(self, event: ToolReport) -> None:
        self.send(event)

    async def confirm(self, question: str, tool: str | None = None) -> bool:
        return await self.approve(Confirm(question, tool)) is True

    async def approve(self, request: Confirm) -> bool | str:
        async with self._question_lock:
            self._answer = self._loop.create_future()
            self.send(request)
            answer = await self._answer
        return answer.yes or answer.reason or False

    def answered(self, answer: Answer) -> None:
        if self._answer and not self._answer.done():
            self._answer.set_result(answer)

    def save(self, checkpoint: Checkpoint) -> None:
        """Block until the front has kept it. Call this from a worker thread."""
        self.send(checkpoint)
        if not self._saved.get():
            self.disconnected()  # for the next caller
            raise ConnectionError("The turn cannot be saved, because Greenbook has stopped.")

    def saved(self) -> None:
        self._saved.put(True)

    def disconnected(self) -> None:
        self._saved.put(False)

    def _flush(self) -> None:
        if self._text:
            text, self._text = "".join(self._text), []
            self._write(TextDelta(text))

    def _write(self, event: Event) -> None:
        if not self._writer.is_closing():
            self._writer.write(encode(event))


class NoticeWriter(io.TextIOBase):
    """The engine has no terminal, so what a user's bot or tool prints becomes a notice."""

    encoding = "utf-8"

    def __init__(self, front: FrontConnection) -> None:
        self._front = front
        self._partial = ""

    def write(self, text: str) -> int:
        lines, _, self._partial = (self._partial + text).rpartition("\n")
        if lines.strip():
            self._front.notice(lines)
        return len(text)


class FrontStore:
    """Reads the branch that the front named. The front is the only writer, so it is sent the turn.

    `own_results` are the results that the bot stored before the chat began.
    """

    def __init__(self, own_results: Sequence[Result]) -> None:
        self._own_results = {result.id: result for result in own_results}
        self._branch: Branch | None = None
        self.turn: Turn | None = None
        self.new_results: list[Result] = []
        """The results that the front has not been sent."""

    def open(self, branch: Branch, send: Callable[[Checkpoint], None]) -> None:
        self._branch, self._send, self.turn, self.new_results = branch, send, None, []

    def lock(self, chat_id: str) -> AbstractAsyncContextManager[object]:
        return nullcontext()

    def load(self, chat_id: str) -> SavedChat:
        assert self._branch is not None, "open() comes first"
        return SavedChat(self._branch, _BranchResults(self._own_results, self._branch))

    def save(self, chat_id: str, turn: Turn, results: Sequence[Result]) -> None:
        # The front already has the files' bytes, and needs to know only how they were sent.
        self.turn = replace(turn, attachments=tuple(replace(f, data=b"") for f in turn.attachments))
        if turn.ending is Ending.UNFINISHED:
            self._send(Checkpoint(self.turn, tuple(results)))
        else:
            self.new_results += results  # the last save goes with `Done`


class _BranchResults(Mapping[str, Result]):
    def __init__(self, own: dict[str, Result], branch: Branch) -> None:
        self._ids = [*own, *branch.result_ids()]
        self._own, self._branch = own, branch

    def __iter__(self) -> Iterator[str]:
        return iter(self._ids)

    def __len__(self) -> int:
        return len(self._ids)

    def __getitem__(self, result_id: str) -> Result:
        return self._own.get(result_id) or self._branch.result(result_id)
