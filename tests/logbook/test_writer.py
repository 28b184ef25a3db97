import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from greenbook.core.logbook.changes import AddTurn, Batch, MoveHead
from greenbook.core.logbook.store import ChatInfo, Logbook
from greenbook.core.logbook.writer import Writer
from greenbook.core.turn import Attachment, Ending, Result, Turn, TurnUsage, now

RELEASED = Path(__file__).parents[1] / "released" / "0.1.0" / "logbook.db"
CHAT = ChatInfo(name="a")


@pytest.fixture
def path(tmp_path):
    with Logbook.open(tmp_path / "logbook.db", write=True):
        return tmp_path / "logbook.db"


@contextmanager
def locked(path):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("BEGIN IMMEDIATE")
        yield


def adding(writer, question, *results, **fields):
    turn = Turn(question, **{"reply": "ok", "replied_at": now()} | fields)
    return Batch(writer.new_id(), CHAT, (AddTurn(turn, results),))


def next_run(path):
    with closing(Writer(path)) as writer:
        writer.catch_up(wait=30)
        chat = writer.find("a")
        return [turn.question for turn in writer.book.branch(chat)] if chat else []


def test_a_spooled_turn_comes_back_whole(path):
    file, result = Attachment("é.png", "image/png", b"\0\xff"), Result("res_1", "text/plain", b"x")
    fields = {"attachments": (file,), "usage": TurnUsage(3, 4), "ending": Ending.REFUSED}
    with closing(Writer(path)) as writer, locked(path):
        assert not writer.write(adding(writer, "緑\n", result, **fields), wait=0)
    assert next_run(path) == ["緑\n"]
    with Logbook.open(path) as book:
        branch = book.branch(book.chat("a"))
        assert {name: getattr(branch.last(), name) for name in fields} == fields
        assert list(map(branch.result, branch.result_ids())) == [result]


def test_each_batch_counts_once_whoever_takes_it_in(path, tmp_path):
    questions = [str(number) for number in range(20)]
    with closing(Writer(path)) as writer:
        with locked(path):
            for question in questions:
                writer.write(adding(writer, question), wait=0)
        shutil.copytree(writer.spool.folder, tmp_path / "copy")
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(next_run, [path] * 4))
        # As if a process had died between its commit and removing the files.
        shutil.copytree(tmp_path / "copy", writer.spool.folder, dirs_exist_ok=True)
        assert writer.write(adding(writer, "last"), wait=0)
    assert next_run(path) == [*questions, "last"]
    assert list(Path(writer.spool.folder).iterdir()) == []


def test_a_turn_in_flight_is_taken_in_only_once_its_writer_has_gone(path):
    with closing(Writer(path)) as writer:
        batch = adding(writer, "q", reply=None)
        writer.spool.begin(batch)
        writer.spool.add_to_reply(batch.id, "so far")
        assert next_run(path) == []
    (file,) = Path(writer.spool.folder).iterdir()
    file.write_bytes(file.read_bytes() + b'"cut sho')
    assert next_run(path) == ["q"]
    with Logbook.open(path) as book:
        assert book.branch(book.chat("a")).last().reply == "so far"


def test_a_file_that_cannot_be_read_is_kept_and_blocks_nothing(path):
    with closing(Writer(path)) as writer:
        file = Path(writer.spool.folder, "1.jsonl")
        file.parent.mkdir()
        file.write_text('{"class": "FromALaterRelease"}\n')
        assert writer.write(adding(writer, "q"), wait=0)
        assert writer.spool.unreadable == {str(file)}
    assert file.exists()


def test_a_held_undo_does_not_take_back_a_later_turn(path):
    with closing(Writer(path)) as writer, Logbook.open(path, write=True) as other:
        writer.write(adding(writer, "mine"), wait=0)
        with other.writing():
            undo = Batch(writer.new_id(), CHAT, (MoveHead(1, 1, before=True),))
            assert not writer.write(undo, wait=0)
            other.append(other.chat("a"), Turn("theirs"))
    assert next_run(path) == ["mine", "theirs"]


def test_the_first_releases_windows_are_dropped_and_its_results_find_their_turns(tmp_path):
    path = Path(shutil.copy(RELEASED, tmp_path))
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("INSERT INTO windows VALUES ('big', 4000)")
        (chat,) = db.execute("SELECT id FROM chats WHERE name = 'kept'").fetchone()
        (head,) = db.execute("SELECT head FROM chats WHERE id = ?", (chat,)).fetchone()
        db.execute("UPDATE turns SET trace = '\"res_last\"' WHERE id = ?", (head,))
        for result in ("res_last", "res_unmentioned"):
            db.execute("INSERT INTO blobs VALUES (?, ?, 'text/plain', x'00')", (chat, result))
    with Logbook.open(path) as book:
        assert book.learned_window("big") is None
    with Logbook.open(path, write=True) as book:
        assert book.learned_window("big") is None
        book.learn_window("big", 9000)
        kept = book.chat("kept")
        assert book.branch(kept).result_ids()[-2:] == ["res_last", "res_unmentioned"]
        book.update(kept, head=None)
        assert book.branch(kept).result_ids() == ["res_unmentioned"]
    with Logbook.open(path, write=True) as book:
        assert book.learned_window("big") == 9000


def test_a_lock_on_a_logbook_that_needs_migrating_costs_no_turn(tmp_path):
    path = Path(shutil.copy(RELEASED, tmp_path))
    with closing(Writer(path)) as writer:
        with locked(path):
            assert not writer.write(adding(writer, "one"), wait=0)
            assert writer.book.find("kept")
        assert writer.write(adding(writer, "two"), wait=0)
    assert next_run(path) == ["one", "two"]


def test_a_file_that_was_spooled_before_an_upgrade_is_still_read(path):
    """The file names classes and their fields, so a rename in the code must not reach it."""
    path.with_suffix(".spool").mkdir()
    spooled = path.with_suffix(".spool") / f"{2**60}.jsonl"
    shutil.copy(Path(__file__).with_name("spooled_batch.jsonl"), spooled)
    assert next_run(path) == ["kept"]
