"""Questions that a model answers with SQL."""

import json
import re

import pytest
from starlette.testclient import TestClient

from greenbook import ChatBot, QueryBot, SpecCache
from greenbook.agent import Status
from greenbook.core.errors import InputError
from greenbook.data.result import stored_result
from greenbook.data.rows import rows_behind
from greenbook.serve import BotApp
from tests.support.provider import MODELS, Reply

ORDERS = """id,day,customer,city,status,amount,pin
1,2024-01-05,Ann Lee,Paris,Shipped,10.5,7391
2,2024-02-09,Bob Roy,Rome,Open,30,7392
3,2024-02-20,Ann Lee,Paris,Open,42,7393
4,2024-03-01,Cy Fox,Oslo,Void,99,7394
"""
SPECS = """
table: {name: orders, source: orders.csv, key: id,
        columns: [id, day, customer, city, status, amount]}
---
metric: {name: revenue, table: orders, numerator: SUM(amount), where: status <> 'Void',
         timestamp_col: day, format: "currency:USD"}
---
metric: {name: orders, table: orders, numerator: COUNT(*), timestamp_col: day}
---
slice: {name: city, table: orders, where: city}
"""
OPEN = "SELECT id, day, customer, city, amount FROM orders WHERE status = 'Open'"
DECLINE = "decline", {"reason": "No."}


@pytest.fixture
def shop(tmp_path, query_bot):
    (folder := tmp_path / "shop").mkdir()
    (folder / "orders.csv").write_text(ORDERS)
    (folder / "specs.yaml").write_text(SPECS)
    return folder


@pytest.fixture
def bot(shop):
    return QueryBot(MODELS["chat"], SpecCache.from_folder(shop), ibis=False)


def sql(statement):
    return Reply(tool_calls=[("run_sql", {"sql": statement})])


def test_an_answer_from_sql_is_labelled_and_stored(bot, provider):
    provider.script(sql(OPEN), "2 orders are open.")
    response = bot.chat_sync("List the orders that have not shipped")
    reply, label = response.narrative.split("\n\n")
    assert (reply, label[:8]) == ("2 orders are open.", "Ad hoc: ")
    assert "Open" in label
    assert (response.payload.kind, response.payload.sql) == ("ad_hoc", OPEN)
    assert response.payload.sample[1]["amount"] == 42
    assert "orders(id integer, day date, customer text" in provider.requests[0].system
    assert "pin" not in re.findall(r"\w+", provider.requests[0].system)
    bundle = json.loads(json.dumps(bot.dump_history()))
    again = QueryBot.load_history(bundle, "mock", bot.spec_cache)
    assert stored_result(again.get_result(response.payload.primary_result_id)).facts.row_count == 2


@pytest.mark.parametrize(
    ("reply", "is_true"),
    [
        ("Order 2 for Bob Roy is worth 30, and order 3 for Ann Lee 42.", True),
        ("Bob Roy in Rome ordered $30 on 9 February 2024.", True),
        ("The amounts are 30 and 42, or 72 in total.", True),
        (
            "| id | customer | amount |\n|---|---|---|\n| 2 | Bob Roy | 30 |\n| 3 | Ann Lee | 42 |",
            True,
        ),
        ("Ann Lee's order is 12 more than Bob Roy's.", True),
        ("They are Bob Roy (2) and Ann Lee (3).", True),
        ("The ids are 2 and 3.", True),
        ("Both orders above amount 20 are open.", True),
        ("The amount is 20.", False),
        ("Bob Roy's order is worth 42.", False),
        ("Bob Roy ordered $31.", False),
        ("There are 7 open orders.", False),
        ("In total they are worth 42.", False),
        ("Bob Roy ordered on 11 February 2024.", False),
        ("Bob Roy has the highest amount.", False),
        ("Bob Roy has the most revenue.", False),
        ("The order of Zed Zulu is worth 42.", False),
        ('The city with the second highest amount is "Burger".', False),
        ("Both were placed well after Christmas.", True),
    ],
)
def test_the_number_check_applies(bot, provider, reply, is_true):
    provider.script(sql(f"{OPEN} AND amount > 20"), reply, reply)
    assert (reply in bot.ask_sync("Which orders over 20 are still open?").narrative) == is_true


def test_a_figure_that_the_statement_spells_out_is_no_result(bot, provider):
    reply = "Revenue was 987,654."
    provider.script(sql("SELECT 987654 AS revenue FROM orders LIMIT 1"), reply, reply)
    assert reply not in bot.ask_sync("How are we doing?").narrative


def test_a_text_that_no_row_has_is_named_with_the_nearest(bot, provider):
    provider.script(sql("SELECT count(*) AS n FROM orders o WHERE o.status = 'open'"), "None.")
    note = "No row has status 'open'. Its values include 'Open'."
    assert bot.ask_sync("How many have not shipped?").narrative.endswith(note)
    assert note in provider.requests[1].tool_results[0]


def test_an_earlier_result_is_a_table_even_with_no_columns_listed(query_bot, provider):
    bot = query_bot(direct=True)
    first = bot.chat_sync("top 2 countries by revenue").payload.primary_result_id
    provider.script(sql(f"SELECT sum(revenue) AS total, count(*) AS n FROM {first}"), "There.")
    response = bot.chat_sync("What do those two come to?")
    assert response.payload.sample == [{"total": 80_100 + 79_900, "n": 2}]
    assert "an earlier result, which has only some of the rows" in response.narrative
    assert "only earlier results" in provider.requests[0].system


@pytest.mark.parametrize(
    ("question", "figure", "ids"),
    [
        ("revenue", "", [1, 2, 3]),
        ("revenue by city", "paris", [1, 3]),
        ("monthly revenue by city", "Paris, February 2024", [3]),
        ("revenue and orders in 2024", "orders", [1, 2, 3, 4]),
        ("monthly revenue since February 10, 2024", "February 2024", [3]),
        ("Big spenders?", "Ann Lee", [3]),
        ("running total of revenue by month", "February 2024", [1, 2, 3]),
        ("revenue by city", "city Rome", [2]),
    ],
)
def test_the_rows_behind_a_figure(bot, provider, question, figure, ids):
    big = "SELECT customer, sum(amount) FROM orders WHERE amount > 20 GROUP BY 1 ORDER BY 2"
    provider.script(sql(big), "There.")
    result = stored_result(bot.get_result(bot.chat_sync(question).payload.primary_result_id))
    table = rows_behind(result, figure, bot.catalog).table
    assert sorted(table["id"].to_pylist()) == ids
    assert "pin" not in table.column_names
    with pytest.raises(InputError, match="no figure"):
        rows_behind(result, "Atlantis", bot.catalog)


@pytest.mark.parametrize(
    ("question", "figure", "advice"),
    [
        ("revenue by city", "Paris, Rome", "one figure at a time"),
        ("top city by revenue", "revenue", "by its row"),
        ("SELECT city, sum(amount) FROM orders GROUP BY 1 LIMIT 1", "", "by its row"),
        ("SELECT city, city AS home, count(*) FROM orders GROUP BY ALL", "Rome", "/rows home Rome"),
    ],
)
def test_no_rows_are_shown_for_an_unclear_figure(bot, provider, question, figure, advice):
    provider.script(sql(question), "There.")
    result = stored_result(bot.get_result(bot.chat_sync(question).payload.primary_result_id))
    with pytest.raises(InputError, match=advice):
        rows_behind(result, figure, bot.catalog)


def test_rows_of_people_who_share_a_name_say_so(shop):
    (shop / "more.yaml").write_text("slice: {name: buyer, table: orders, label: customer}")
    bot = QueryBot("mock", SpecCache.from_folder(shop), ibis=False)
    answer = bot.chat_sync("top buyer by revenue")
    result = stored_result(bot.get_result(answer.payload.primary_result_id))
    assert "2 different buyers" in rows_behind(result, "Ann Lee", bot.catalog).facts.notes[-1]


@pytest.mark.parametrize(("field", "value"), [("pin", "7391"), ("pin", "0"), ("pim", "0")])
def test_a_filter_cannot_read_a_column_that_no_spec_names(bot, provider, field, value):
    asked = {"metrics": ["orders"], "filters": [{"field": field, "values": [value]}]}
    provider.script(*(Reply(tool_calls=[e]) for e in [("query_metrics", asked), DECLINE]))
    assert bot.ask_sync("Whose is it?").payload.result_ids == []
    told = provider.requests[1].tool_results[0].replace(f"'{field}'", "")
    assert "no slice, segment or entity" in told
    assert not re.search(r"pin|739", told)


@pytest.mark.parametrize("is_inner", [False, True])
@pytest.mark.parametrize("allow_sql", [False, True])
def test_a_server_gives_rows_only_when_allowed(bot, provider, tmp_path, allow_sql, is_inner):
    outer = [Reply(tool_calls=[("ask_query_bot", {"question": "Who waits?"})])] * is_inner
    provider.script(*outer, sql(OPEN), Reply(tool_calls=[("decline", {"reason": "No."})]), "Done.")
    served = ChatBot(MODELS["chat"], tools=[bot.as_tool()]) if is_inner else bot
    with TestClient(
        BotApp(served, tmp_path / "chats.db", allow_sql=allow_sql), "http://localhost"
    ) as client:
        asked = {"model": "x", "messages": [{"role": "user", "content": "Who waits?"}]}
        assert client.post("/v1/chat/completions", json=asked).status_code == 200
    assert any("Bob Roy" in str(each.tool_results) for each in provider.requests) == allow_sql


def test_a_mistake_in_the_sql_goes_back_to_the_model(bot, provider):
    provider.script(
        sql("SELECT pin FROM orders"), sql("SELECT METRIC(revenue) FROM orders"), "$82.50"
    )
    response = bot.ask_sync("Anything?")
    assert (response.status, response.payload.metrics_used) == (Status.ok, ["revenue"])
    assert "7391" not in provider.requests[-1].text


@pytest.mark.slow
def test_sql_rows_and_keep_in_the_terminal(greenbook, provider, shop):
    statement = "SELECT city, max(amount) AS largest FROM orders GROUP BY 1"
    spec = "metric:\n  name: largest\n  table: orders\n  numerator: MAX(amount)\n"
    draft = Reply(tool_calls=[("submit_draft", {"yaml": spec})])
    provider.script(sql(statement), "Oslo has the largest.", draft, "Drafted.")
    terminal = greenbook.terminal("metrics", "ask", "-C", shop, "-m", MODELS["chat"], cols=160)
    terminal.say("Largest single order in each town?")
    assert all(each in terminal.text for each in ("Ad hoc:", "/keep drafts a metric"))
    terminal.say("/sql")
    assert statement in terminal.text
    terminal.say("/rows Rome")
    assert "Bob Roy" in terminal.text
    assert "Ann Lee" not in terminal.text
    terminal.line("/keep largest")
    terminal.wait_for("[y/N]")
    terminal.line("y")
    terminal.wait_for("Saved")
    assert (shop / "largest.yaml").read_text() == spec


def test_a_ranking_of_several_metrics_keeps_its_order_as_a_table(bot, shop):
    rows = "".join(f"{n},2024-03-01,Cy Fox,Town {n}x,Open,{n},1\n" for n in range(5, 99))
    (shop / "orders.csv").write_text(ORDERS + rows)
    response = bot.ask_sync("top 90 cities by revenue and orders")
    table = stored_result(bot.get_result(response.payload.primary_result_id)).wide()
    assert table["rank"].to_pylist() == list(range(1, 91))
