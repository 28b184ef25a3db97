import json
import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from greenbook.core.errors import InputError
from greenbook.core.logbook.exchange.formats import read_chats
from greenbook.core.logbook.exchange.importing import add_chats, staged
from greenbook.core.logbook.exchange.markdown import to_markdown
from greenbook.core.logbook.exchange.messages import ImportedChat, to_document
from greenbook.core.logbook.store import ChatInfo, Logbook
from greenbook.core.turn import Turn, now
from tests.fixtures.peers.make import HERE, QUESTIONS, REPLIES
from tests.support.exports import conversation

PAIRS = list(zip(QUESTIONS, REPLIES, strict=True))


@pytest.fixture
def book():
    with Logbook.in_memory() as book:
        yield book


@pytest.fixture
def load(book, tmp_path):
    def load(source, name=None):
        if not isinstance(source, Path):
            (tmp_path / "file").write_text(
                source if isinstance(source, str) else json.dumps(source)
            )
            source = tmp_path / "file"
        with staged(read_chats(source)) as chats:
            return sum(added.turns for added in add_chats(book, chats, name))

    return load


def texts(book):
    chats = sorted(book.chats(), key=lambda chat: chat.id)
    return [[(turn.question, turn.reply) for turn in book.branch(chat)] for chat in chats]


def said(*contents):
    return [{"role": ("user", "assistant")[n % 2], "content": c} for n, c in enumerate(contents)]


@pytest.mark.parametrize(
    ("file", "system", "expected"),
    [
        ("aichat-session.yaml", "Be brief.", [PAIRS]),
        ("aichat-messages.md", None, [[pair] for pair in PAIRS]),
        (
            "llm-logs.db",
            "Be brief.",
            [PAIRS[:2], [(f"High water at noon.\n\n{QUESTIONS[2]}", REPLIES[2])]],
        ),
    ],
)
def test_the_real_programs_files(book, load, file, system, expected):
    before = (HERE / file).read_bytes()
    assert [load(HERE / file), load(HERE / file)] == [3, 0]
    assert texts(book) == expected
    assert book.chat_where("id", 1).system == system
    assert (HERE / file).read_bytes() == before


def test_llms_older_table(book, load, tmp_path):
    path = Path(shutil.copy(HERE / "llm-logs.db", tmp_path))
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(
            "INSERT INTO responses (id, prompt, response, conversation_id, datetime_utc) VALUES "
            "('1', 'a', 'b', 'old', '2024-01-01T10:00'), ('2', 'c', 'd', 'old', '2024-01-01T11:00')"
        )
    assert load(path) == 5
    assert texts(book)[0] == [("a", "b"), ("c", "d")]


def test_json_lines_of_messages_or_of_chats(book, load):
    load("\n".join(map(json.dumps, said("a", "b"))))
    chats = "\n".join(json.dumps({"messages": said(*each)}) for each in ("xy", "xyzw"))
    assert [load(chats), load(chats)] == [3, 0]
    assert texts(book) == [[("a", "b")], [("x", "y")], [("x", "y"), ("z", "w")]]


def test_a_grown_chat_adds_only_its_new_turns(book, load):
    assert [load(said(*each)) for each in ("ab", "abc", "abcdef", "ab", "abc")] == [1, 1, 2, 0, 0]
    assert texts(book) == [[("a", "b"), ("c", "d"), ("e", "f")]]


def test_growth_does_not_displace_turns_taken_here(book, load):
    load(said(*"ab"), "c")
    book.append(book.chat("c"), Turn("mine", "yes"))
    assert load(said(*"abcd")) == 1
    assert texts(book) == [[("a", "b"), ("mine", "yes")]]
    assert [tip.question for tip in book.tips(book.chat("c"))] == ["mine", "c"]


def test_a_new_name_makes_a_copy_and_a_taken_one_is_refused(load):
    assert [load(said(*"ab"), name) for name in ("one", "two", "one", None)] == [1, 1, 0, 0]
    with pytest.raises(InputError, match="already"):
        load(said(*"xy"), "one")


def test_chatgpts_zip_with_branches_and_tools(book, load, tmp_path):
    def node(parent, role, *parts):
        message = {"author": {"role": role}, "content": {"parts": parts}, "create_time": 1.7e9}
        return {"parent": parent, "message": message}

    mapping = {
        "root": {"parent": None, "message": None},
        "s": node("root", "system", ""),
        "q": node("s", "user", {"content_type": "image_asset_pointer"}, "What is it?"),
        "t": node("q", "tool", "noise"),
        "new": node("t", "assistant", "A heron."),
        "old": node("q", "assistant", "A crane."),
    }
    export = [{"id": "1", "title": "Birds", "mapping": mapping, "current_node": "new"}]
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr("conversations.json", json.dumps(export))
    assert [load(tmp_path / "export.zip"), load(export)] == [2, 0]
    assert texts(book) == [[("What is it?", "A heron.")]]
    assert book.chats()[0].title == "Birds"
    mapping["more"], export[0]["current_node"] = node("new", "user", "Sure?"), "more"
    assert load(export) == 1
    assert texts(book) == [[("What is it?", "A heron."), ("Sure?", None)]]


@pytest.mark.parametrize("inner", [".", "export"])
def test_an_unzipped_export_reads_as_its_zip_does(load, tmp_path, inner):
    folder = tmp_path / "Downloaded [1]"
    (folder / inner).mkdir(parents=True)
    (folder / inner / "user.json").write_text('{"id": 1}')
    (folder / inner / "._conversations.json").write_bytes(b"\0\5\26\7")
    with pytest.raises(InputError, match="has no conversations"):
        load(folder)
    for n in range(2):
        chat = {"uuid": str(n), "chat_messages": [{"sender": "human", "text": f"Question {n}"}]}
        (folder / inner / f"conversations-00{n}.json").write_text(json.dumps([chat]))
    zipped = Path(shutil.make_archive(tmp_path / "export", "zip", folder))
    assert [load(folder), load(zipped)] == [2, 0]


@pytest.mark.parametrize(
    "content", ["", "[]", "[1]", "messages: [", "messages: 3", '{"mapping": 1}', "PK\x03\x04"]
)
def test_a_file_with_no_chat_is_refused(load, content):
    with pytest.raises(InputError):
        load(content)


def test_a_fence_around_the_json_is_named(load):
    with pytest.raises(InputError, match="code fence"):
        load(f"```json\n{json.dumps(said('a'))}\n```")


def test_a_chats_own_export_is_added_only_once(book, load):
    chat = book.saved(ChatInfo())
    book.append(chat, Turn("a", "b", asked_at=now(), replied_at=now()))
    export = to_document(chat, book.branch(chat))
    assert [load(export), load(export)] == [1, 0]


def test_markdown_keeps_each_turn_apart():
    turns = [Turn("```\n# <b>", "```py\ncut", asked_at=now()), Turn("next", "ok", asked_at=now())]
    html = MarkdownIt().render(to_markdown(ChatInfo(title="<i>"), turns))
    assert html.count("<h2>") == 4
    assert "<b>" not in html
    assert "<i>" not in html


@pytest.mark.parametrize(
    ("exported", "shown"),
    [
        ("Yes. \ue200cite\ue202turn0search3\ue202turn0news1\ue201\nNo", "Yes.\nNo"),
        ("\ue203It is wet.\ue204 \ue200filecite\ue202turn1file0\ue201 \ue206", "It is wet. "),
        ('By \ue200entity\ue202["people", "Ann Lee", 0]\ue201.', "By Ann Lee."),
        ("See \ue200url\ue202the guide\ue202turn0search1\ue201.", "See the guide."),
        ("Tall【12†source】 and grey 【4:0†notes.pdf】too.", "Tall and grey too."),
        ("【注意】 a† \uf8ff", "【注意】 a† \uf8ff"),
    ],
)
def test_chatgpts_markers_are_dropped_from_replies(book, load, exported, shown):
    load([conversation("a", 1, text=lambda node: exported)])
    assert texts(book) == [[(exported, shown)]]


def test_a_reply_stored_with_its_markers_is_not_added_again(book, load):
    reply = "Yes. \ue200cite\ue202turn0search3\ue201"
    add_chats(book, [ImportedChat((Turn("q0", reply),), source_id="chatgpt:a")])
    assert load([conversation("a", 1, text=lambda node: reply if node == "a0" else node)]) == 0


def claude_message(key, sender, text, **more):
    return {
        "uuid": key,
        "sender": sender,
        "text": text,
        "created_at": "2025-03-01T10:00:00Z",
    } | more


def test_claudes_export_with_reasoning_and_a_document(book, load):
    document = {"file_name": "tides.txt", "extracted_content": "High water at noon."}
    blocks = [
        {"type": "thinking", "thinking": "hmm"},
        {"type": "tool_use", "name": "web_search", "input": {}},
        {"type": "text", "text": "At noon."},
    ]
    messages = [
        claude_message("1", "human", "When?", attachments=[document], content=[]),
        claude_message("2", "assistant", "hmm\nThis block is not supported", content=blocks),
    ]
    export = [
        {"uuid": "c", "name": "Tides", "chat_messages": messages},
        {"uuid": "empty", "name": "", "chat_messages": [claude_message("1", "human", "")]},
    ]
    assert [load(export), load(export)] == [1, 0]
    messages.append(claude_message("3", "human", "Sure?"))
    assert load(export) == 1
    assert texts(book) == [[("When?", "At noon."), ("Sure?", None)]]
    (chat,) = book.chats()
    assert chat.title == "Tides"
    assert book.branch(chat).turn(1).attachments[0].text == "High water at noon."


def test_claudes_retried_reply_is_a_branch(book, load):
    root = "00000000-0000-4000-8000-000000000000"
    messages = [
        claude_message("q", "human", "Bird?", parent_message_uuid=root),
        claude_message("old", "assistant", "A crane.", parent_message_uuid="q"),
        claude_message("new", "assistant", "A heron.", parent_message_uuid="q"),
    ]
    assert load([{"uuid": "c", "chat_messages": messages}]) == 2
    assert texts(book) == [[("Bird?", "A heron.")]]
