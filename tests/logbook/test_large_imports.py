"""Imports that take long: read as a stream, written in steps, and safe to stop."""

import io
import json
import random
import signal
import zipfile

import pytest

from greenbook.core.errors import InputError
from greenbook.core.logbook import store
from greenbook.core.logbook.exchange import formats, json_stream
from greenbook.core.logbook.exchange.chatgpt import from_conversation
from greenbook.core.logbook.exchange.importing import add_chats
from greenbook.core.logbook.exchange.messages import from_messages
from greenbook.core.logbook.store import Logbook
from tests.support.exports import conversation
from tests.support.waiting import wait_until


def trees(book):
    return [
        ([turn.reply for turn in book.branch(chat)], [turn.reply for turn in book.all_turns(chat)])
        for chat in sorted(book.chats(), key=lambda chat: chat.id)
    ]


@pytest.fixture
def chats(monkeypatch):
    """Three chats, with a commit before every turn."""
    monkeypatch.setattr(store, "_STEP_SECONDS", 0)
    monkeypatch.setattr(store, "_GAP_SECONDS", 0)
    plain = [{"role": role, "content": role} for role in ("user", "assistant")] * 3
    branched = [from_conversation(conversation(key, 3, regenerated=1), "") for key in "ab"]
    return [branched[0], from_messages(plain, ""), branched[1]]


@pytest.mark.parametrize("stop_at", range(1, 16))
def test_an_import_stopped_at_any_turn_is_finished_by_the_next(chats, stop_at):
    def stop(done):
        if done == stop_at:
            raise KeyboardInterrupt

    with Logbook.in_memory() as whole, Logbook.in_memory() as book:
        add_chats(whole, chats)
        with pytest.raises(KeyboardInterrupt):
            add_chats(book, chats, progress=stop)
        assert sum(added.turns for added in add_chats(book, chats)) <= 15 - stop_at + 2
        assert trees(book) == trees(whole)
        assert trees(book)[0] == (
            ["a0", "a1", "a2"],
            ["a0", "a1", "a2", *(f"old{n}.0" for n in range(3))],
        )


def test_a_second_import_in_a_gap_of_the_first_adds_nothing_twice(chats, tmp_path, monkeypatch):
    with Logbook.in_memory() as whole:
        add_chats(whole, chats)
        expected = trees(whole)
    gaps = []

    def in_the_gap(seconds):
        gaps.append(seconds)
        if len(gaps) == 2:
            with Logbook.open(tmp_path / "logbook.db", write=True) as other:
                add_chats(other, chats)

    monkeypatch.setattr(store.time, "sleep", in_the_gap)
    with Logbook.open(tmp_path / "logbook.db", write=True) as book:
        assert sum(added.turns for added in add_chats(book, chats)) == 1
        assert trees(book) == expected


def test_each_regenerated_reply_is_read_as_one_turn():
    chat = from_conversation(conversation("a", 1500, regenerated=2), "")
    assert (len(chat.turns), len(chat.other_turns)) == (1500, 3000)
    parent, last = chat.other_turns[-1]
    assert (chat.turns[parent].reply, last.question, last.reply) == ("a1498", "q1499", "old1499.1")


def test_the_stream_agrees_with_the_standard_parser_wherever_it_is_cut(monkeypatch):
    chance = random.Random(1)
    atoms = ["", "🎉" * 9, 'a"\\\n]', "\ud83c", -1.5e-30, 10**20, True, None, [], {}]
    for _ in range(400):
        monkeypatch.setattr(json_stream, "_CHUNK", chance.randint(1, 40))
        values = [chance.choice([atom, {"k": [atom]}]) for atom in chance.choices(atoms, k=5)]
        text = json.dumps(values, indent=chance.choice([None, 1]))

        def read(text):
            return [list(s) for s in json_stream.JsonStream(io.StringIO(text), "f").sequences()]

        assert read(text) == [values]
        with pytest.raises(InputError, match="not valid JSON"):
            read(text[: chance.randrange(1, len(text))])
        broken = text[:-1] + ", {?}]"
        with pytest.raises(json.JSONDecodeError) as standard:
            json.loads(broken)
        where = f"line {standard.value.lineno} column {standard.value.colno}"
        with pytest.raises(InputError, match=rf"{where}\."):
            read(broken)


def test_a_zip_is_judged_by_its_json(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "MAX_IMPORT_BYTES", 5000)

    def read(turns):
        with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
            archive.writestr("picture.png", bytes(50_000))
            export = json.dumps([conversation("a", turns)])
            archive.writestr("conversations.json", export, zipfile.ZIP_DEFLATED)
        return list(formats.read_chats(tmp_path / "export.zip"))

    assert len(read(turns=2)[0].turns) == 2
    with pytest.raises(InputError, match=r"The JSON in .* is too large"):
        read(turns=50)


@pytest.mark.slow
def test_a_fault_at_the_end_adds_nothing_and_ctrl_c_can_be_made_good(greenbook):
    export = json.dumps([conversation(str(key), 40) for key in range(200)])
    file = greenbook.cwd / "conversations.json"
    file.write_text(export[:-20])
    assert greenbook.run("chats", "import", file).status == 2
    assert greenbook.run("chats", "list").stdout == ""

    def count(table):
        with Logbook.open(greenbook.home / "logbook.db") as book:
            return book.db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]

    file.write_text(export)
    process = greenbook.start("chats", "import", file)
    wait_until(lambda: count("turns"))
    process.send_signal(signal.SIGINT)
    assert b"Run it again" in process.communicate()[1]
    assert process.returncode == 130
    assert count("turns") < 8000
    assert greenbook.run("chats", "import", file).status == 0
    assert (count("chats"), count("turns")) == (200, 8000)
