"""Memories: short notes from the user that are sent with every chat."""

from greenbook.core.errors import InputError
from greenbook.core.logbook.store import Logbook

MAX_CHARACTERS = 4000  # of the whole list, which is a part of every request


def listed(book: Logbook) -> dict[int, str]:
    """Return the memories by number, oldest first. Forgetting one does not renumber the others."""
    return dict(book.db.execute("SELECT id, text FROM memories ORDER BY id").fetchall())


def add(book: Logbook, text: str) -> int:
    """Return the memory's number. A text that is in the list already is not added again."""
    if not (text := " ".join(text.split())):
        raise InputError("There is nothing to remember. Give the text, such as: I use Debian.")
    with book.writing():
        numbers = {known: number for number, known in listed(book).items()}
        if text in numbers:
            return numbers[text]
        if (total := len(text) + sum(map(len, numbers))) > MAX_CHARACTERS:
            raise InputError(
                f"The memories would have {total:,} characters, and the limit is "
                f"{MAX_CHARACTERS:,}. Shorten this one, or forget another."
            )
        return book.db.execute("INSERT INTO memories (text) VALUES (?)", (text,)).lastrowid or 0


def forget(book: Logbook, number: int) -> str:
    """Delete a memory, and return its text."""
    with book.writing():
        known = listed(book)
        if number not in known:
            choices = (
                f"The numbers are {', '.join(map(str, known))}." if known else "There are none."
            )
            raise InputError(f"There is no memory {number}. {choices}")
        book.db.execute("DELETE FROM memories WHERE id = ?", (number,))
    return known[number]
