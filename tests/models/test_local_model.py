"""The real SmolLM2 in the real llama.cpp. The first run downloads it to the models folder."""

import asyncio
import json
import os
import re
import subprocess
import sys
import time
from contextlib import closing

import httpx2
import psutil
import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, BinaryContent
from pydantic_ai.exceptions import ModelContextWindowExceededError, ModelTimeoutError

from greenbook.agent.models.http import ModelTransport
from greenbook.agent.models.local import weights
from greenbook.agent.models.local.catalog import STAND_IN
from greenbook.agent.models.local.model import LocalModel
from greenbook.agent.models.stream.sse import EventParser
from greenbook.core.errors import ModelError

pytestmark = pytest.mark.real_model

CAPITAL = "What is the capital of France?"
BRIEF = {"max_tokens": 12, "temperature": 0}
TEMPLATE_WITH_TOOLS = (
    b"{{ tools | tojson if tools }}{% for m in messages %}{{ m.content }}"
    b"{{ m.tool_calls | tojson if m.tool_calls }}{% endfor %}"
)
ENDLESS = {"max_tokens": 900, "extra_body": {"ignore_eos": True}}


@pytest.fixture(scope="module")
def path():
    return asyncio.run(weights.pull(STAND_IN.repo))


@pytest.fixture(scope="module")
def running(path):
    model = LocalModel(STAND_IN.repo, context_window=1024)
    yield model
    model.close()


@pytest.fixture
def model(running):
    asyncio.run(running.prepare())
    return running


def ask(model, prompt=CAPITAL, settings=BRIEF, **agent):
    return asyncio.run(Agent(model, **agent).run(prompt, model_settings=settings))


def client_for(server, key):
    return httpx2.Client(
        transport=httpx2.HTTPTransport(uds=str(server.socket)),
        base_url="http://localhost",
        headers={"Authorization": f"Bearer {key}"},
    )


def weather(city: str) -> str:
    return f"Sunny in {city}."


def test_it_answers_and_stops_across_event_loops(model):
    first = model.server
    for _ in range(2):
        result = ask(model, settings={"seed": 1})
        assert "Paris" in result.output
        assert result.response.finish_reason == "stop"
    assert model.server is first
    assert model.context_window == 1024


def test_the_output_limit_and_the_window_hold(model):
    result = ask(model, settings={"max_tokens": 3})
    assert (result.usage.output_tokens, result.response.finish_reason) == (3, "length")
    with pytest.raises(ModelContextWindowExceededError):
        ask(model, "word " * 2000)


def test_the_converted_file_has_the_publishers_template_and_tokens(model):
    with client_for(model.server, model.server.key) as client:
        messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "hi"}]
        prompt = client.post("/apply-template", json={"messages": messages}).json()["prompt"]
        text = "<|im_start|>user\nIt's 2026:  naïve 日本 🙂<|im_end|>"
        tokens = client.post("/tokenize", json={"content": text, "add_special": True}).json()
    assert prompt == (
        "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\nhi<|im_end|>\n"
        "<|im_start|>assistant\n"
    )
    # As the tokenizers library gives them from the publisher's tokenizer.json.
    expected = "1 4093 198 1589 506 216 34 32 34 38 42 216 15486 46494 17097 241 115 40993 47526 2"
    assert tokens["tokens"] == [int(n) for n in expected.split()]


def test_tools_and_images_are_refused_not_dropped(model):
    assert (model.supports_tools, model.supports_images) == (False, False)
    with pytest.raises(ModelError, match="cannot call tools"):
        ask(model, tools=[weather])
    with pytest.raises(ModelError, match="cannot see images"):
        ask(model, ["Look.", BinaryContent(b"png", media_type="image/png")])


def test_structured_output_needs_no_tools(model):
    class Answer(BaseModel):
        yes: bool

    assert isinstance(ask(model, settings={"seed": 1}, output_type=Answer).output, Answer)


def copy_with_template(path, target, new):
    data = path.read_bytes()
    old = re.search(rb"(?s)\{% for message.*?assistant\n' \}\}\{% endif %\}", data[: 1 << 22])[0]
    target.write_bytes(data.replace(old, new.ljust(len(old)), 1))


def test_a_template_with_tools_is_recognised(path, tmp_path):
    copy_with_template(path, tmp_path / "tools.gguf", TEMPLATE_WITH_TOOLS)
    model = LocalModel(str(tmp_path / "tools.gguf"), context_window=10**7)
    asyncio.run(model.prepare())
    model.close()
    assert (model.supports_tools, model.context_window) == (True, 8192)


def test_the_reasoning_effort_reaches_the_template(path, greenbook):
    """This model cannot think, so its template puts the switch to another use."""
    template = (
        b"<|im_start|>user\n{% for m in messages %}{{ m.content }}{% endfor %} "
        b"{{ 'France' if enable_thinking else 'Italy' }}?<|im_end|>\n<|im_start|>assistant\n"
    )
    copy_with_template(path, greenbook.cwd / "Qwen3-1B-Q8_0.gguf", template)
    options = ("-mlocal:Qwen3-1B-Q8_0.gguf", "-otemperature=0", "-omax_tokens=12")
    question = "What is the capital of"
    on, off = (greenbook.run(*options, f"-oreasoning_effort={e}", question) for e in ("on", "off"))
    assert "Paris" in on.stdout and "Rome" in off.stdout
    assert "reasoning effort" not in on.stderr


def test_a_model_that_cannot_think_says_so_once(model, capsys):
    for _ in range(2):
        assert "Paris" in ask(model, settings=BRIEF | {"thinking": True}).output
    assert capsys.readouterr().err.count("has no reasoning effort") == 1


def test_the_server_is_private_and_out_of_reach_of_ctrl_c(model):
    server = model.server
    assert server.socket.parent.stat().st_mode & 0o777 == 0o700
    assert psutil.Process(server.process.pid).net_connections("inet") == []
    assert os.getsid(server.process.pid) != os.getsid(0)
    with client_for(server, "wrong") as client:
        assert client.get("/props").status_code == 401


def test_a_death_in_mid_reply_is_named_and_the_next_request_restarts(model):
    async def kill_while_streaming():
        async with Agent(model).run_stream(CAPITAL, model_settings=ENDLESS) as reply:
            async for _ in reply.stream_text(debounce_by=None):
                model.server.process.kill()

    with pytest.raises(ModelError, match="server died"):
        asyncio.run(kill_while_streaming())
    assert "Paris" in ask(model).output


def test_a_death_before_any_reply_is_named(model):
    async def kill_while_waiting():
        asyncio.get_running_loop().call_later(0.3, model.server.process.kill)
        await Agent(model).run(CAPITAL, model_settings=ENDLESS)

    with pytest.raises(ModelError, match="server died"):
        asyncio.run(kill_while_waiting())


@pytest.mark.parametrize("is_mid_reply", [False, True])
def test_a_silent_server_times_out_and_is_not_taken_for_dead(model, is_mid_reply):
    server = psutil.Process(model.server.process.pid)

    async def pause():
        if not is_mid_reply:
            server.suspend()
        settings = ENDLESS | {"timeout": 3}
        async with Agent(model).run_stream(CAPITAL, model_settings=settings) as reply:
            async for _ in reply.stream_text(debounce_by=None):
                server.suspend()

    try:
        with pytest.raises(ModelTimeoutError):
            asyncio.run(pause())
    finally:
        server.resume()
    assert "Paris" in ask(model).output
    assert model.server.process.pid == server.pid


def test_the_server_is_not_silent_while_it_reads_a_long_prompt(model, monkeypatch):
    received, feed = [], EventParser.feed
    monkeypatch.setattr(
        EventParser, "feed", lambda self, chunk: received.append(chunk) or feed(self, chunk)
    )

    async def read():
        async with Agent(model).run_stream("seven " * 700, model_settings=BRIEF) as reply:
            return await reply.get_output()

    assert asyncio.run(read())
    progress = re.findall(rb'"total":(\d+),"cache":\d+,"processed":(\d+)', b"".join(received))
    assert any(500 < int(done) < int(total) - 100 for total, done in progress)


def test_a_stopped_reply_leaves_the_server_running(model):
    async def stop_early():
        async with Agent(model).run_stream_events(CAPITAL, model_settings=ENDLESS) as events:
            await anext(aiter(events))

    server = model.server
    asyncio.run(stop_early())
    assert "Paris" in ask(model).output
    assert model.server is server


def test_a_file_cut_short_is_explained(path, tmp_path):
    with path.open("rb") as file:
        (tmp_path / "half.gguf").write_bytes(file.read(5_000_000))
    with pytest.raises(ModelError, match=r"could not load .*half\.gguf.*corrupted or incomplete"):
        asyncio.run(LocalModel(str(tmp_path / "half.gguf")).prepare())


def test_the_stand_in_warns_once_and_dies_with_its_killed_owner(path, tmp_path):
    folder = tmp_path / "models" / STAND_IN.repo
    folder.mkdir(parents=True)
    (folder / path.name).symlink_to(path)
    (long := tmp_path / ("t" * 120)).mkdir()
    awkward = {
        "GREENBOOK_MODELS": str(tmp_path / "models"),
        "TMPDIR": str(long),
        "HF_HUB_OFFLINE": "1",
        "all_proxy": "unusable://",
        "http_proxy": "unusable://",
    }
    code = (
        "import asyncio, os; from greenbook.agent.models.local.model import LocalModel;"
        "model = LocalModel(); asyncio.run(model.prepare()); model.close();"
        "asyncio.run(model.prepare());"
        "print(model.server.process.pid, model.server.socket, flush=True); os.kill(os.getpid(), 9)"
    )
    owner = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | awkward, capture_output=True, text=True
    )
    assert owner.stderr == f"greenbook: {weights.STAND_IN_NOTICE}\n"
    pid, socket = owner.stdout.split()
    try:
        while psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.02)
    except psutil.NoSuchProcess:
        pass
    assert not os.path.lexists(socket.rpartition("/")[0])


def test_a_reply_may_call_only_one_tool(path, tmp_path, monkeypatch):
    copy_with_template(path, tmp_path / "tools.gguf", TEMPLATE_WITH_TOOLS)
    bodies, send = [], ModelTransport.handle_async_request
    monkeypatch.setattr(
        ModelTransport,
        "handle_async_request",
        lambda self, request: bodies.append(json.loads(request.content)) or send(self, request),
    )
    with closing(LocalModel(str(tmp_path / "tools.gguf"), context_window=1024)) as model:
        ask(model, tools=[weather])
    assert bodies[0]["parallel_tool_calls"] is False
