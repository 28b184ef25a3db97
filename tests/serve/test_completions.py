"""OpenAI's API, with OpenAI's SDK as the client."""

import base64
import json
import signal
import threading
from io import BytesIO

import openai
import pytest
from PIL import Image

from tests.support.provider import MODELS, Failure, Reply
from tests.support.server import HOTEL, SHOP_BOT, eventually, run_input, said

pytestmark = pytest.mark.slow

MODEL = ("-m", MODELS["chat"])


def texts(stream):
    return (chunk.choices[0].delta.content or "" for chunk in stream if chunk.choices)


def read_until(word, stream):
    seen = ""
    for text in texts(stream):
        if word in (seen := seen + text):
            return
    raise AssertionError(seen)


@pytest.mark.parametrize("wire", MODELS)
def test_a_chat_streamed_and_not(serve, provider, wire):
    server = serve("-m", MODELS[wire], "-s", "Be brief.")
    assert [each.id for each in server.openai.models.list()] == [MODELS[wire]]
    provider.script("Hej då, 世界", Reply("Two words", thinking="Hm."))

    whole = server.complete("Hi")
    assert (whole.choices[0].message.content, whole.choices[0].finish_reason) == (
        "Hej då, 世界",
        "stop",
    )
    assert whole.usage.total_tokens > 0

    messages = [{"role": "system", "content": "Rhyme."}, *said("Hi", "Hej då, 世界", "More")]
    options = {"stream_options": {"include_usage": True}, "max_tokens": 77}
    chunks = list(server.complete(messages=messages, stream=True, **options))
    assert "".join(texts(chunks)) == "Two words"
    assert (chunks[-2].choices[0].finish_reason, chunks[-1].usage.total_tokens > 0) == (
        "stop",
        True,
    )
    request = provider.requests[-1]
    assert "Be brief.\n\nRhyme." in request.system
    assert [text for _, text in request.messages] == ["Hi", "Hej då, 世界", "More"]
    assert 77 in request.body.values()
    assert [[turn.question for turn in turns] for turns in server.saved()] == [["Hi", "More"]]


@pytest.mark.parametrize("length", [45, 600])
def test_a_long_history_gets_recall(serve, provider, length):
    server = serve(*MODEL, "--context-window", "2048")
    history = [f"Line {n} is about the weather. " * 8 for n in range(length * 2)]
    history[20] = "My parrot is called Zanzibar."
    provider.script("Zanzibar.")
    server.reply(*history, "What is my parrot called?")
    assert "called Zanzibar" in provider.requests[-1].text
    assert provider.requests[-1].tokens < 2048


def test_no_reply_that_stopped_short_passes_for_whole(serve, provider):
    server = serve(*MODEL)
    provider.script(Reply("Too lo", end="length"))
    assert server.complete("One").choices[0].finish_reason == "length"

    for stream in (False, True):
        provider.script(Failure(401))
        before = len(provider.requests)
        with pytest.raises(openai.APIStatusError, match="key") as caught:
            server.complete("Two", stream=stream)
        assert (caught.value.status_code, len(provider.requests)) == (502, before + 1)

    provider.script(Reply("Half an", end="cut"), Reply("Half an", end="cut"))
    with pytest.raises(openai.APIStatusError):
        server.complete("Three")
    seen = []
    with pytest.raises(openai.APIError):
        seen.extend(texts(server.complete("Four", stream=True)))
    assert "".join(seen) == "Half an"


def test_files_and_requests_that_cannot_be_honoured(serve, provider):
    server = serve(*MODEL)
    Image.new("RGB", (3, 2)).save(png := BytesIO(), "PNG")

    def with_part(**part):
        return [{"role": "user", "content": [{"type": "text", "text": "See"}, part]}]

    def image(url):
        return with_part(type="image_url", image_url={"url": url})

    provider.script("A dot.", "A list.")
    server.reply(
        messages=image(f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}")
    )
    assert provider.requests[-1].images == [png.getvalue()]
    file = {"filename": "a.txt", "file_data": base64.b64encode("Crème".encode("utf-16")).decode()}
    server.reply(messages=with_part(type="file", file=file))
    assert "Crème" in provider.requests[-1].text

    for options, advice in [
        ({"messages": image(f"{provider.url}/cat.png")}, "fetches no files"),
        ({"messages": image("data:image/png;base64,é!")}, "not base64"),
        ({"messages": with_part(type="input_audio")}, "input_audio"),
        ({"messages": said("Hi", "Hello")}, "no question"),
        ({"messages": said(" ")}, "no question"),
        ({"messages": said(*"a" * 20_001)}, "20,000 messages"),
        ({"n": 2}, "Leave out n"),
        ({"temperature": 9}, "temperature"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"response_format": {"type": "json_object"}}, "response_format"),
    ]:
        refused = server.http.post("/v1/chat/completions", json={"messages": said("Hi")} | options)
        assert (refused.status_code, advice in refused.json()["error"]["message"]) == (400, True)
    for body in (b"", b"[" * 100_000, b"\xff\xfe", b"[]"):
        for path in ("/v1/chat/completions", "/ag-ui"):
            assert server.http.post(path, content=body).status_code == 400
    assert len(provider.requests) == 2
    assert "/v1/models" in server.http.get("/models").json()["error"]["message"]


def test_a_tool_that_asks_first_does_not_run(serve, greenbook, provider):
    (greenbook.cwd / "shop.py").write_text(SHOP_BOT)
    server = serve(*MODEL, "--bot", "shop.py:Shop", "-T", "shell", "-T", "write_file")
    calls = [
        ("refund", {"order": 7}),
        ("shell", {"command": "touch ran.txt"}),
        ("write_file", {"path": "written.txt", "content": "x"}),
    ]
    provider.script(Reply(tool_calls=calls), "I could not.")
    assert server.reply("Refund order 7") == "I could not."
    assert ["denied" in each for each in provider.requests[-1].tool_results] == [True] * 3
    assert not list(greenbook.cwd.glob("*.txt"))


def test_querybot_gives_markdown_and_takes_follow_ups_after_a_restart(serve):
    server = serve("-C", HOTEL, "-m", "mock")
    chat = ["revenue by country in 2025"]
    chat.append("".join(texts(server.complete(*chat, stream=True))))
    assert "Used: revenue by country" in chat[1]
    assert "\n| UK | €239,369.81 |\n" in chat[1]
    server.process.terminate()
    assert server.process.wait(30) == 0

    server = serve("-C", HOTEL, "-m", "mock")
    chat[1] += "\n"
    assert "Used: bookings by country" in server.reply(*chat, "what about bookings?")
    chat += ["revenue in Frnace and Atlantis"]
    refusal = server.complete(*chat).choices[0]
    assert ("Atlantis" in refusal.message.content, refusal.finish_reason) == (True, "stop")
    assert "first 50 of" in server.reply("daily revenue in 2025")


def test_querybots_chats_that_begin_alike_stay_apart(serve):
    server = serve("-C", HOTEL, "-m", "mock")
    for opening in (["hello", server.reply("hello")], ["From", "another", "server", "entirely"]):
        chats = {by: [*opening, f"revenue by {by}"] for by in ("country", "channel", "city")}
        for chat in chats.values():
            chat.append(server.reply(*chat))
        for by, chat in chats.items():
            for metric in ("bookings", "cancellation rate"):  # the second is a regeneration
                assert f" by {by} (" in server.reply(*chat, f"what about {metric}?")


def test_a_served_bot_gets_no_default_tools_and_no_agents_file(serve, greenbook, provider):
    greenbook.config('tools = ["shell"]')
    (greenbook.cwd / "AGENTS.md").write_text("Private rules")
    serve(*MODEL, "-T", "list_files").reply("Hello")
    assert (provider.requests[-1].tools, provider.requests[-1].system) == (["list_files"], "")


def test_chats_that_read_the_same_share_no_tool_result(serve, greenbook, provider):
    server = serve(*MODEL, "-T", "read_file")
    for secret in ("first secret", "second secret"):
        (greenbook.cwd / "note").write_text(secret)
        provider.script(Reply(tool_calls=[("read_file", {"path": "note"})]), "Read.")
        server.reply("Read it")
    provider.script("No.")
    thought = {"type": "thinking", "thinking": "Hm."}
    messages = said(
        "Read it", [thought, {"type": "text", "text": "Read."}], "Half \ud83d 😀 \\ud83d"
    )
    server.http.post("/v1/chat/completions", content=json.dumps({"messages": messages}))
    sent = [text for _, text in provider.requests[-1].messages]
    assert sent == ["Read it", "Read.", "Half \ufffd 😀 \\ud83d"]


@pytest.mark.parametrize("stream", [True, False])
def test_a_disconnect_cancels_that_turn_alone(serve, provider, stream):
    server, gate = serve(*MODEL), threading.Event()
    provider.script(*(Reply([word, None, " end"], gate=gate) for word in ("Stays", "Leaves")))
    staying = server.complete("One", stream=True)
    read_until("Stays", staying)
    if stream:
        with server.complete("Two", stream=True) as leaving:
            read_until("Leaves", leaving)
    else:
        with pytest.raises(openai.APITimeoutError):
            client = server.openai.with_options(timeout=5, max_retries=0)
            client.chat.completions.create(model="any", messages=said("Two"))
    ((left,),) = eventually(server.saved)
    assert (left.question, left.reply, left.ending) == ("Two", "Leaves", "interrupted")
    gate.set()
    assert "".join(texts(staying)) == " end"


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 0), (signal.SIGINT, 130)])
def test_a_signal_keeps_what_was_said(serve, greenbook, provider, number, status):
    server, gate = serve(*MODEL), threading.Event()
    provider.script(*(Reply([word, None, " end"], gate=gate) for word in ("Alpha", "Beta")))
    stream = server.complete("One", stream=True)
    read_until("Alpha", stream)
    with server.http.stream("POST", "/ag-ui", json=run_input("t", "Two")) as run:
        lines = run.iter_lines()
        next(line for line in lines if "Beta" in line)
        server.process.send_signal(number)
        assert "RUN_ERROR" in "".join(lines)
    with pytest.raises(openai.APIError, match="stopping"):
        list(stream)
    assert (server.process.wait(30), server.process.stderr.read()) == (status, b"")
    gate.set()
    saved = sorted((turn.reply, turn.ending) for (turn,) in server.saved())
    assert saved == [("Alpha", "interrupted"), ("Beta", "interrupted")]
    assert "Beta" in greenbook.run("chats", "--logbook", server.logbook, "show", "t").stdout


def test_turns_past_the_limit_are_refused_at_once(serve, provider):
    server, gate = serve(*MODEL, "--max-turns", "1"), threading.Event()
    provider.script(Reply(["Busy", None, " done"], gate=gate), "Free")
    stream = server.complete("One", stream=True)
    read_until("Busy", stream)
    for path, body in [
        ("/v1/chat/completions", {"messages": said("Two")}),
        ("/ag-ui", run_input("t", "Two")),
    ]:
        refused = server.http.post(path, json=body)
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
    gate.set()
    list(stream)
    assert server.reply("Three") == "Free"
