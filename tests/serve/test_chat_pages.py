"""What chat pages send besides questions: settings, chores and downloads."""

import importlib.util
import sys
from io import BytesIO

import pyarrow as pa
import pytest
from pyarrow import parquet
from pydantic_ai import RunContext
from starlette.testclient import TestClient

from greenbook import Chat, ChatBot, QueryBot, SpecCache
from greenbook.agent import MemoryStore
from greenbook.serve import BotApp
from tests.support.provider import MODELS
from tests.support.server import HOTEL, events_in, run_input, said, text_in

PATH = "/v1/chat/completions"


@pytest.fixture
def provider(provider, monkeypatch):
    for name, value in provider.env.items():
        monkeypatch.setenv(name, value)
    return provider


def client_of(bot, store=None):
    return TestClient(BotApp(bot, store or MemoryStore()), base_url="http://localhost")


@pytest.mark.slow
def test_sampling_settings_reach_claude(provider):
    with client_of(ChatBot(MODELS["messages"])) as client:
        for settings in ({"temperature": 0}, {"top_p": 0.5}, {}):
            assert client.post(PATH, json={"messages": said("Hi"), **settings}).status_code == 200
    sent = [(each.body.get("temperature"), each.body.get("top_p")) for each in provider.requests]
    assert sent == [(0, None), (None, 0.5), (None, None)]


@pytest.mark.slow
def test_a_reply_that_a_data_bot_holds_back_is_no_error(provider):
    provider.script(*['{"title": "Revenue by Country"}'] * 6)
    chore = "Give this chat a short title, as JSON.\nUSER: revenue by country"
    with client_of(QueryBot(MODELS["chat"], SpecCache.from_folder(HOTEL), ibis=False)) as client:
        (choice,) = client.post(PATH, json={"messages": said(chore)}).json()["choices"]
        assert (choice["finish_reason"], "not shown" in choice["message"]["content"]) == (
            "stop",
            True,
        )
        stream = client.post(PATH, json={"messages": said(chore), "stream": True}).text
        assert (stream.count("not shown"), stream.endswith("[DONE]\n\n")) == (1, True)
        assert "not shown" in text_in(events_in(client.post("/ag-ui", json=run_input("t", chore))))


def stored(table):
    """A function that downloads the table in a format."""

    def report(ctx: RunContext) -> str:
        return ctx.deps.store_tabular(table)

    chat = Chat(ChatBot("test", [report]), "t", MemoryStore())
    chat.send_sync("go")
    client, (result,) = client_of(chat.bot, chat.store), chat.results.ids()
    return lambda form: client.get(f"/chats/t/results/{result}", params={"format": form})


def test_a_table_downloads_without_the_metrics_extra(monkeypatch):
    download = stored(table := pa.table({"note": ["=1+1", "a,b"], "n": [-1, 2]}))
    find_spec = importlib.util.find_spec
    monkeypatch.delitem(sys.modules, "greenbook.metrics", raising=False)
    monkeypatch.setattr(
        importlib.util,
        "find_spec",
        lambda name, *a: None if name == "duckdb" else find_spec(name, *a),
    )
    assert download("csv").text == 'note,n\n\'=1+1,-1\n"a,b",2\n'
    assert download("json").json() == table.to_pylist()
    assert parquet.read_table(BytesIO(download("parquet").content)) == table
    for form, advice in [("xlsx", "metrics extra"), ("pdf", "csv, json")]:
        assert (download(form).status_code, advice in download(form).text) == (400, True)


@pytest.mark.slow
def test_a_large_table_downloads_whole():
    table = pa.table({"n": range(20_000)})
    assert stored(table)("json").json() == table.to_pylist()
