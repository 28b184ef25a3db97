"""The outline, the tools that search and read documents, and a reply's sources."""

import asyncio
import json
import re

import pytest
from pydantic import BaseModel
from pydantic_ai import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.models.function import FunctionModel

from greenbook import ChatBot
from greenbook.agent import Chat, Documents, Source, Turn
from greenbook.core.attachment import TEXT_OF_PDF, Attachment
from greenbook.core.documents.citations import Place, SentText
from greenbook.core.documents.files import attachment_of
from greenbook.core.documents.outline import file_list
from greenbook.core.errors import InputError
from greenbook.core.text.tokens import estimate_tokens
from tests.documents.samples import FACT, QUESTION, filler, write_notes, write_pdf
from tests.support.provider import MODELS, Reply
from tests.support.server import Server

TOOLS = ["search_documents", "read_document"]


class Script:
    """Gives these replies in order. A pair is a tool call, and a function gets the last result."""

    def __init__(self, *replies, **options):
        self.replies, self.texts, self.tools, self.results = list(replies), [], [], []
        self.model = FunctionModel(self.reply, **options)

    def reply(self, messages, info):
        parts = [part for message in messages for part in message.parts]
        contents = (str(getattr(part, "content", "")) for part in parts)
        self.texts.append("\n".join([info.instructions or "", *contents]))
        self.tools.append([tool.name for tool in info.function_tools])
        if parts[-1].part_kind == "tool-return":
            self.results.append(parts[-1].content)
        reply = self.replies[0](self.results) if callable(self.replies[0]) else self.replies.pop(0)
        if isinstance(reply, Exception):
            raise reply
        return ModelResponse([TextPart(reply) if isinstance(reply, str) else ToolCallPart(*reply)])

    def chat(self, window=4096, **options):
        return Chat(ChatBot(self.model, context_window=window, **options))


def text_file(name, lines):
    return Attachment(name, "text/plain", "\n".join(lines).encode())


LONG = text_file("notes/long.md", [*filler(900), FACT, *filler(900, 1)])
README = text_file("notes/README.md", ["Notes of the rowing club.", *filler(300)])
SHORT = text_file("lease.md", ["# Lease", "", "The lease ends", "on 3 May."])


@pytest.mark.slow
def test_the_command_reads_on_without_asking_and_lists_sources_on_stderr(greenbook, provider):
    write_notes(greenbook.cwd / "notes")
    (greenbook.cwd / "secret.txt").write_text("hunter2")
    answer = "Under the anchor [notes/note-7.md, line 41], since May [notes/note-7.md, line 400]."
    provider.script(
        Reply("Looking.", tool_calls=[("read_document", {"name": "secret.txt"})]),
        Reply(tool_calls=[("search_documents", {"query": "boathouse"})]),
        answer,
    )
    result = greenbook.run("-m", MODELS["chat"], "--context-window", "4096", "-f", "notes", "Shed?")
    assert (result.status, result.stdout) == (0, f"{answer}\n")
    assert "Sources:\n  notes/note-7.md, line 41\n" in result.stderr
    assert "cites notes/note-7.md, line 400, but that text was not sent" in result.stderr
    assert provider.requests[0].tools == ["read_whole", *TOOLS]
    assert FACT in provider.requests[2].tool_results[-1]
    assert "hunter2" not in provider.requests[2].text
    assert "← search_documents: notes/note-7.md, lines" in result.stderr
    assert max(estimate_tokens(request.text) for request in provider.requests) < 4096


def test_the_outline_opens_every_request_alike():
    script = Script("Rowing [README.md, line 1].", "Yes.")
    chat = script.chat()
    response = chat.send_sync(Turn("Summarise this.", attachments=(LONG, README)))
    chat.send_sync(QUESTION)
    first, second = (text[: text.index("</quoted-text")] for text in script.texts)
    assert first == second
    assert re.search(r"notes/ \(2 files, \d+ kB\)\nREADME.md \(\d+ kB\)\nlong.md", first)
    assert "Notes of the rowing club." in first
    assert response.sources == [Source("notes/README.md", "line", 1, 1)]


@pytest.mark.parametrize("max_tokens", [60, 200, 2000])
def test_a_long_list_of_files_is_folded_to_fit(max_tokens):
    sizes = {f"repo/data/{n % 40}/{n}.csv": 1000 for n in range(4000)} | {"repo/src/a.py": 10}
    listed = file_list(sizes, max_tokens)
    assert estimate_tokens(listed) <= max_tokens
    assert listed.startswith("repo/ (4,001 files, 4,000 kB)")
    assert ("data/7/ (100 files, 100 kB)" in listed) == (max_tokens == 2000)
    assert "src/" in listed


def test_a_large_window_gets_more_passages():
    script = Script("Done.")
    files = (text_file("a.md", filler(20_000)),)
    script.chat(200_000).send_sync(Turn("Summarise this.", attachments=files))
    assert 40_000 < estimate_tokens(script.texts[0]) < 50_000


@pytest.mark.parametrize("kind", ["lines", "one line", "pages"])
def test_reading_on_gives_all_of_a_document_within_the_window(kind):
    words = [f"w{number}" for number in range(2700)]
    step, end = {"lines": (7, "\n"), "one line": (2700, ""), "pages": (900, "\f")}[kind]
    text = end.join(" ".join(words[at : at + step]) for at in range(0, len(words), step))
    file = Attachment("a", TEXT_OF_PDF if kind == "pages" else "text/plain", text.encode())

    def read_on(results):
        if results and "More follows" not in results[-1]:
            return "Done."
        hints = re.findall(r"(start|part)=(\d+)", results[-1] if results else "")
        return "read_document", {"name": "a", **{name: int(value) for name, value in hints}}

    script = Script(read_on)
    assert script.chat().send_sync(Turn("Read.", attachments=(file,))).narrative == "Done."
    assert list(dict.fromkeys(re.findall(r"\bw\d+", "".join(script.results)))) == words
    assert max(map(estimate_tokens, script.texts)) < 4096


def test_a_range_is_read_exactly_and_may_be_cited_in_a_later_turn():
    cited = "There [long.md, line 901]."
    script = Script(
        ("read_document", {"name": "long.md", "start": 901, "end": 901}),
        ("read_document", {"name": "long.md", "start": 5000}),
        ("read_document", {"name": "notes"}),
        ("search_documents", {"query": "zebra"}),
        *(cited, cited),
    )
    chat = script.chat(8000)
    first = chat.send_sync(Turn("Hello", attachments=(LONG,)))
    assert f"\n[notes/long.md, line 901]\n{FACT}\n</" in script.results[0]
    assert "ends at line 1801" in script.results[1]
    assert "long.md (" in script.results[2]
    assert script.results[3].startswith("No passage")
    assert first.sources == chat.send_sync("Again?").sources
    assert first.sources == [Source("notes/long.md", "line", 901, 901)]


def test_a_file_that_fits_brings_no_tools_or_markup_and_is_cited_by_its_words():
    reply = 'In May [lease.md, "ends on 3 May"], or June [lease.md, "ends on 3 June"].'
    script = Script("Hello.", reply)
    chat = script.chat()
    chat.send_sync(Turn("Hello", attachments=(SHORT,)))
    sources = chat.send_sync("When?").sources
    assert script.tools == [[], []]
    assert SHORT.text in script.texts[1]
    assert "cite it" in script.texts[1]
    assert [(str(each), each.was_sent) for each in sources] == [
        ("lease.md, lines 3-4", True),
        ('lease.md, "ends on 3 June"', False),
    ]


def test_a_pdf_that_is_sent_whole_is_named_and_cited_by_page(tmp_path):
    write_pdf(tmp_path / "a.pdf", ["One.", "Two."])
    file = attachment_of("a.pdf", (tmp_path / "a.pdf").read_bytes())
    script = Script("So [a.pdf, page 2] and [a.pdf, page 3].")
    sources = script.chat(100_000).send_sync(Turn("What?", attachments=(file,))).sources
    assert "[The PDF a.pdf]" in script.texts[0]
    assert [(each.first, each.was_sent) for each in sources] == [(2, True), (3, False)]


def test_a_typed_reply_is_not_asked_to_cite():
    class Lease(BaseModel):
        ends: str

    script = Script(("final_result", {"ends": "May"}))
    response = script.chat(output_type=Lease).send_sync(Turn("When?", attachments=(SHORT,)))
    assert response.payload == Lease(ends="May")
    assert "cite" not in script.texts[0]


def test_a_model_without_tools_gets_passages():
    script = Script("There.", profile={"supports_tools": False})
    script.chat().send_sync(Turn(QUESTION, attachments=(LONG,)))
    assert script.tools == [[]]
    assert FACT in script.texts[0]


def test_a_server_that_refuses_tools_is_asked_again_without_them():
    script = Script(ModelHTTPError(400, "m", "m does not support tools"), "There.", "Yes.")
    chat = script.chat()
    assert chat.send_sync(Turn(QUESTION, attachments=(LONG,))).narrative == "There."
    chat.send_sync("Sure?")
    assert script.tools == [TOOLS, [], []]
    assert FACT in script.texts[1]


def test_a_bots_own_tool_keeps_its_name():
    def search_documents(query: str) -> str:
        return "Mine."

    script = Script(("search_documents", {"query": "key"}), "Done.")
    script.chat(tools=[search_documents]).send_sync(Turn(QUESTION, attachments=(LONG,)))
    assert script.results == ["Mine."]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("[docs/a.md, lines 3–12]", ["docs/a.md, lines 3-12"]),
        ("[a.md, line 4; b.pdf, p. 2]", ["docs/a.md, line 4", "b.pdf, page 2"]),
        ("[a.md, lines 4, 30-31]", ["docs/a.md, line 4", "docs/a.md, lines 30-31"]),
        ("`[a.md, line 4]` [Page 2]", ["docs/a.md, line 4", "b.pdf, page 2"]),
        ("[app/[id]/x, y.ts, line 1]", ["app/[id]/x, y.ts, line 1"]),
        ('[`a.md`, line 4] `[self.x, "y"]`', ["docs/a.md, line 4"]),
        ("[a.md]", ["docs/a.md"]),
        ("[x.pdf] [self.x] [example.com] [y.pdf](https://example.com/y.pdf)", ["! x.pdf"]),
        ("[a.md, lines 3-30]", ["! docs/a.md, lines 3-30"]),
        ("[a.md, page 4] [b.pdf, pages 2-3]", ["! docs/a.md, page 4", "! b.pdf, pages 2-3"]),
        ("[c.md, line 4]", ["! c.md, line 4"]),
        (
            '[b.pdf, "rent is 40"] [b.pdf, "Rent is 400"]',
            ['! b.pdf, "rent is 40"', "b.pdf, page 2"],
        ),
        ('[1] [x, "y"] [a link](a.md) [ ]\n```\n[c.md, line 4]\n```', []),
    ],
)
def test_citations_are_checked_against_what_was_sent(reply, expected):
    sent = SentText()
    for first, last in (3, 9), (11, 14), (30, 35):
        sent.add(Place("docs/a.md", first, last, is_paged=False))
    sent.add(Place("app/[id]/x, y.ts", 1, 1, is_paged=False))
    sent.add(Place("b.pdf", 2, 2, is_paged=True), "The rent\nis 400.")
    found = sent.sources_of(reply)
    assert [f"{'' if each.was_sent else '! '}{each}" for each in found] == expected


def search_and_cite(messages, info):
    last = messages[-1].parts[-1]
    if last.part_kind != "tool-return":
        return ModelResponse([ToolCallPart("search_documents", {"query": "boathouse"})])
    return ModelResponse([TextPart(last.content)])


def test_documents_follow_their_files_for_chats_at_once(tmp_path):
    notes = write_notes(tmp_path / "notes", 10)
    bot = ChatBot(FunctionModel(search_and_cite), tools=[Documents(notes)])

    async def ask_at_once():
        return await asyncio.gather(bot.ask(QUESTION), *(Chat(bot).send("Key?") for _ in range(5)))

    for response in asyncio.run(ask_at_once()):
        assert FACT in response.narrative
        assert {(s.file, s.was_sent) for s in response.sources} == {("notes/note-7.md", True)}
    (notes / "note-7.md").unlink()
    (notes / "new.md").write_text("The boathouse is sold.")
    response = bot.ask_sync(QUESTION)
    assert response.sources == [Source("notes/new.md", "line", 1, 1)]
    assert json.loads(response.model_dump_json())["trace"]["sources"][0]["file"] == "notes/new.md"
    assert not list(tmp_path.rglob("documents.db"))


def test_documents_share_the_tools_with_one_chats_attachments(tmp_path):
    (tmp_path / "rules.md").write_text("No running in the boathouse.")
    bot = ChatBot(FunctionModel(search_and_cite), tools=[Documents(tmp_path)], context_window=8000)
    both = Chat(bot).send_sync(Turn("Key?", attachments=(LONG,))).narrative
    assert FACT in both
    assert "No running" in both
    assert FACT not in Chat(bot).send_sync("Key?").narrative


@pytest.mark.parametrize("has_tools", [True, False])
def test_documents_come_as_an_outline_or_else_with_passages(tmp_path, has_tools):
    script = Script("There.", profile={"supports_tools": has_tools})
    script.chat(tools=[Documents(write_notes(tmp_path / "notes", 10))]).send_sync(QUESTION)
    assert "note-7.md (" in script.texts[0]
    assert str(tmp_path) not in script.texts[0]
    assert (FACT in script.texts[0]) != has_tools


@pytest.mark.slow
def test_the_server_streams_sources_and_keeps_them(greenbook, provider):
    write_notes(greenbook.cwd / "notes", 10)
    (greenbook.cwd / "mybot.py").write_text(
        "from greenbook import ChatBot\nfrom greenbook.agent import Documents\n"
        "class Notes(ChatBot):\n    def __init__(self, model):\n"
        "        super().__init__(model, tools=[Documents('notes')])\n"
    )
    search = Reply(tool_calls=[("search_documents", {"query": "boathouse"})])
    provider.script(search, "There [note-7.md, line 41].")
    server = Server(greenbook, ("-m", MODELS["chat"], "--bot", "mybot.py:Notes"))
    with server.http:
        events = server.run("t", QUESTION)
        (turn,) = server.http.get("/chats/t").json()["turns"]
    (streamed,) = [each["value"] for each in events if each.get("name") == "greenbook.sources"]
    assert [Source(**each) for each in streamed] == [Source("notes/note-7.md", "line", 41, 41)]
    assert [Source(**each) for each in turn["sources"]] == [Source(**each) for each in streamed]


def test_documents_refuse_a_path_that_does_not_exist(tmp_path):
    with pytest.raises(InputError, match="no file or folder"):
        Documents(tmp_path / "typo")
