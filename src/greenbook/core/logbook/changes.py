"""Changes to a chat as data, so that they can be kept until the logbook can take them.

The spool stores these classes by their names and fields. Neither may change once released.
"""

from __future__ import annotations

from collections.abc import Iterable

from greenbook.core.logbook import drafts
from greenbook.core.logbook.branch import Mark
from greenbook.core.logbook.store import ChatInfo, Logbook
from greenbook.core.records import dataclass
from greenbook.core.turn import Result, Turn


@dataclass(frozen=True)
class AddTurn:
    turn: Turn
    results: tuple[Result, ...] = ()


@dataclass(frozen=True)
class DropDraft:
    draft: int


@dataclass(frozen=True)
class DropIfEmpty:
    """Delete the chat if it has no turn and no draft."""


@dataclass(frozen=True)
class SaveSettings:
    """Store the model, system prompt, bot and folder of the batch's chat."""


@dataclass(frozen=True)
class Rename:
    """Skipped if another chat has taken the name meanwhile."""

    name: str


@dataclass(frozen=True)
class MoveHead:
    """Go to a turn, or to just before it. Skipped if the head is no longer `expected`."""

    expected: int | None
    turn: int | None
    before: bool = False


@dataclass(frozen=True)
class SetMark:
    kind: Mark
    turn: int = 0
    text: str | None = ""


@dataclass(frozen=True)
class LearnWindow:
    model: str
    tokens: int | None


Change = (
    AddTurn | DropDraft | DropIfEmpty | SaveSettings | Rename | MoveHead | SetMark | LearnWindow
)


@dataclass(frozen=True)
class Batch:
    """Changes to one chat that are made together. At most one of them adds a turn.

    Until that turn is in the logbook, the batch's id serves as the turn's id.
    """

    id: int
    chat: ChatInfo
    changes: tuple[Change, ...]

    @property
    def turn(self) -> Turn | None:
        return next((each.turn for each in self.changes if isinstance(each, AddTurn)), None)

    def is_for(self, chat: ChatInfo) -> bool:
        return chat.key == self.chat.key or (chat.name is not None and chat.name == self.chat.name)


def apply(book: Logbook, batch: Batch) -> int | None:
    """Make the changes, and return the id of the turn that they added, if any."""
    added = None
    with book.writing():
        chat = book.saved_for(batch.chat, batch.turn) if batch.turn else book.stored(batch.chat)
        for change in batch.changes:
            if isinstance(change, LearnWindow):
                book.learn_window(change.model, change.tokens)
            elif chat and isinstance(change, AddTurn):
                turn_id = None if book.path else batch.id
                added = book.append(chat, change.turn, change.results, turn_id=turn_id).id
                book.update(chat, updated_at=change.turn.replied_at)
            elif chat:
                _change_chat(book, chat, change)
    return added


def apply_once(book: Logbook, batch: Batch) -> bool:
    """Apply a batch that other processes may also try. Return False if one already has."""
    with book.writing():
        if book.db.execute("SELECT 1 FROM receipts WHERE batch = ?", (batch.id,)).fetchone():
            return False
        book.db.execute("INSERT INTO receipts VALUES (?, ?)", (batch.id, apply(book, batch)))
    return True


def preview(book: Logbook, chat: ChatInfo, batches: Iterable[Batch]) -> Logbook:
    """Return a copy of one chat in memory, with the batches applied."""
    copy = book.copy_to_memory(book.stored(chat) or ChatInfo())
    for batch in batches:
        if batch.is_for(chat):
            apply_once(copy, batch)
    return copy


def _change_chat(book: Logbook, chat: ChatInfo, change: Change) -> None:
    match change:
        case DropDraft(draft):
            drafts.drop(book, chat, draft)
        case DropIfEmpty():
            book.drop_if_empty(chat)
        case SaveSettings():
            book.update(
                chat, model=chat.model, system=chat.system, bot=chat.bot, folder=chat.folder
            )
        case Rename(name) if not book.find(name):
            book.update(chat, name=name)
        case SetMark(kind, turn, text):
            book.mark(chat, kind, _stored_id(book, turn) or 0, text)
        case MoveHead(expected, target, before):
            query = "SELECT id, parent FROM turns WHERE id = ? AND chat = ?"
            row = book.db.execute(query, (_stored_id(book, target), chat.id)).fetchone()
            if book.branch(chat).head == _stored_id(book, expected) and (row or target is None):
                book.update(chat, head=row and row["parent" if before else "id"])


def _stored_id(book: Logbook, turn: int | None) -> int | None:
    receipt = book.db.execute("SELECT turn FROM receipts WHERE batch = ?", (turn,)).fetchone()
    return receipt[0] if receipt else turn
