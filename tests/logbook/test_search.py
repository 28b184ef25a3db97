import random

import pytest

from greenbook.core.logbook.search import search
from greenbook.core.logbook.store import ChatInfo, Logbook
from greenbook.core.turn import Turn, now


@pytest.fixture
def book():
    with Logbook.in_memory() as book:
        yield book


def fill(book, name, *questions, title="untitled"):
    chat = book.saved(ChatInfo(name=name), title)
    for question in questions:
        book.append(chat, Turn(question, "ok", asked_at=now()))
    return chat


def found(book, text):
    return [(hit.chat.name, hit.turn and hit.turn.number) for hit in search(book, text, 5)]


def test_the_phrase_comes_first_even_when_it_is_old_and_its_words_are_common(book):
    fill(book, "old", "we saw the red kite over the zeugma")
    fill(book, "new", *["a kite that is red"] * 300)
    assert found(book, "red kite")[:2] == [("old", 1), ("new", 300)]
    assert found(book, "zeugma") == found(book, "what is a zeugma?") == [("old", 1)]


@pytest.mark.parametrize(
    ("text", "query", "match"),
    [
        ("she was running late", "runs", "running"),
        ("un Café noir", "cafe\u0301", "Café"),
        ("我们 明天去北京吧", "北京", "北京"),
        ("so a ==> b", "==>", "==>"),
        ('say "NEAR" it', '"near(', "NEAR"),
        ("filler " * 5000 + "needle here", "needle", "needle"),
    ],
    ids=range(6),
)
def test_the_snippet_marks_the_match_in_the_text_as_it_was(book, text, query, match):
    fill(book, "c", text)
    (hit,) = search(book, query, 5)
    assert hit.snippet[1] == match
    assert "".join(hit.snippet).strip("…") in f"{text} ok"


def test_an_undone_turn_is_found_and_flagged(book):
    chat = fill(book, "c", "first", "lost heron")
    book.update(chat, head=book.branch(chat).turn(1).id)
    book.append(chat, Turn("kept heron"))
    flags = {hit.turn.question: hit.is_undone for hit in search(book, "heron", 5)}
    assert flags == {"lost heron": True, "kept heron": False}


def test_names_and_titles_are_searched(book):
    fill(book, "taxes", "hello", title="Été budget")
    fill(book, "other", "taxes taxes")
    assert found(book, "taxes") == [("taxes", None), ("other", 1)]
    assert found(book, "été") == [("taxes", None)]


def test_any_text_is_a_query(book):
    fill(book, "c", "cats AND dogs * (北京) ไทย")
    pieces = [*"\"'*^:()-+{}[]%_\\\0\x02 \u0e31\ud800İß🙂", "AND", "NOT", "NEAR", "text:", "北"]
    chance = random.Random(1)
    for _ in range(400):
        query = "".join(chance.choices(pieces, k=chance.randint(0, 5)))
        assert found(book, query) in ([], [("c", 1)])
    assert found(book, "dogs AND (") == [("c", 1)]


def test_the_best_match_wins_though_it_is_the_oldest_of_thousands(book):
    fill(book, "best", "heron heron heron", "use C++ " + "and more " * 20, "a ==> b")
    fill(book, "new", *["a heron by the lake, or plan C"] * 2100)
    assert found(book, "heron")[0] == ("best", 1)
    assert found(book, "c++")[0] == ("best", 2)
    assert found(book, "==>") == [("best", 3)]


def test_an_old_title_lifts_its_turn_and_is_found_among_many(book):
    fill(book, "old", "a heron by the lake", title="Heron")
    fill(book, "new", *["a heron by the lake"] * 200)
    assert found(book, "heron")[0] == ("old", 1)
    fill(book, "short", "hello", title="Egret")
    for number in range(20):
        fill(book, f"long{number}", "hello", title="All about the egret and other birds")
    assert found(book, "egret")[0] == ("short", None)
