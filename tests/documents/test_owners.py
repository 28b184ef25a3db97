"""A stored document stays while a chat or an open window has it, and no longer."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from greenbook.core.documents.readers.unread import unread
from tests.documents.samples import FACT, QUESTION, write_notes
from tests.support.provider import MODELS

pytestmark = pytest.mark.slow
SMALL = ("-m", MODELS["chat"], "--context-window", "4096")


@pytest.fixture(autouse=True)
def notes(greenbook):
    return write_notes(greenbook.cwd / "notes")


def is_stored(greenbook):
    return any(
        b"green anchor" in file.read_bytes() for file in greenbook.home.glob("documents.db*")
    )


def window_with_notes(greenbook):
    window = greenbook.terminal(*SMALL, "-f", "notes")
    window.wait_for("Attached notes")
    window.wait_for_prompt()
    assert is_stored(greenbook)
    return window


def test_deleting_the_last_chat_that_has_a_document_erases_it(greenbook):
    for name in ("one", "two"):
        greenbook.run(*SMALL, "--chat", name, "-f", "notes", "Is there music?")
    greenbook.run("chats", "delete", "one", "--yes")
    assert is_stored(greenbook)
    greenbook.run("chats", "delete", "two", "--yes")
    files = [file for file in greenbook.home.rglob("*") if file.is_file()]
    assert not any(b"green anchor" in file.read_bytes() for file in files)
    assert not any(b"note-7" in file.read_bytes() for file in files)


@pytest.mark.parametrize("deleted_from", ["serve.db", "logbook.db"])
def test_a_chat_in_another_logbook_keeps_its_documents(greenbook, deleted_from):
    greenbook.run(*SMALL, "--chat", "mine", "-f", "notes", "Is there music?")
    shutil.copy(greenbook.home / "logbook.db", greenbook.home / "serve.db")
    other = ("chats", "--logbook", greenbook.home / deleted_from)
    assert greenbook.run(*other, "delete", "mine", "--yes").status == 0
    assert is_stored(greenbook)


def test_deleting_a_served_chat_spares_the_users_documents(greenbook, provider):
    greenbook.run("-m", "mock", "--chat", "served", "hello")
    (greenbook.home / "logbook.db").rename(greenbook.home / "serve.db")
    greenbook.run(*SMALL, "-f", "notes", "Is there music?")
    served = ("chats", "--logbook", greenbook.home / "serve.db")
    assert greenbook.run(*served, "delete", "served", "--yes").status == 0
    greenbook.run("-c", "--context-window", "4096", QUESTION)
    assert FACT in provider.requests[-1].text


def test_deleting_a_chat_spares_what_an_open_window_has_attached(greenbook, provider):
    greenbook.run(*SMALL, "--chat", "old", "-f", "notes", "Is there music?")
    window = window_with_notes(greenbook)
    assert greenbook.run("chats", "delete", "old", "--yes").status == 0
    window.say(QUESTION)
    assert FACT in provider.requests[-1].text
    key = greenbook.run("chats", "list").stdout.split()[0]
    assert greenbook.run("chats", "delete", key, "--yes").status == 0
    assert not is_stored(greenbook)  # once sent, the chat is the only owner


def test_a_window_that_sends_nothing_leaves_nothing(greenbook):
    window = window_with_notes(greenbook)
    window.send("\x04")
    assert window.exit_status() == 0
    assert not is_stored(greenbook)


def test_the_next_chat_erases_what_a_killed_window_left(greenbook):
    window = window_with_notes(greenbook)
    os.kill(window.pid, signal.SIGKILL)
    window.exit_status()
    greenbook.run("-m", "mock", "hello")
    assert not is_stored(greenbook)


def test_a_logbook_that_was_moved_aside_finds_its_documents_again(greenbook, provider, notes):
    greenbook.run(*SMALL, "--chat", "mine", "-f", "notes", "Is there music?")
    (greenbook.home / "logbook.db").rename(greenbook.cwd / "aside")
    write_notes(greenbook.cwd / "other").joinpath("note-7.md").unlink()
    assert greenbook.run(*SMALL, "-f", "other", "Is there music?").status == 0
    (greenbook.cwd / "aside").rename(greenbook.home / "logbook.db")
    greenbook.run("--chat", "mine", "--context-window", "4096", QUESTION)
    assert FACT in provider.requests[-1].text


def test_small_files_beside_large_ones_are_kept_with_the_chat_alone(greenbook, provider):
    (greenbook.cwd / "small.txt").write_text("The gate code is 4417.")
    greenbook.run(*SMALL, "-f", "notes", "-f", "small.txt", QUESTION)
    assert "4417" in provider.requests[0].text
    assert not any(b"4417" in file.read_bytes() for file in greenbook.home.glob("documents.db*"))


def test_a_store_from_0_2_0_opens_whole(greenbook, provider):
    released = Path(__file__).parents[1] / "released/0.2.0/documents"
    shutil.copytree(released, greenbook.home, dirs_exist_ok=True)
    for _ in ("as it was", "migrated"):
        greenbook.run(*SMALL, "--chat", "notes", QUESTION)
        assert FACT in provider.requests[-1].text
        greenbook.run("-m", "mock", "--chat", "other", "hello")
        assert greenbook.run("chats", "delete", "other", "--yes").status == 0
    greenbook.run("chats", "delete", "notes", "--yes")
    assert not is_stored(greenbook)


@pytest.mark.parametrize("name", ["notes", "notes/note-1.md"])
def test_the_user_is_told_what_was_not_read(greenbook, notes, name):
    (notes / "note-1.md").write_text(f"{unread('a chart')} {unread('a picture') * 2}")
    stderr = greenbook.run(*SMALL, "-f", name, QUESTION).stderr
    assert stderr.count("notes/note-1.md (a picture ×2, a chart).") == 1
