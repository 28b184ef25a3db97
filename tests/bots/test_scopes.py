"""One bot, and each command, for several tenants."""

import asyncio
import json

import pytest
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from greenbook import DefinitionBot, QueryBot
from greenbook.agent import Chat, MemoryStore, Status
from greenbook.cli.root import run
from greenbook.core.scope import ScopeError
from greenbook.metrics import ConnectionManager, SpecCache
from tests.serve.test_mcp import on_stdio, talk
from tests.support.provider import MODELS, Reply

ROWS = """\
tenant,customer,total,day
acme,Marge Open,10,2024-01-05
acme,Lisa Open,5,2024-02-05
globex,Homer Secret,700,2019-03-09
"""
RULE = ", access: 'tenant = :tenant'"
SPECS = f"""\
table: {{name: orders, source: orders.csv, columns: [customer, total]{RULE}}}
---
metric: {{name: revenue, table: orders, numerator: SUM(total), timestamp_col: day}}
---
slice: {{name: customer, table: orders, where: customer}}
"""


@pytest.fixture
def catalog(tmp_path, monkeypatch):
    (folder := tmp_path / "shop").mkdir()
    (folder / "orders.csv").write_text(ROWS)
    (folder / "specs.yaml").write_text(SPECS)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("GREENBOOK_HOME", str(tmp_path / "home"))
    with ConnectionManager() as connections:
        yield SpecCache.from_folder(folder), connections


def ask(bot, tenant, question):
    return Chat(bot, store=MemoryStore(), scope=tenant and {"tenant": tenant}).send(question)


def test_one_bot_answers_tenants_at_once_and_knows_only_their_values(catalog):
    bot = QueryBot("mock", *catalog, ibis=False)

    async def converse():
        asked = (ask(bot, each, "revenue for Homer") for each in ("globex", "acme", None) * 2)
        return await asyncio.gather(*asked)

    replies = asyncio.run(converse())
    for owner, other, nobody in (replies[:3], replies[3:]):
        assert "Homer Secret" in owner.model_dump_json()
        assert other.status is Status.refused
        assert "there is no scope" in nobody.reason
        assert "Secret" not in other.model_dump_json() + nobody.model_dump_json()


def test_a_catalog_that_loses_its_rules_refuses_a_scope(catalog, tmp_path):
    bot = QueryBot("mock", *catalog, ibis=False)
    assert "15" in asyncio.run(ask(bot, "acme", "revenue")).narrative
    (tmp_path / "shop" / "specs.yaml").write_text(SPECS.replace(RULE, ""))
    assert "no access rules" in asyncio.run(ask(bot, "acme", "revenue")).reason


@pytest.mark.parametrize(
    ("kind", "tool", "arguments"),
    [
        (QueryBot, "run_sql", {"sql": "SELECT * FROM orders WHERE customer <> 'Homer'"}),
        (DefinitionBot, "describe_table", {"source": "orders.csv"}),
    ],
)
def test_a_model_is_shown_only_the_scopes_rows(catalog, kind, tool, arguments):
    seen = []

    def reply(messages, info):
        seen.append(repr(messages))
        is_first = len(messages) == 1
        return ModelResponse([ToolCallPart(tool, arguments) if is_first else TextPart("Done.")])

    async def stream(messages, info):
        is_text = isinstance(reply(messages, info).parts[0], TextPart)
        yield "Done." if is_text else {0: DeltaToolCall(tool, json.dumps(arguments))}

    bot = kind(FunctionModel(reply, stream_function=stream), *catalog)
    for tenant, own, others in (("globex", "Secret", "Marge"), ("acme", "Marge", "Secret")):
        asyncio.run(ask(bot, tenant, "who is there, besides Homer?"))
        assert own in seen[-1]
        assert others not in seen[-1]
    assert "2019-03" not in seen[-1]


def test_each_command_takes_a_scope(catalog, capsys, tmp_path):
    questions = tmp_path / "questions.json"
    questions.write_text(json.dumps([{"question": "revenue", "rows": [[15]]}]))
    for words, said in (
        (["compute", "revenue"], " 15"),
        (["sql", "SELECT SUM(total) FROM orders"], " 15"),
        (["test", str(questions), "-m", "mock"], "1 right"),
        (["check"], "0 problems"),
    ):
        assert run(["metrics", *words, "--scope", "tenant=acme"]) == 0
        assert said in " ".join(capsys.readouterr().out.split())
    with pytest.raises(ScopeError, match="there is no scope"):
        run(["metrics", "compute", "revenue"])


@pytest.mark.slow
def test_rows_and_keep_stay_in_the_scope(catalog, greenbook, provider, tmp_path):
    calls = [
        ("run_sql", {"sql": "SELECT max(total) AS largest FROM orders"}),
        ("describe_table", {"source": "orders.csv"}),
        ("submit_draft", {"yaml": "metric: {name: top, table: orders, numerator: MAX(total)}"}),
    ]
    query, *drafting = (Reply(tool_calls=[call]) for call in calls)
    provider.script(query, "Here it is.", *drafting, "Drafted.")
    flags = "-C", tmp_path / "shop", "-m", MODELS["chat"], "--scope", "tenant=acme"
    terminal = greenbook.terminal("metrics", "ask", *flags, rows=80, cols=160)
    for line in ("revenue", "/rows"):
        terminal.say(line)
    assert "Marge Open" in terminal.text
    terminal.say("Which single order stands out?")
    terminal.line("/keep top")
    terminal.wait_for("[y/N]")
    assert "Marge" in provider.requests[-1].text
    assert "Secret" not in terminal.text + provider.requests[-1].text


@pytest.mark.slow
def test_an_mcp_session_stays_in_the_scope(catalog, greenbook, tmp_path):
    async def story(tools, call):
        for found in (
            await call("find_values", dimension="customer"),
            await call("run_query", metrics=["revenue"], breakdowns=["customer"]),
            await call("run_sql", sql="SELECT * FROM orders"),
            await call("ask", question="revenue by customer"),
        ):
            assert ("Marge" in str(found), "Secret" in str(found)) == (True, False)

    flags = "-C", tmp_path / "shop", "--allow-sql", "--scope", "tenant=acme"
    talk(on_stdio(greenbook, *flags), story)
