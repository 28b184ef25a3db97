"""The store that the engine gives its `Chat`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace

from greenbook.agent import Ending, Result, SavedChat, Turn
from greenbook.chat.protocol import Checkpoint
from greenbook.core.logbook.branch import Branch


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
