"""Streams that servers really send, read through the real SDKs."""

import asyncio
import gzip
import random
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from pydantic_ai import Tool

from greenbook import ChatBot
from greenbook.agent import Ending, TextDelta, ThinkingDelta
from greenbook.agent.models.stream.sse import EventParser
from tests.agent.kit import streamed
from tests.agent.test_providers import chunk, claude_says, stream_of
from tests.support.provider import MODELS, Raw, Reply

CHAT = MODELS["chat"]
RESPONSE = {"id": "r", "object": "response", "created_at": 1, "model": "m", "output": []}
USAGE = {"input_tokens": 50, "output_tokens": 3, "total_tokens": 53}
WHOLE = {
    "chat": stream_of(chunk({"content": "Hi"}), chunk({}, "stop")).data + b"data: [DONE]\n\n",
    "messages": claude_says("Hi", "end_turn").data,
    "responses": stream_of(
        {"type": "response.created", "response": RESPONSE | {"usage": USAGE}},
        {"type": "response.in_progress", "response": RESPONSE | {"usage": USAGE}},
        {"type": "response.output_text.delta", "delta": "Hi", "item_id": "i", "output_index": 0},
        {
            "type": "response.completed",
            "response": RESPONSE | {"status": "completed", "usage": USAGE},
        },
    ).data,
}


@pytest.fixture(autouse=True)
def environment(provider, monkeypatch, tmp_path):
    for name, value in (provider.env | {"GREENBOOK_HOME": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def answer_with(monkeypatch):
    """Asks a server that sends exactly these headers and bytes."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.wfile.write(self.server.sent)
            with suppress(OSError):
                if not self.server.stays_open:
                    self.connection.shutdown(socket.SHUT_WR)
                self.rfile.read()

    def answer_with(wire, headers, body, stays_open=False):
        server.sent = "\r\n".join(["HTTP/1.1 200 OK", *headers, "", ""]).encode() + body
        server.stays_open = stays_open
        return streamed(ChatBot(MODELS[wire]), "q")[1]

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{server.server_port}")
        yield answer_with
        server.shutdown()


@pytest.mark.slow
@pytest.mark.parametrize("wire", MODELS)
@pytest.mark.parametrize(("end", "ending"), [("stop", None), ("cut", Ending.INCOMPLETE)])
def test_a_flood_of_chunks_is_joined_and_nothing_is_lost(provider, wire, end, ending):
    chance = random.Random(3)
    chunks = ["Go"] + [
        chance.choice(["a", " b", "\n\n", "data: ", '"', "二", "😀"]) for _ in range(3000)
    ]
    provider.script(Reply(chunks, thinking="hmm " * 200, end=end))

    async def events():
        return [event async for event in ChatBot(MODELS[wire]).stream("q")]

    *seen, response = asyncio.run(events())
    texts = [event.text for event in seen if isinstance(event, TextDelta)]
    assert "".join(texts) == response.narrative == "".join(chunks)
    assert "".join(e.text for e in seen if isinstance(e, ThinkingDelta)) == "hmm " * 200
    assert response.ending is ending
    assert len(texts) < len(chunks)


@pytest.mark.parametrize(
    "counts",
    [
        pytest.param([(50, 0), (50, 1), (50, 2), (50, 3)], id="running totals"),
        pytest.param([(50, 0), (0, 1), (0, 1), (0, 1)], id="each chunk's own"),
        pytest.param([(50, 1), (0, 1), (0, 1), (50, 3)], id="each chunk's own, then the total"),
        pytest.param([(0, 0), (0, 0), (50, 3), (0, 0)], id="zeros around the total"),
    ],
)
@pytest.mark.parametrize("end", [b"data: [DONE]\n\n", b""])
def test_usage_is_counted_once(provider, counts, end):
    chunks = [chunk({"content": letter}) for letter in "abc"] + [chunk({}, "stop")]
    for one, (read, written) in zip(chunks, counts, strict=True):
        one["usage"] = {"prompt_tokens": read, "completion_tokens": written}
        one["usage"]["total_tokens"] = read + written
    provider.script(Raw(stream_of(*chunks).data + end))
    _, response = streamed(ChatBot(CHAT), "q")
    usage = response.trace.usage
    assert (response.narrative, usage.input_tokens, usage.output_tokens) == ("abc", 50, 3)


def test_usage_is_counted_once_on_the_responses_wire(provider):
    provider.script(Raw(WHOLE["responses"]))
    usage = streamed(ChatBot(MODELS["responses"]), "q")[1].trace.usage
    assert (usage.input_tokens, usage.output_tokens) == (50, 3)


@pytest.mark.parametrize("wire", MODELS)
@pytest.mark.parametrize(
    ("chunks", "text"),
    [
        (["done \ud83c", "\udf89 now"], "done 🎉 now"),
        (["a", "\ud83c", "", "\udf89\ud83c", "\udf89"], "a🎉🎉"),
        (["a", *["\ud83c", "\udf89"] * 100], "a" + "🎉" * 100),
        (["a\ud83c", "b\udf89", "c\ud83c"], "a\ufffdb\ufffdc"),
        (["a\\ud83c", "b"], "a\\ud83cb"),
    ],
)
def test_a_character_split_between_deltas_is_whole(provider, wire, chunks, text):
    provider.script(Reply(chunks))
    bot = ChatBot(MODELS[wire])
    events, response = streamed(bot, "q")
    assert "".join(e.text for e in events if isinstance(e, TextDelta)) == response.narrative == text
    assert streamed(bot, "again")[1].narrative == "ok"


def test_characters_split_in_thinking_and_in_interleaved_tool_calls(provider):
    def call(index, arguments, name=None):
        piece = {"index": index, "function": {"name": name, "arguments": arguments}}
        return chunk({"tool_calls": [piece]})

    def note(text: str) -> str:
        return text

    thinking = [chunk({"reasoning_content": half}) for half in ("hm \ud83e", "\udd14")]
    starts = [call(0, '{"text": "\ud83c', "note"), call(1, '{"text": "\ud83d', "note")]
    ends = [call(0, '\udf89"}'), call(1, '\ude00"}'), chunk({}, "tool_calls")]
    provider.script(stream_of(*thinking, *starts, *ends))
    events, _ = streamed(ChatBot(CHAT, tools=[Tool(note)]), "q")
    assert "".join(e.text for e in events if isinstance(e, ThinkingDelta)) == "hm 🤔"
    assert provider.requests[1].tool_results == ["🎉", "😀"]


@pytest.mark.parametrize("wire", MODELS)
@pytest.mark.parametrize(
    "headers",
    [
        [],
        ["Content-Type: application/json"],
        ["Content-Type: TEXT/EVENT-STREAM"],
        ["Content-Type: text/event-stream", "Content-Length: 99999"],
        ["Content-Encoding: gzip"],
    ],
    ids=str,
)
def test_the_events_alone_say_whether_a_reply_is_whole(answer_with, wire, headers):
    encode = gzip.compress if "gzip" in str(headers) else bytes
    whole = WHOLE[wire]
    part = whole[: whole.index(b"\n\n", whole.rindex(b'"Hi"')) + 2]
    responses = [answer_with(wire, headers, encode(body)) for body in (whole, part)]
    assert [(r.narrative, r.ending) for r in responses] == [("Hi", None), ("Hi", Ending.INCOMPLETE)]


@pytest.mark.parametrize("wire", MODELS)
@pytest.mark.parametrize("how", ["stays open", "no last chunk", "no last blank line"])
def test_what_follows_the_last_event_does_not_matter(answer_with, wire, how):
    body = WHOLE[wire].rstrip() if how == "no last blank line" else WHOLE[wire]
    chunked = b"%x\r\n%b\r\n" % (len(body), body)
    response = answer_with(wire, ["Transfer-Encoding: chunked"], chunked, how == "stays open")
    assert (response.narrative, response.status, response.ending) == ("Hi", "ok", None)


def test_half_of_a_finish_event_is_no_finish(answer_with):
    body = WHOLE["chat"].partition(b'"stop"')[0] + b'"stop"'
    assert answer_with("chat", [], body).ending is Ending.INCOMPLETE


def test_a_web_page_is_no_reply(answer_with):
    response = answer_with("chat", ["Content-Type: text/html"], b"<html>\n\nLog in</html>")
    assert "check the base URL" in response.reason


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_events_are_the_same_however_the_bytes_are_split(newline):
    text = '\ufeffevent: a\ndata:{"b":\ndata: "二\u2028"}\n\n: comment\n\n\ndata: [DONE]\n\n'
    data, chance = text.replace("\n", newline).encode(), random.Random(5)
    for _ in range(200):
        cuts = sorted(chance.choices(range(len(data)), k=chance.randrange(40)))
        parser = EventParser()
        pieces = (data[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True))
        events = [(event.name, event.data) for piece in pieces for event in parser.feed(piece)]
        assert events == [("a", {"b": "二\u2028"}), ("", "[DONE]")]
