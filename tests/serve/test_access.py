"""Who can reach the server, and whose chats they can read."""

import socket

import pytest
from fastapi import FastAPI
from pydantic_ai import RunContext
from starlette.testclient import TestClient

from greenbook import ChatBot, QueryBot, SpecCache
from greenbook.agent import MemoryStore
from greenbook.core.errors import InputError
from greenbook.serve import BotApp
from tests.support.server import HOTEL, events_in, of_type, run_input, said, text_in

HI = {"messages": said("Hi")}
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "path", "body"), [((), "/v1/chat/completions", HI), (("--mcp",), "/mcp", PING)]
)
def test_pages_strangers_and_large_bodies_are_refused(serve, flags, path, body):
    page = "http://localhost:3000"
    env = {"GREENBOOK_SERVE_TOKEN": "open-sesame"}
    server = serve("-m", "mock", "--allow-origin", page, *flags, env=env, token="open-sesame")

    def status(**headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return server.http.post(path, json=body, headers=headers).status_code

    assert status() == status(host=f"localhost:{server.port}") == status(origin=page) == 200
    for token in ("", "Bearer", "Bearer open", "Basic open-sesame", "Bearer é".encode()):
        assert status(authorization=token) == 401
    for host in ("evil.example", "localhost.evil.example", "127.0.0.1.evil.example:80"):
        assert status(host=host) == status(host=host, origin=f"http://{host}") == 403
    for origin in ("https://evil.example", "null", "http://localhost:3001", "http://127.0.0.1"):
        assert status(origin=origin) == 403
    assert status(sec_fetch_site="cross-site", authorization="") == 403
    assert status(sec_fetch_site="cross-site") == status(origin="app://obsidian.md") == 200
    asking = {"origin": page, "access-control-request-method": "POST", "authorization": ""}
    assert server.http.options(path, headers=asking).headers["access-control-allow-origin"] == page

    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer open-sesame\r\n"
        connection.sendall(f"{head}Content-Length: {2**30}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    chunks = (b" " * 2**20 for _ in range(21))
    headers = {"content-type": "application/json"}
    assert server.http.post(path, content=chunks, headers=headers).status_code == 413


@pytest.mark.slow
def test_mistakes_on_the_command_line(greenbook):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, advice in [
            (["--host", "0.0.0.0"], "needs a token"),
            (["--allow-host", "bots.example"], "needs a token"),
            (["--token", "", "--port", "0"], "A token is"),
            (["--port", taken.getsockname()[1]], "in use"),
            (["--port", "many"], "not a valid integer"),
            (["--mcp", "--open"], "no page"),
            (["--open", "--allow-host", "bots.example"], "needs a token"),
            (["--mcp", "--token", "t"], "Add --port"),
            (["--bot", "a.py:A", "-C", "."], "Use one of them"),
            (["--mcp", "-C", "."], "no metrics"),
        ]:
            result = greenbook.run("serve", "-m", "mock", *arguments)
            assert (result.status, result.stdout, advice in result.stderr) == (2, "", True), result


def mounted(bot, store, **options):
    service = FastAPI()
    service.mount("/bot", BotApp(bot, store, user=lambda r: r.headers.get("x-user"), **options))
    return TestClient(service, base_url="http://localhost/bot")


@pytest.mark.parametrize("kind", ["logbook", "memory"])
@pytest.mark.slow
def test_one_user_cannot_read_anothers_chat(tmp_path, kind):
    bot = QueryBot("mock", SpecCache.from_folder(HOTEL), ibis=False)
    client = mounted(bot, tmp_path / "chats.db" if kind == "logbook" else MemoryStore())

    def run(user, thread, text):
        body = run_input(thread, text)
        return events_in(client.post("/ag-ui", json=body, headers={"x-user": user}))

    def complete(user, *texts):
        body = {"messages": said(*texts)}
        reply = client.post("/v1/chat/completions", json=body, headers={"x-user": user})
        return reply.json()["choices"][0]["message"]["content"]

    follow_up = "what about bookings?"
    with_no_history = text_in(run("first", "t", follow_up))
    path = of_type("CUSTOM", run("ada/x", "t", "revenue by country"))[0]["value"]["path"]
    assert client.get(path, headers={"x-user": "ada/x"}).status_code == 200
    assert client.get(path).status_code == client.get("/v1/models").status_code == 401
    for user in ("bob", "Ada/x", "ada", "ada%2Fx"):
        for each in (path, "/chats/t", "/chats/x%2Ft", "/chats/ada%252Fx%2Ft"):
            assert client.get(each, headers={"x-user": user}).status_code in (400, 404)
        assert text_in(run(user, "t", follow_up)) == with_no_history
    assert text_in(run("ada/x", "t", follow_up)) != with_no_history

    chat = ["revenue by channel", complete("ada", "revenue by channel"), follow_up]
    assert complete("bob", *chat) == complete("first", follow_up) != complete("ada", *chat)


def test_tools_learn_who_is_asking(tmp_path):
    def whoami(ctx: RunContext[dict]) -> str:
        return ctx.deps["name"]

    bot = ChatBot("test", [whoami])
    client = mounted(bot, tmp_path / "chats.db", deps=lambda user: {"name": user.title()})
    assert "Ada" in client.post("/v1/chat/completions", json=HI, headers={"x-user": "ada"}).text


@pytest.mark.parametrize(
    ("allowed", "token", "origin", "other"),
    [
        ("file://", "t", "null", "https://evil.example"),
        ("file:///home/ada/chat.html", "t", "file://", "http://null"),
        ("App://./", None, "app://.", "app://x"),
        ("vscode-webview://", None, "vscode-webview://1a2b", "null"),
        ("https://Shop.example:443/chat", None, "https://shop.example", "https://shop.example.co"),
        ("http://localhost:3000", "t", "tauri://localhost", "null"),
    ],
)
def test_an_origin_matches_what_its_pages_send(allowed, token, origin, other):
    app = BotApp(ChatBot("mock"), MemoryStore(), origins=[allowed], token=token)
    client = TestClient(app, base_url="http://localhost", headers={"authorization": "Bearer t"})
    asking = {"origin": origin, "access-control-request-method": "GET", "authorization": ""}
    for response in (
        client.options("/v1/models", headers=asking),
        client.get("/v1/models", headers={"origin": origin}),
    ):
        assert response.status_code == 200
        assert response.headers["access-control-allow-origin"] == origin
    assert client.get("/v1/models", headers=asking).status_code == (401 if token else 200)
    assert client.get("/v1/models", headers={"origin": other}).status_code == 403


@pytest.mark.parametrize(
    "options",
    [
        {"hosts": ["bots.example"]},
        {"approve": lambda call: True},
        *({"origins": [origin]} for origin in ("*", "https://", "file://", "null")),
    ],
)
def test_an_unsafe_app_cannot_be_made(options):
    with pytest.raises(InputError):
        BotApp(ChatBot("mock"), MemoryStore(), **options)
