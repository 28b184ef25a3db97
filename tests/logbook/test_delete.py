import random

import pytest

from greenbook.core.errors import LogbookError
from greenbook.core.logbook import inputs
from greenbook.core.logbook.branch import Mark
from greenbook.core.logbook.delete import delete_chats
from greenbook.core.logbook.drafts import TurnDraft
from greenbook.core.logbook.search import search
from greenbook.core.logbook.store import ChatInfo, Logbook
from greenbook.core.turn import Attachment, Result, Turn

SECRET = "9zqxjkvw"


def holders(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    # Less its first letters, which the index may share with the word before.
    return [path.name for path in files if SECRET[2:].encode() in path.read_bytes()]


@pytest.mark.slow
@pytest.mark.parametrize("turns", [1, 150])
def test_no_file_holds_the_text_while_another_chat_is_open(tmp_path, turns):
    chance = random.Random(turns)
    with Logbook.open(tmp_path / "logbook.db", write=True) as other:
        kept, doomed = other.saved(ChatInfo(), "kept"), other.saved(ChatInfo(name=SECRET), SECRET)
        file = Attachment(SECRET, "text/plain", f"{SECRET} ".encode() * 900)
        for number in range(turns):
            other.append(kept, Turn("heron " * chance.randint(1, 300)))
            turn = Turn(f"{SECRET} " * chance.randint(1, 300), SECRET, attachments=(file,))
            other.append(doomed, turn, [Result(f"res_{number}", "text/plain", SECRET.encode())])
        other.update(doomed, head=None)
        other.mark(doomed, Mark.CONTEXT, text=SECRET)
        inputs.remember(other, doomed, SECRET, typed=True)
        inputs.remember(other, kept, "heron", typed=True)
        TurnDraft(other, doomed, Turn(SECRET)).save_reply(SECRET)
        assert holders(tmp_path)

        with Logbook.open(other.path, write=True) as book:
            delete_chats(book, [doomed])

        assert holders(tmp_path) == []
        assert other.append(kept, Turn("egret")).number == turns + 1
        assert len(search(other, "heron", 200)) == turns
        assert inputs.recent(other) == [("heron", True)]


def test_an_index_too_large_for_one_step_is_wiped(tmp_path):
    chance = random.Random(1)
    with Logbook.open(tmp_path / "logbook.db", write=True) as book:
        kept, doomed = book.saved(ChatInfo(), "kept"), book.saved(ChatInfo(), "doomed")
        for _ in range(10):
            book.append(doomed, Turn(SECRET))
            book.append(kept, Turn(" ".join(chance.randbytes(8).hex() for _ in range(8000))))
        stages = []
        delete_chats(book, [doomed], stages.append)
        assert stages.count("Rewriting the search index") > 1
        assert holders(tmp_path) == []


def test_a_reader_that_keeps_the_text_alive_is_reported(tmp_path):
    path = tmp_path / "logbook.db"
    with Logbook.open(path, write=True) as book, Logbook.open(path) as reader:
        chat = book.saved(ChatInfo(), SECRET)
        reader.db.execute("BEGIN")
        assert reader.chats() == [chat]
        book.db.execute("PRAGMA busy_timeout = 0")
        with pytest.raises(LogbookError, match="traces of its text may remain"):
            delete_chats(book, [chat])


@pytest.mark.slow
def test_a_window_left_open_does_not_bring_the_title_back(greenbook):
    terminal = greenbook.terminal("-m", "mock", "--chat", "work")
    terminal.say(SECRET)
    assert greenbook.run("chats", "delete", "work", "--yes").status == 0
    terminal.say("heron")
    with Logbook.open(greenbook.home / "logbook.db") as book:
        assert [chat.title for chat in book.chats()] == ["heron"]
    assert not holders(greenbook.home)
