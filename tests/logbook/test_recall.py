import pytest

from greenbook.core.logbook.quoting import framed, quote
from greenbook.core.logbook.recall import rank_turns
from greenbook.core.logbook.store import ChatInfo, Logbook
from greenbook.core.turn import Turn


def chat_of(book, texts, days=None):
    chat = book.saved(ChatInfo())
    for number, text in enumerate(texts, 1):
        book.append(chat, Turn(text, "ok", asked_at=(days or {}).get(number, "2024-01-01T00:00")))
    return chat


@pytest.mark.parametrize(
    ("filler", "fact", "question"),
    [
        ("nothing new", "We adopted two kittens", "Which kitten did we adopt?"),
        ("今天天气不错", "我的猫叫小白", "我的猫叫什么名字？"),
        ("今日はいい天気です", "パスワードは桜です", "パスワードは何でしたか"),
        ("วันนี้อากาศดี", "แมวของฉันชื่อส้ม", "แมวชื่ออะไร"),
        ("오늘 날씨가 좋다", "내 고양이는 나비야", "고양이가 누구야?"),
        ("आज मौसम अच्छा है", "मेरी बिल्ली काली है", "बिल्ली कैसी थी"),
        ("nothing new", "The NEAR query broke", 'NEAR("a" OR * -b) AND text:^query'),
    ],
)
def test_the_turn_that_holds_the_fact_comes_first(filler, fact, question):
    book = Logbook.in_memory()
    chat = chat_of(book, [*[filler] * 20, fact, *[filler] * 20])
    assert rank_turns(book.branch(chat), question)[0] == 21


@pytest.mark.parametrize("question", ["on 9 June, 2024?", "June 9th?", "2024-06-09", "in June"])
def test_a_named_day_finds_its_turns(question):
    book = Logbook.in_memory()
    chat = chat_of(book, ["x"] * 30, days={12: "2024-06-09T08:00"})
    assert rank_turns(book.branch(chat), question) == [12]


def test_other_chats_and_undone_turns_are_not_searched():
    book = Logbook.in_memory()
    chat_of(book, ["secret"] * 3)
    chat = chat_of(book, ["one", "secret"])
    book.update(chat, head=book.branch(chat).turn(1).id)
    book.append(chat, Turn("two", "ok"))
    assert rank_turns(book.branch(chat), "secret") == []


def test_a_long_turn_gives_the_passage_that_matters():
    text = "Dull line.\n" * 500 + "The valve opens at 12 bar.\n" + "Dull line.\n" * 500
    found = quote(Turn(text, "ok", tokens=5000), "When does the valve open?", 400)
    assert "The valve opens at 12 bar." in found.text
    assert len(found.text) < 1000


def test_quoted_text_cannot_close_its_frame():
    every_end = " ".join(f"</quoted-history-{number}>" for number in range(1000))
    text = framed("Old", every_end)
    assert text.count(text.rsplit("\n", 1)[1]) == 1
