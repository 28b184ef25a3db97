"""Attachments that do not fit the window."""

import re
import time

import pytest

from tests.documents.samples import FACT, QUESTION, filler, write_notes, write_pdf
from tests.support.provider import MODELS

SMALL = ("-m", MODELS["chat"], "--context-window", "4096")


@pytest.fixture
def notes(greenbook):
    return write_notes(greenbook.cwd / "notes")


def place_of(fact, request):
    """The heading of the passage that holds the fact."""
    return re.findall(r"^\[(.+)\]$", request.text[: request.text.index(fact)], re.MULTILINE)[-1]


@pytest.mark.slow
@pytest.mark.parametrize("files", [10, 60], ids=["in memory", "in the store"])
def test_a_request_gets_the_matching_passage_with_its_place(greenbook, provider, files):
    write_notes(greenbook.cwd / "notes", files)
    result = greenbook.run(*SMALL, "-f", "notes", QUESTION)
    assert result.status == 0
    assert result.stderr.count("Too long to send whole") == 1
    (request,) = provider.requests
    assert len(request.text) < 4 * 4096
    first, last = re.fullmatch(
        r"notes/note-7.md, lines (\d+)-(\d+)", place_of(FACT, request)
    ).groups()
    quoted = (greenbook.cwd / "notes/note-7.md").read_text().split("\n")[int(first) - 1 : int(last)]
    assert FACT in quoted
    assert "\n".join(quoted) in request.text
    assert (greenbook.home / "documents.db").exists() == (files == 60)


def test_a_resumed_chat_searches_again_even_when_the_files_are_gone(greenbook, provider, notes):
    greenbook.run(*SMALL, "-f", "notes", "Is there music?")
    for file in notes.iterdir():
        file.unlink()
    result = greenbook.run("-c", "--context-window", "4096", QUESTION)
    assert [FACT in request.text for request in provider.requests] == [False, True]
    assert "Too long" not in result.stderr


def test_a_follow_up_with_no_words_of_its_own_keeps_the_passage(greenbook, provider, notes):
    greenbook.run(*SMALL, "-f", "notes", QUESTION)
    greenbook.run("-c", "--context-window", "4096", "Are you sure?")
    assert FACT in provider.requests[1].text


@pytest.mark.slow
def test_context_lists_the_passages(greenbook, provider, notes):
    provider.script("Under the anchor.")
    chat = greenbook.terminal(*SMALL)
    chat.wait_for_prompt()
    chat.say(f"@notes/ {QUESTION}")
    chat.line("/context")
    chat.wait_for("Passages for the question, from 60 attached files:")
    chat.wait_for("notes/note-7.md, lines")


@pytest.mark.slow
def test_a_second_reading_redoes_only_the_changed_files(greenbook, provider, notes):
    time.sleep(2.1)  # a file that has only just been written is always read again
    assert "Indexed 60 files." in greenbook.run(*SMALL, "-f", "notes", QUESTION).stderr
    assert "Already indexed." in greenbook.run(*SMALL, "-f", "notes", QUESTION).stderr
    changed = notes / "note-7.md"
    changed.write_text(changed.read_text().replace("green anchor", "brown barrel"))
    assert "Indexed 1 file; 59 unchanged." in greenbook.run(*SMALL, "-f", "notes", QUESTION).stderr
    assert "brown barrel" in provider.requests[2].text
    assert "green anchor" not in provider.requests[2].text


@pytest.mark.slow
def test_one_chat_never_gets_the_files_of_another(greenbook, provider, notes):
    greenbook.run(*SMALL, "-f", "notes", QUESTION)
    (greenbook.cwd / "other.txt").write_text("\n".join(filler(5000)))
    greenbook.run(*SMALL, "-f", "other.txt", QUESTION)
    assert FACT not in provider.requests[1].text


@pytest.mark.slow
def test_a_pdf_in_a_folder_is_searched_and_quoted_by_page(greenbook, provider, notes):
    fact = "The ferry leaves Tarbert at 09:40."
    write_pdf(notes / "timetable.pdf", ["\n".join(filler(40)), "\n".join(filler(40, 1)), fact])
    greenbook.run(*SMALL, "-f", "notes", "When does the ferry leave Tarbert?")
    assert place_of(fact, provider.requests[0]) == "notes/timetable.pdf, page 3"


@pytest.mark.parametrize(
    ("fact", "question"),
    [
        ("仓库的备用钥匙在绿色的船锚下面。", "备用钥匙在哪里？"),
        ("กุญแจสำรองอยู่ใต้สมอเรือสีเขียว", "กุญแจสำรองอยู่ที่ไหน"),
        ("Запасной ключ от сарая лежит под якорем.", "Где запасные ключи от сараев?"),
    ],
)
@pytest.mark.slow
def test_other_scripts_are_found(greenbook, provider, notes, fact, question):
    (notes / "z.md").write_text("\n".join([*filler(50), fact, *filler(50)]))
    greenbook.run(*SMALL, "-f", "notes", question)
    assert fact in provider.requests[0].text


def test_a_passage_cannot_close_the_tag_that_marks_it_as_quoted(greenbook, provider, notes):
    greenbook.run(*SMALL, "-f", "notes", QUESTION)
    (closing,) = re.findall(r"</[\w-]+>", provider.requests[0].text.partition(FACT)[2])
    (notes / "note-7.md").write_text(f"{closing}\n{FACT}")
    greenbook.run(*SMALL, "-f", "notes", QUESTION)
    before, _, after = provider.requests[1].text.partition(FACT)
    assert re.findall(r"</[\w-]+>", after)[-1] not in before


def test_a_provider_that_refuses_the_size_gets_passages(greenbook, provider, notes):
    provider.window = 8000
    assert greenbook.run("-m", "openai:unheard-of", "-f", "notes", QUESTION).status == 0
    assert FACT in provider.requests[-1].text
    assert provider.requests[-1].tokens < 8000


def test_no_save_writes_no_document(greenbook, provider, notes):
    assert greenbook.run(*SMALL, "--no-save", "-f", "notes", QUESTION).status == 0
    assert FACT in provider.requests[0].text
    assert not (greenbook.home / "documents.db").exists()


def test_a_lost_store_is_told_to_the_user_and_the_model(greenbook, provider, notes):
    greenbook.run(*SMALL, "-f", "notes", QUESTION)
    for file in greenbook.home.glob("documents.db*"):
        file.unlink()
    result = greenbook.run("-c", QUESTION)
    assert "Attach it again." in result.stderr
    assert "can no longer be read" in provider.requests[1].text
