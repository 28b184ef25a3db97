import asyncio
import os
import select
import shutil
import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from socketserver import BaseRequestHandler, ThreadingTCPServer

import httpx2
import pytest

from greenbook.agent.models.http import http_client
from greenbook.agent.models.pool import PROXY_VARIABLES
from greenbook.agent.models.resolve import resolve_model
from greenbook.chat.engine.runtime import BotRuntime
from greenbook.chat.protocol import Setup
from greenbook.core.config import load_config
from greenbook.core.config.models import ModelChoice, choose_model, default_model
from greenbook.core.config.options import model_settings
from greenbook.core.errors import InputError, ModelError
from greenbook.core.logbook.branch import Branch
from greenbook.core.logbook.store import Logbook
from greenbook.core.tls import CA_VARIABLES
from tests.support.provider import MODELS, Failure


@pytest.fixture
def home(greenbook, monkeypatch):
    """This process sees what the command would."""
    for name in (*PROXY_VARIABLES, *CA_VARIABLES, "GREENBOOK_MODEL"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.lower(), raising=False)
    for name, value in greenbook.env.items():
        if name.startswith(("GREENBOOK", "OPENAI", "ANTHROPIC")):
            monkeypatch.setenv(name, value)
    return greenbook


def ask(model, *options):
    seat = BotRuntime(Setup(choose_model(model, load_config()), options=options))
    with Logbook.open() as book:
        seat.store.open(Branch(book.db, 0, None), send=lambda checkpoint: None)
        return seat.chat.send_sync("hi")


def test_the_example_config(home, monkeypatch):
    home.config((Path(__file__).parents[2] / "examples/config.toml").read_text())
    config = load_config()
    choice = choose_model(config.persona("reviewer").model, config)
    assert (choice.target, choice.context_window) == ("openai-chat:qwen3-coder", 32768)
    assert default_model(config) == "fast"


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ('modle = "x"', "Did you mean 'model'"),
        ("options.temprature = 1", "Did you mean 'temperature'"),
        ("options.max_tokens = 1.5", "a whole number"),
        ('personas.a.sytem = "x"', "Did you mean 'system'"),
        ("mcpServers.a.disable = true", "Did you mean 'disabled'"),
        ('servers.a.wire = "chat"', "'servers.a.base_url' is missing"),
        ('servers.a.base_url = ""', "an http:// or https:// address"),
        ("timeout = inf", "below 1e9"),
    ],
)
def test_a_mistake_in_the_config(home, text, advice):
    home.config(text)
    with pytest.raises(InputError, match=advice):
        load_config()


@pytest.mark.parametrize("flag", ["temp", "temp=nan", "top_p=2", "effort=lots", "stop=", "x=1"])
def test_a_bad_option(flag):
    with pytest.raises(InputError, match=flag.partition("=")[0]):
        model_settings({}, [flag])


@pytest.mark.slow
def test_options_reach_each_wire(home, provider):
    home.config("[options]\ntemperature = 1\ntop_p = 0.5")
    ask(MODELS["chat"], "temp=0", "max-tokens=9", "seed=4", "stop=a", "stop=b")
    ask("openai:gpt-5", "effort=low", "num_predict=99")
    ask("openai-chat:homemade", "reasoning_effort=high")
    ask(MODELS["messages"], "max_output_tokens=9", "stop=a")
    chat, responses, unknown, messages = (request.body for request in provider.requests)
    names = ("temperature", "top_p", "max_completion_tokens", "seed", "stop")
    assert [chat[name] for name in names] == [0, 0.5, 9, 4, ["a", "b"]]
    assert (responses["reasoning"]["effort"], responses["max_output_tokens"]) == ("low", 99)
    assert unknown["reasoning_effort"] == "high"
    assert (messages["max_tokens"], messages["stop_sequences"]) == (9, ["a"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "field"),
    [
        ("deepseek-chat", "max_tokens"),
        ("mistral-large-latest", "max_tokens"),
        ("openai/gpt-oss-20b", "max_tokens"),
        ("gpt-6.1-terra", "max_completion_tokens"),
        ("azure/o3", "max_completion_tokens"),
    ],
)
def test_a_server_gets_the_output_limit_by_the_name_that_it_knows(home, provider, model, field):
    home.config(f'servers.own = {{base_url = "{provider.url}/v1", api_key_env = "OPENAI_API_KEY"}}')
    for name in (f"own:{model}", f"openai-chat:{model}"):
        ask(name, "max_tokens=9")
        assert {k: v for k, v in provider.requests[-1].body.items() if "max" in k} == {field: 9}


@pytest.mark.parametrize(
    ("host", "is_new"), [("api.openai.com", True), ("a.openai.azure.com", True), ("a.test", False)]
)
def test_openais_hosts_get_the_new_name_for_any_model(host, is_new):
    model = resolve_model(ModelChoice("a", "openai-chat:mine", f"https://{host}/v1", "key"))
    assert model.profile["openai_chat_supports_max_completion_tokens"] is is_new


def test_temperature_reaches_anthropic(home, provider):
    assert ask(MODELS["messages"], "temperature=0.2").narrative == "ok"
    assert provider.requests[0].body["temperature"] == 0.2


def test_an_option_that_the_model_refuses_is_reported(greenbook):
    status, _, stderr = greenbook.run(
        "-m", "anthropic:claude-opus-5-5", "-o", "temp=0", "-o", "seed=1", "hi"
    )
    assert status == 0 and "temperature" in stderr and "takes no seed" in stderr


@pytest.mark.slow
def test_personas(greenbook, provider):
    greenbook.config(f"""
        personas.cook = {{system = "Cook.", model = "{MODELS["chat"]}", tools = ["read_file"]}}
        personas.poet = {{system = "Rhyme."}}
        personas.broken = {{system = "No.", model = "nowhere:x"}}
    """)
    assert "Did you mean 'cook'" in greenbook.run("--persona", "cok", "hi").stderr
    terminal = greenbook.terminal("--persona", "cook", "-o", "temp=0.5")
    for line in ("/persona broken", "one", "/persona poet", "two"):
        terminal.say(line)
    cook, poet = provider.requests
    assert cook.system.startswith("Working folder: ") and cook.system.endswith("\n\nCook.")
    assert (cook.tools, cook.body["temperature"]) == (["read_file"], 0.5)
    assert (poet.system, poet.tools) == ("Rhyme.", [])


def test_a_key_reaches_no_file_even_when_the_server_repeats_it(greenbook, provider):
    (greenbook.cwd / "vault").write_text(f"{provider.key}\nlogin: me\n")
    provider.default = lambda request: Failure(400, f"Bad key {provider.key}")
    results = [greenbook.run("-m", MODELS["chat"], "--json", "hi")]
    greenbook.config('key_commands.openai = "cat vault"')
    without = {"OPENAI_API_KEY": None, "ANTHROPIC_API_KEY": None}
    results.append(greenbook.run("--json", "hi", env=without))
    assert all("Bad key [key]" in each.stdout and provider.key not in str(each) for each in results)
    kept = b"".join(path.read_bytes() for path in greenbook.home.rglob("*") if path.is_file())
    assert b"Bad key" in kept and provider.key.encode() not in kept


@pytest.mark.parametrize("wire", MODELS)
def test_a_named_server_gets_no_other_key(home, provider, wire, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", provider.key)
    url = provider.url + ("" if wire == "messages" else "/v1")
    home.config(f'servers.mine = {{base_url = "{url}", wire = "{wire}"}}')
    ask("mine:model")
    assert provider.key not in str(provider.requests[0].headers)


@pytest.mark.slow
def test_models_lists_only_what_has_a_key(greenbook):
    greenbook.config('aliases = {cheap = "openai:gpt-4o-mini", other = "anthropic:x"}')
    status, stdout, _ = greenbook.run("models", env={"ANTHROPIC_API_KEY": None})
    rows = {line.split()[0]: line.split()[1:4] for line in stdout.splitlines()}
    assert (status, rows["cheap"]) == (0, ["128k", "0.15", "0.6"])
    assert "mock" in rows and "anthropic" not in stdout


@contextmanager
def relay(provider, greet):
    """A loopback server that greets, then joins each client to the provider and to nothing else."""
    seen = []

    class Handler(BaseRequestHandler):
        def handle(self):
            address = ("127.0.0.1", int(provider.url.rpartition(":")[2]))
            with suppress(OSError), socket.create_connection(address) as far:
                seen.append(self.client_address)
                with greet(self.request) as near:
                    while True:
                        source = select.select([near, far], [], [])[0][0]
                        if not (data := source.recv(65536)):
                            return
                        (far if source is near else near).sendall(data)

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}", seen
        finally:
            server.shutdown()
            provider.close_connections()  # a handler lasts as long as its kept connection


def socks(client):
    for answer in (b"\5\0", b"\5\0\0\1" + bytes(6)):
        client.recv(999)
        client.sendall(answer)
    return client


def answers(url):
    async def get():
        async with http_client() as client:
            return (await client.get(url)).headers["content-type"]

    return "json" in asyncio.run(get())


@pytest.fixture
def tls(tmp_path):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    for command in (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out ca.pem "
        "-subj /CN=test -addext subjectAltName=IP:127.0.0.1",
        "rehash .",
    ):
        subprocess.run(["openssl", *command.split()], cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key")
    return lambda client: context.wrap_socket(client, server_side=True)


@pytest.mark.parametrize(
    ("name", "scheme"), [("HTTP_PROXY", "http"), ("all_proxy", "http"), ("ALL_PROXY", "socks5")]
)
def test_a_proxy_is_used_unless_excepted(home, provider, monkeypatch, name, scheme):
    with relay(provider, socks if scheme == "socks5" else lambda client: client) as (proxy, seen):
        monkeypatch.setenv(name, f"{scheme}://{proxy}")
        assert answers(provider.url) and len(seen) == 1
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        assert answers(provider.url) and len(seen) == 1


def test_a_model_is_reached_through_an_https_proxy(home, provider, monkeypatch, tls, tmp_path):
    def tunnel(client):
        assert client.recv(999).startswith(b"CONNECT")
        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        return tls(client)

    with relay(provider, tunnel) as (proxy, seen):
        monkeypatch.setenv("HTTPS_PROXY", f"http://{proxy}")
        monkeypatch.setenv("CURL_CA_BUNDLE", str(tmp_path / "ca.pem"))
        monkeypatch.setenv("ANTHROPIC_BASE_URL", provider.url.replace("http", "https"))
        assert [ask(MODELS["messages"]).narrative for _ in range(2)] == ["ok", "ok"]
        assert len(seen) == 1
        provider.forget_connections()
        assert (ask(MODELS["messages"]).narrative, len(seen)) == ("ok", 2)
        provider.forget_connections()
        provider.script(lambda request: provider.close_connections() or "unsent")
        assert (ask(MODELS["messages"]).status, len(seen)) == ("error", 3)


@pytest.mark.parametrize("name", CA_VARIABLES)
def test_a_private_authority(home, provider, monkeypatch, tls, tmp_path, name):
    with relay(provider, tls) as (server, _):
        with pytest.raises(httpx2.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
            answers(f"https://{server}")
        monkeypatch.setenv(name, str(tmp_path if name.endswith("DIR") else tmp_path / "ca.pem"))
        assert answers(f"https://{server}")


@pytest.mark.parametrize(
    ("name", "value"),
    [("ALL_PROXY", "socks4://me:secret@127.0.0.1"), ("SSL_CERT_FILE", os.devnull)],
)
def test_a_variable_that_cannot_work_is_named(home, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(ModelError, match=name) as caught:
        http_client()
    assert "secret" not in str(caught.value)
