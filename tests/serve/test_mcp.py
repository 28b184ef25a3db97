"""MCP, with the official SDK as the client."""

import asyncio
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from mcp import Client, StdioServerParameters

from tests.support.command import COMMAND
from tests.support.provider import MODELS, Failure, Reply
from tests.support.server import HOTEL, SHOP_BOT, eventually


def on_stdio(greenbook, *arguments):
    env = {name: value for name, value in greenbook.env.items() if not name.endswith("_API_KEY")}
    return StdioServerParameters(
        command=str(COMMAND),
        args=["serve", "--mcp", *map(str, arguments)],
        env=greenbook.env if "-m" in arguments else env,
        cwd=greenbook.cwd,
    )


def talk(server, story):
    """`story` gets the tools, and a function that gives a call's result or its error's text."""

    async def run():
        async with Client(server) as client:

            async def call(tool, /, **arguments):
                result = await client.call_tool(tool, arguments)
                if result.is_error:
                    return result.content[0].text
                assert json.loads(result.content[0].text) == result.structured_content
                return result.structured_content

            await story({tool.name: tool for tool in (await client.list_tools()).tools}, call)

    asyncio.run(run())


@pytest.mark.slow
@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_catalog_needs_no_key(greenbook, serve, provider, transport):
    async def story(tools, call):
        assert [*tools] == ["list_metrics", "describe_metric", "find_values", "run_query", "ask"]
        assert all(tool.annotations.read_only_hint for tool in tools.values())
        assert "revenue" in [each["name"] for each in (await call("list_metrics"))["metrics"]]
        assert (await call("list_metrics", search="cancel"))["metrics"][0]["name"].startswith(
            "canc"
        )
        assert "$ref" not in json.dumps(tools["run_query"].input_schema)
        nulls = {"filters": None, "limit": None, "days": ""}
        assert (await call("run_query", metrics=["revenue"], **nulls))["row_count"] == 1
        revenue = await call("describe_metric", name="revenue")
        assert revenue["adds_up"]
        assert "country" in [each["name"] for each in revenue["dimensions"]]
        for search in ("germ", "Germeny"):
            assert (await call("find_values", dimension="country", search=search))["values"] == [
                "Germany"
            ]
        some = await call("find_values", dimension="country", limit=2)
        assert len(some["values"]) == 2 < some["value_count"]

        query = {"metrics": ["revenue"], "breakdowns": ["country"], "days": "2025"}
        table = await call("run_query", **query, limit=2, share=True)
        assert (len(table["rows"]), table["row_count"]) == (2, some["value_count"])
        top, (total,) = table["rows"][0], table["totals"]
        assert (top["groups"], top["value"]) == ({"country": "UK"}, pytest.approx(239369.81))
        assert top["extras"]["share"] == pytest.approx(top["value"] / total["value"])
        assert table["used"].startswith("Used: revenue by country")
        assert "first 2 of" in table["note"]

        wrong_value = {"field": "country", "values": ["Germeny"]}
        for mistake, near in [
            (await call("describe_metric", name="revnue"), "revenue"),
            (await call("find_values", dimension="contry"), "country"),
            (await call("run_query", metrics=["revnue"]), "revenue"),
            (await call("run_query", **query, filters=[wrong_value]), "Germany"),
            (await call("run_query", **query, filter=[wrong_value]), "'filters'"),
            (await call("run_query", **query, limit=10**6), "500"),
            (await call("run_query", metrics=["revenue"], breakdowns=["1; DROP TABLE x"]), "DROP"),
            (await call("ask", question="and bookings?", chat="unknown"), "no chat"),
            (await call("run_querry"), "run_query"),
        ]:
            assert isinstance(mistake, str)
            assert near in mistake

        answer = await call("ask", question="top 3 countries by revenue in 2025")
        assert ("Used: " in answer["answer"], answer["table"]["row_count"]) == (True, 3)
        follow_up = await call("ask", question="what about bookings?", chat=answer["chat"])
        assert follow_up["table"]["used"].startswith("Used: bookings by country")
        refusal = await call("ask", question="profit by country")
        assert (refusal["status"], "table" in refusal) == ("refused", False)

    is_http = transport == "http"
    url = is_http and f"{serve('--mcp', '-C', HOTEL).url}/mcp"
    talk(url or on_stdio(greenbook, "-C", HOTEL), story)
    assert not provider.requests


@pytest.mark.slow
def test_your_own_bot_is_a_tool(greenbook, provider):
    (greenbook.cwd / "shop.py").write_text(SHOP_BOT)
    provider.script(Reply(tool_calls=[("refund", {"order": 7})]), "I could not.", Failure(401))

    async def story(tools, call):
        assert [(t.description, t.annotations.read_only_hint) for t in tools.values()] == [
            ("Ask the shop.", False)
        ]
        assert (await call("ask", question="Refund order 7"))["answer"] == "I could not."
        assert "key" in await call("ask", question="Again")

    talk(on_stdio(greenbook, "-m", MODELS["chat"], "--bot", "shop.py:Shop"), story)
    assert not (greenbook.cwd / "refunds.txt").exists()


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["stdin closes", "SIGTERM"])
def test_stdout_carries_the_protocol_alone(greenbook, provider, ending):
    (greenbook.cwd / "shop.py").write_text(SHOP_BOT)
    provider.script(Reply(tool_calls=[("report", {})]), "Done.", Reply("Half", end="stall"))
    flags = ("-m", MODELS["chat"], "--bot", "shop.py:Shop")
    process = greenbook.start("serve", "--mcp", *flags, stdin=subprocess.PIPE)

    def send(method, **message):
        line = json.dumps({"jsonrpc": "2.0", "method": method, **message})
        process.stdin.write(f"{line}\n".encode())
        process.stdin.flush()

    client = {"name": "test", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    send("initialize", id=1, params=hello)
    assert json.loads(process.stdout.readline())["id"] == 1
    send("notifications/initialized")
    ask = {"name": "ask", "arguments": {"question": "Report"}}
    send("tools/call", id=2, params=ask)
    answer = json.loads(process.stdout.readline())["result"]["structuredContent"]
    assert answer["answer"] == "Done."
    ask["arguments"]["chat"] = answer["chat"]
    send("tools/call", id=3, params=ask)
    eventually(lambda: len(provider.requests) == 3)
    process.terminate() if ending == "SIGTERM" else process.stdin.close()
    assert process.wait(30) == 0
    assert all(json.loads(line)["jsonrpc"] for line in process.stdout)
    assert process.stderr.read() == b"loading the shop\nwriting the report"
    shown = greenbook.run(
        "chats", "--logbook", greenbook.home / "serve.db", "show", f"mcp-{answer['chat']}"
    )
    assert "interrupted" in shown.stdout.lower()


@pytest.mark.slow
def test_sql_is_offered_with_a_flag(greenbook):
    (greenbook.cwd / "pay.csv").write_text("name,amount\nAda,10.5\nBo,20\n")

    async def story(tools, call):
        assert tools["run_sql"].annotations.read_only_hint
        assert (await call("list_tables"))["tables"] == ["pays(name text, amount number)"]
        table = await call("run_sql", sql="SELECT * FROM pays ORDER BY 1", limit=1)
        assert (table["rows"], table["row_count"]) == ([["Ada", 10.5]], 2)
        assert table["used"].startswith("Ad hoc:")
        assert "one SELECT" in await call("run_sql", sql="DELETE FROM pays")

    talk(on_stdio(greenbook, "--data", "pay.csv", "--allow-sql"), story)


@pytest.mark.slow
def test_a_cancellation_over_http_ends_that_clients_call_alone(serve, provider):
    provider.script(Reply("Half", end="stall"), Reply("Half", end="stall"))
    server = serve("--mcp", "-m", MODELS["chat"])

    def post(method, headers=(), **message):
        headers = {"accept": "application/json, text/event-stream", **dict(headers)}
        body = {"jsonrpc": "2.0", "method": method, **message}
        return server.http.post("/mcp", json=body, headers=headers)

    def session():
        client = {"name": "test", "version": "1"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        return {"mcp-session-id": post("initialize", id=0, params=hello).headers["mcp-session-id"]}

    def interrupted():
        turns = (turn for chat in server.saved() for turn in chat)
        return sorted(turn.question for turn in turns if turn.ending == "interrupted")

    with ThreadPoolExecutor() as pool:
        clients, calls = {"Ada": session(), "Bo": session()}, {}
        for name, headers in clients.items():
            ask = {"name": "ask", "arguments": {"question": name}}
            calls[name] = pool.submit(post, "tools/call", headers, id=1, params=ask)
        eventually(lambda: len(provider.requests) == 2)
        for name, headers in clients.items():
            assert not calls[name].done()
            post("notifications/cancelled", headers, params={"requestId": 1})
            assert "cancelled" in calls[name].result().json()["error"]["message"]
            eventually(lambda name=name: name in interrupted())


@pytest.mark.slow
def test_a_scope_holds_for_every_tool(greenbook):
    (greenbook.cwd / "sales.csv").write_text("tenant,buyer,total\nacme,Ann,5\nzenith,Homer,700\n")
    (greenbook.cwd / "specs.yaml").write_text(
        "table: {name: sales, source: sales.csv, columns: [buyer], access: 'tenant = :tenant'}\n"
        "---\nmetric: {name: revenue, table: sales, numerator: SUM(total), entities: [buyer]}\n"
    )

    async def story(tools, call):
        for shown in (
            await call("run_query", metrics=["revenue"], breakdowns=["buyer"]),
            await call("find_values", dimension="buyer"),
            await call("run_sql", sql="SELECT buyer FROM sales"),
            await call("ask", question="revenue by buyer"),
        ):
            assert ("Ann" in str(shown), "Homer" in str(shown)) == (True, False), shown

    talk(on_stdio(greenbook, "-C", ".", "--allow-sql", "--scope", "tenant=acme"), story)
