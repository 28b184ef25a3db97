"""DefinitionBot with a model that has no tools."""

import json

import pytest
import yaml
from pydantic_ai.models.openai import OpenAIChatModel

from greenbook import Chat, ConnectionManager, DefinitionBot, SpecCache
from greenbook.agent import Status

ORDERS = """\
day,CustomerId,ship_to,bill_to,state,is_gift,UnitPrice,quantity,cost
2024-01-01,1,UK,UK,paid,true,10,1,4
2024-01-02,1,IN,UK,paid,false,20,2,10
2024-01-03,2,US,US,returned,false,30,3,20
2024-01-04,3,US,FR,on_hold,false,40,4,30
"""
SPECS = """\
metric: {name: revenue, source: orders.csv, numerator: SUM(UnitPrice), where: state = 'paid'}
---
metric: {name: units, aliases: [items sold], source: orders.csv, numerator: SUM(quantity)}
---
slice: {name: state, where: state}
"""
COST, ROWS, PAID = "SUM(cost)", "COUNT(*)", "state = 'paid'"
NOT_RETURNED = "state IS DISTINCT FROM 'returned'"


@pytest.fixture
def catalog(tmp_path):
    (folder := tmp_path / "catalog").mkdir()
    (folder / "orders.csv").write_text(ORDERS)
    (folder / "specs.yaml").write_text(SPECS)
    return folder


@pytest.fixture
def make(catalog, provider, monkeypatch, tmp_path):
    for name, value in {**provider.env, "GREENBOOK_HOME": str(tmp_path / "home")}.items():
        monkeypatch.setenv(name, value)
    profile = {"supports_tools": False, "supports_json_schema_output": True}
    with ConnectionManager.for_catalog(catalog) as connections:
        yield lambda: DefinitionBot(
            OpenAIChatModel("small", profile=profile), SpecCache.from_folder(catalog), connections
        )


@pytest.fixture
def ask(make, provider):
    def ask(request, plan=None):
        provider.script(*([json.dumps(plan)] if plan else []))
        response = make().ask_sync(request)
        assert len(provider.requests) == bool(plan), response.reason
        return response

    return ask


def metric(measure, *where, **second):
    return {"measure": measure, **second, **({"where": where} if where else {})}


def groups(**where):
    return {"groups": [{"name": name, "where": each} for name, each in where.items()]}


def shown(response):
    assert response.status is Status.ok, response.reason
    return sorted(" ".join(row.values()) for row in response.payload.preview)


@pytest.mark.slow
def test_a_draft_is_previewed_and_saved_only_by_commit(make, provider, catalog):
    provider.script(json.dumps(metric(COST, NOT_RETURNED)))
    chat = Chat(bot := make(), "ann")
    response = chat.send_sync("Please define kept cost as the total cost, without returned orders")
    assert shown(response) == ["44"]
    assert [call.name for call in response.trace.tool_calls] == ["submit_draft"]
    (request,) = provider.requests
    assert request.tools == []
    assert NOT_RETURNED in json.dumps(request.body["response_format"])
    assert not (catalog / "kept_cost.yaml").exists()
    with chat.activated():
        saved = yaml.safe_load(bot.commit(response).read_text())
    assert saved["metric"] == {
        "name": "kept_cost",
        "source": "orders.csv",
        "numerator": COST,
        "where": NOT_RETURNED,
        "timestamp_col": "day",
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("request_", "plan", "value"),
    [
        ("average unit price", metric("AVG(UnitPrice)"), "25"),
        ("number of customers", metric("COUNT(DISTINCT CustomerId)"), "3"),
        ("gross = sum of price times quantity", metric("SUM(UnitPrice * quantity)"), "300"),
        ("total cost of gift orders", metric(COST, "is_gift = TRUE"), "4"),
        ("total cost for IN", metric(COST, "ship_to = 'IN'"), "10"),
        ("total cost where bill to is UK", metric(COST, "bill_to = 'UK'"), "14"),
        ("count of paid or on hold orders", metric(ROWS, "state IN ('paid', 'on_hold')"), "3"),
        (
            "count of orders with cost over 4 and under 30",
            metric(ROWS, "cost > 4", "cost < 30"),
            "2",
        ),
        ("count of orders with quantity 3 or more", metric(ROWS, "quantity >= 3"), "2"),
        ("count of orders with cost > -.5", metric(ROWS, "cost > -0.5"), "4"),
        ("count of orders with cost under $1.5k", metric(ROWS, "cost < 1500"), "4"),
        ("count of orders with `quantity` ≥ two", metric(ROWS, "quantity >= 2"), "3"),
        ("items sold for returned orders", metric("units", "state = 'returned'"), "3"),
        ("revenue / items sold", metric("revenue", second="units"), "3"),
        ("average cost per order", metric(COST, second=ROWS), "16"),
        ("ratio of cost to units", metric(COST, second="units"), "6.40"),
        ("margin is price minus cost", metric("SUM(UnitPrice)", second=COST), "36"),
        ("cost as a percentage of price", metric(COST, second="SUM(UnitPrice)"), "64.00%"),
        ("share of orders that are paid", metric(ROWS, PAID), "50.00%"),
        ("share of revenue from IN", metric("revenue", "ship_to = 'IN'"), "66.67%"),
    ],
)
def test_metrics(ask, request_, plan, value):
    assert shown(ask(request_, plan)) == [value]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("request_", "name"),
    [
        ("add a metric for the total cost, please", "total_cost"),
        ("total cost, call it Outlay", "outlay"),
        ("create a metric called all spend that sums cost", "all_spend"),
        ("cost of sales: total cost", "cost_of_sales"),
    ],
)
def test_the_name_is_in_the_users_words(ask, request_, name):
    assert ask(request_, metric(COST)).payload.spec_name == name


def test_a_slice_of_a_column(ask):
    response = ask("split orders by ship to", {"column": "ship_to"})
    assert {"IN 20", "UK 10"} < set(shown(response))


def test_a_slice_of_groups_keeps_the_order_of_the_request(ask):
    plan = groups(mid=["cost > 5", "cost < 20"], high=["cost >= 20"])
    request = "band slice: high when cost >= 20, mid if over 5 and under 20, otherwise low"
    payload = ask(request, plan).payload
    values = yaml.safe_load(payload.yaml_string)["slice"]["values"]
    assert (payload.spec_name, payload.warnings) == ("band", [])
    assert [each["name"] for each in values] == ["high", "mid", "low"]


def test_a_deletion_needs_the_name_and_no_model(ask):
    assert ask("Delete the items sold metric.").payload.spec_name == "units"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("request_", "said"),
    [
        ("net revenue", "'net'"),
        ("total profit", "'total profit'"),
        ("total cost in Japan", "'Japan'"),
        ("total cost in 2024", "'2024'"),
        ("total cost by state", "'by'"),
        ("total cost of orders that are paid or gifts", "'or'"),
        ("count of orders with cost not over 5", "'not'"),
        ("price minus cost per order", "more than two terms"),
        ("slice by colour", "'colour'"),
        ("remove returned orders from revenue", "No spec is named"),
        ("redefine revenue as total cost", "cannot change a spec"),
        ("what is revenue?", "only drafts"),
        ("", "only drafts"),
    ],
)
def test_words_with_no_place_are_named_before_the_model_is_asked(ask, request_, said):
    response = ask(request_)
    assert (response.status, response.payload.action) == (Status.refused, None)
    assert said in response.reason


@pytest.mark.slow
@pytest.mark.parametrize(
    ("request_", "plan", "said"),
    [
        ("total cost of paid orders", {"measure": COST, "where": []}, "left out 'paid'"),
        ("total cost", metric("AVG(cost)"), "not in the request"),
        ("total cost of paid orders", metric(COST, "state = 'x'"), "not in the request"),
        ("total cost of all orders", metric(ROWS), "left out 'total cost'"),
        ("cost per order", metric(ROWS, second=COST), "not in the request"),
        ("total cost over 5", metric(COST, "cost > 5"), "used 'cost' for both"),
        ("total cost and orders", metric(COST), "left out 'orders'"),
        ("cost per quantity", metric(COST, second="SUM(quantity)"), "COUNT(DISTINCT quantity)"),
        ("total cost for UK", metric(COST, "ship_to = 'UK'"), "ship_to = 'UK' or bill_to = 'UK'"),
        ("cost", metric(COST), "total or the average"),
        ("paid cost per order", metric(COST, PAID, second=ROWS), "one term, or for both"),
        ("revenue minus cost", metric("revenue", second=COST), "as a metric first"),
        ("share of IN orders that are paid", metric(ROWS, PAID, "ship_to = 'IN'"), "one condition"),
        (
            "total cost without returned orders in FR",
            metric(COST, NOT_RETURNED, "bill_to = 'FR'"),
            "kept or left out",
        ),
        ("revenue: total cost", metric(COST), "already names"),
        (
            "slice: big when cost > 5, small when cost <= 5",
            groups(big=["cost <= 5"], small=["cost > 5"]),
            "the condition that follows it",
        ),
    ],
)
def test_a_plan_that_the_request_does_not_settle_is_refused(ask, request_, plan, said):
    response = ask(request_, plan)
    assert (response.status, response.payload.action) == (Status.refused, None)
    assert said in response.reason


@pytest.mark.slow
@pytest.mark.parametrize(
    ("request_", "plan"),
    [
        ("total cost, orders", metric(COST)),
        ("total cost and the orders", metric(COST)),
        ("total cost and average price", metric(COST)),
        ("total cost, call it outlay. Average price", metric(COST)),
        ("total cost called outlay\naverage price", metric(COST)),
        ("total cost of paid orders and gift orders", None),
        ("a1: total cost; a2: average price", None),
        ("total cost and a slice by state", None),
        ("delete units and the state slice", None),
    ],
)
def test_a_request_for_several_specs_is_refused_whole(ask, request_, plan):
    response = ask(request_, plan)
    assert (response.status, response.payload.action) == (Status.refused, None)
    assert "one spec in a request" in response.reason


@pytest.mark.slow
def test_two_tables_that_fit_are_asked_about(ask, provider, catalog):
    for name in ("north", "south"):
        (catalog / f"{name}.csv").write_text(f"rain\n{len(name)}\n")
    assert "both north.csv and south.csv" in ask("total rain", metric("SUM(rain)")).reason
    provider.requests.clear()
    assert "south.csv" in ask("total rain in south", metric("SUM(rain)")).payload.yaml_string


@pytest.mark.slow
def test_a_condition_may_be_on_a_joined_table(ask, catalog):
    (catalog / "people.csv").write_text("id,city\n1,Oslo\n2,Rome\n3,Rome\n")
    (catalog / "specs.yaml").write_text(
        "table: {name: orders, source: orders.csv, joins: [{to: people, by: CustomerId}]}\n---\n"
        "table: {name: people, source: people.csv, key: id}"
    )
    assert shown(ask("total cost in Rome", metric(COST, "people.city = 'Rome'"))) == ["50"]
