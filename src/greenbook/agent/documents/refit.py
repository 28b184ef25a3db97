"""A saved chat whose attachments are fitted afresh to the model that answers now."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from greenbook.agent.documents.attachments import as_passages, pdfs_as_text
from greenbook.agent.messages.sizes import turn_tokens
from greenbook.agent.messages.turns import unpack
from greenbook.core.attachment import PDF, SentAs
from greenbook.core.logbook.branch import IndexedTurns, Mark
from greenbook.core.text.tokens import estimate_tokens
from greenbook.core.turn import Turn


@dataclass(frozen=True)
class _Refitted:
    turn: Turn
    growth: int  # in tokens, over the stored size


# The key is the turn's id and time (an unsaved chat may reuse an id), then what it was fitted to.
RefittedTurns = dict[tuple[int, str, int | None, bool], _Refitted]


class RefittedBranch(IndexedTurns):
    """Once a chat has outgrown the window, files that take over half of it are searched instead.

    PDFs are also measured afresh, because release 0.1.0 and imports store their size as one page.
    `known` lasts from one turn to the next, so that each file is read once.
    """

    def __init__(
        self, branch: IndexedTurns, known: RefittedTurns, window: int | None, *, takes_pdfs: bool
    ) -> None:
        self._stored, self.is_remote = branch, branch.is_remote
        self._refitted: dict[int, _Refitted] = {}
        self.has_outgrown_files = False
        self._rows = rows = branch.with_attachments()

        def refit(number: int, turn_id: int, asked_at: str, max_tokens: int | None) -> None:
            key = (turn_id, asked_at, max_tokens, takes_pdfs)
            if key not in known:
                known[key] = _refit(branch.turn(number), max_tokens, takes_pdfs=takes_pdfs)
            self._refitted[number] = known[key]

        for number, turn_id, asked_at, listed in rows:
            if f'"{PDF}"' in listed or f'"{SentAs.PASSAGES}"' in listed:
                refit(number, turn_id, asked_at, None)
        if not (rows and window and (before := self.tokens_through(len(self))) > window * 7 // 8):
            return
        pins = branch.marks(Mark.PIN)
        for number, turn_id, asked_at, _ in rows:
            size = self.tokens_through(number) - self.tokens_through(number - 1)
            if size > (window if number in pins else window // 2):
                refit(number, turn_id, asked_at, window // 2)
        self.has_outgrown_files = self.tokens_through(len(self)) < before

    @property
    def refitted_turns(self) -> list[Turn]:
        """These include every turn whose files are searched instead of sent whole."""
        return [self._refitted[number].turn for number in sorted(self._refitted)]

    def __len__(self) -> int:
        return len(self._stored)

    def up_to(self, number: int) -> IndexedTurns:
        return self._stored.up_to(number)

    def marks(self, kind: Mark) -> dict[int, str]:
        return self._stored.marks(kind)

    def with_attachments(self) -> list[tuple[int, int, str, str]]:
        return self._rows

    def last_question(self) -> str:
        return self._stored.last_question()

    def ranked(self, question: str) -> list[int]:
        return self._stored.ranked(question)

    def between(self, first: int, last: int) -> Iterator[Turn]:
        for number in sorted(self._refitted):
            if first <= number <= last:
                yield from self._stored.between(first, number - 1)
                yield self._refitted[number].turn
                first = number + 1
        yield from self._stored.between(first, last)

    def tokens_through(self, number: int) -> int:
        growth = (each.growth for index, each in self._refitted.items() if index <= number)
        return self._stored.tokens_through(number) + sum(growth)


def _refit(stored: Turn, max_tokens: int | None, *, takes_pdfs: bool) -> _Refitted:
    turn = stored if takes_pdfs and not max_tokens else pdfs_as_text(stored)
    if (
        max_tokens
        and estimate_tokens(replace(turn, question=None).prompt[: max_tokens * 8]) > max_tokens
    ):
        turn = as_passages(turn, max_tokens)
    tokens = turn_tokens(unpack(turn), turn.usage.context if turn.usage else 0)
    return _Refitted(replace(turn, tokens=tokens), tokens - stored.tokens)
