"""Groups and periods with no rows, and metrics that are asked for together."""

# Each spec stands on one line.
# ruff: noqa: E501

import itertools
import random
from datetime import date, timedelta

import pyarrow as pa
import pytest
from pytest import approx

from greenbook import MetricCompute, QueryBot, SpecCache
from greenbook.metrics import DataError, QueryError

JANUARY, FEBRUARY = (date(2024, 1, 1), date(2024, 2, 1)), (date(2024, 2, 1), date(2024, 3, 1))
COUNTRIES = {1: "France", 2: "Japan", 3: "Peru"}
SHOPS = {1: ("Paris", 1), 2: ("Lyon", 1), 3: ("Tokyo", 2), 4: ("Nice", 1), 5: ("Osaka", 2)}
TIERS = {1: "gold", 2: "silver", 3: "gold", 4: "bronze", 5: "silver"}
METRICS = {
    "total": ("SUM(x)", lambda rows: sum(row["x"] for row in rows)),
    "sales": ("COUNT(*)", len),
    "sellers": ("COUNT(DISTINCT who)", lambda rows: len({row["who"] for row in rows})),
    "mean": ("AVG(x)", lambda rows: sum(row["x"] for row in rows) / len(rows) if rows else None),
    "large": ("SUM(x), where: x > 7", lambda rows: sum(row["x"] for row in rows if row["x"] > 7)),
}
MORE = [
    "running_sellers, expression: sellers, running: true",
    "sellers_this_month, expression: sellers, running: month",
    "running_total, expression: total, running: true",
    "recent, expression: total, rolling: 2 weeks",
    "lately, expression: total, rolling: 1 month",
    "before, expression: total, shift: 1 month",
    "net, expression: total - fees",
    "running_fees, expression: fees, running: true",
]
NAMES = (f"empty{number}" for number in itertools.count())


def sale(day, shop, who, x):
    return {"day": day and date.fromisoformat(str(day)), "shop": shop, "who": who, "x": x}


SALES = [
    sale("2024-01-05", 1, "Ann", 10),
    sale("2024-01-09", 2, "Bob", 7),
    sale("2024-02-03", 1, "Ann", 12),
    sale("2024-04-20", 3, "Cy", 1),
]


def engine_of(warehouse, sales, today=None):
    def table(rows):
        return warehouse.table(next(NAMES), pa.Table.from_pylist(rows))

    shops = table(
        [{"id": n, "city": c, "land": k, "tier": TIERS[n]} for n, (c, k) in SHOPS.items()]
    )
    countries = table([{"id": n, "name": name} for n, name in COUNTRIES.items()])
    fees = table([{"day": None, "fee": 2}, {"day": date(2024, 9, 9), "fee": 3}])
    specs = [
        f"table: {{name: facts, source: '{table(sales)}', joins: [{{to: shops, by: shop}}]}}",
        f"table: {{name: shops, source: '{shops}', key: id, joins: [{{to: countries, by: land}}]}}",
        f"table: {{name: countries, source: '{countries}', key: id}}",
        f"segment: {{name: tier, source: '{shops}', entity_id: id, join_keys: [shop], where: tier}}",
        f"metric: {{name: fees, source: '{fees}', numerator: SUM(fee), timestamp_col: day}}",
        "metric: {name: balance, table: facts, numerator: SUM(x), timestamp_col: day, closing: who}",
        "slice: {name: city, table: shops, label: city}",
        "slice: {name: country, table: countries, where: name}",
        "slice: {name: who, where: who}",
        "slice: {name: size, values: [{name: huge, where: x > 99}, {name: small, where: x <= 99}]}",
        *(
            f"metric: {{name: {name}, table: facts, numerator: {text}, timestamp_col: day, entities: [shop]}}"
            for name, (text, _) in METRICS.items()
        ),
        *(f"metric: {{name: {text}}}" for text in MORE),
    ]
    return MetricCompute(SpecCache.from_string(specs), warehouse.connections, today=today)


def groups(result, column="metric_value", label="slice_value"):
    return {r[label]: r[column] for r in result.to_pyarrow().to_pylist() if r[label] != "all"}


def test_a_comparison_has_whoever_fell_to_zero(warehouse):
    compute = engine_of(warehouse, SALES).compute
    result = compute("total", "who", time_window=FEBRUARY, compare="previous")
    assert groups(result) == {"Ann": 12, "Bob": 0, "Cy": 0}
    assert groups(result, "change") == {"Ann": 2, "Bob": -7, "Cy": 0}
    means = compute("mean", "who", time_window=FEBRUARY, compare="previous")
    assert groups(means) == {"Ann": 12, "Bob": None}
    after_the_data = compute("total", "who", None, ("2024-05-01", "2024-06-01"), compare="previous")
    assert not after_the_data.to_pyarrow().num_rows


def test_only_a_filter_that_its_table_leads_to_limits_the_members(warehouse):
    def lowest(by, metric="total", **options):
        return groups(compute(metric, by, time_window=FEBRUARY, bottom=9, **options))

    compute, french = engine_of(warehouse, SALES).compute, {"Paris": 12, "Lyon": 0, "Nice": 0}
    assert lowest("city", filters={"country": "France"}) == french
    assert lowest("city", where="country = 'France' AND x > 1") == french
    assert lowest("city", where="(country = 'France' AND x > 1) OR city = 'Nice'") == french
    assert lowest("city", filters={"who": "Ann"}) == french | {"Tokyo": 0, "Osaka": 0}
    assert lowest("city", filters={"tier": "gold"}) == {"Paris": 12, "Tokyo": 0}
    assert lowest("who", filters={"country": "France"}) == {"Ann": 12, "Bob": 0}
    assert lowest("size") == {"huge": 0, "small": 12}
    assert lowest("size", filters={"size": "small"}) == {"small": 12}
    assert lowest("city", "mean") == {"Paris": 12}
    assert lowest("month_of_year") == {"February": 12}
    assert sorted(lowest("day_of_week").values()) == [0, 0, 0, 0, 0, 0, 12]


def test_entities_counts_and_periods_with_no_rows(warehouse):
    compute = engine_of(warehouse, SALES).compute
    idle = compute("sales", by_entity="shop", having="sales < 1", count=True)
    assert groups(idle, "group_count", "entity_id") == {"4": 2, "5": 2}
    last = compute("total", "country|city", bottom=1, within="country")
    assert groups(last) == {"France|Nice": 0, "Japan|Osaka": 0}
    month = compute("total", None, None, ("2023-01-01", "2025-01-01"), "monthly", bottom=1)
    assert groups(month, label="period_start_date") == {"2024-03-01 00:00:00": 0}


def test_tied_last_rows_are_refused(warehouse):
    tie = [sale("2024-01-09", 1, "Ann", 100), sale("2024-01-09", 1, "Ann", 90)]
    compute = engine_of(warehouse, [*tie, *SALES]).compute
    assert compute("balance").to_pyarrow()["metric_value"].to_pylist() == [20]
    with pytest.raises(DataError, match=r"each who, but one has several rows at 2024-01-09\. Give"):
        compute("balance", time_window=JANUARY).to_pyarrow()


def random_sales(chance, count):
    days = [JANUARY[0] + timedelta(chance.randrange(91)) for _ in range(count)]
    return [
        sale(day, chance.randint(1, 3), chance.choice("abcd"), chance.randint(1, 9)) for day in days
    ]


def described(shop):
    city, land = SHOPS[shop]
    return {"city": city, "country": COUNTRIES[land], "tier": TIERS[shop]}


def members(rows, by, filters):
    """`rows` are all the facts. A filter counts where the member's table leads to its field."""

    def allowed(candidates, names):
        kept = [c for c in candidates if all(c.get(k, v) == v for k, v in filters.items())]
        return [{name: each[name] for name in names} for each in kept] if names else [{}]

    of_shops = [name for name in by if name != "who"]
    places = {
        ("country",): [{"country": name} for name in COUNTRIES.values()],
        ("tier",): [{"tier": name} for name in TIERS.values()],
    }.get(tuple(of_shops), list(map(described, SHOPS)))
    pairs = itertools.product(allowed(places, of_shops), allowed(rows, set(by) & {"who"}))
    return {tuple((place | person)[name] for name in by) for place, person in pairs}


@pytest.mark.slow
def test_random_queries_list_every_member(warehouse):
    chance = random.Random(11)
    sales = random_sales(chance, 14)
    compute = engine_of(warehouse, sales).compute
    rows = [each | described(each["shop"]) for each in sales]

    def value(metric, window, wanted):
        inside = (row for row in rows if window[0] <= row["day"] < window[1])
        return METRICS[metric][1]([r for r in inside if all(r[k] == v for k, v in wanted)])

    for _ in range(10 if warehouse.engine == "spark" else 60):
        metrics = chance.sample(sorted(METRICS), chance.randint(1, 3))
        by = chance.choice(
            ["city", "country", "who", "tier", "country|city", "who|city", "city|tier"]
        )
        filters = dict(
            chance.sample(
                [("country", "France"), ("who", "a"), ("city", "Lyon")], chance.randint(0, 2)
            )
        )
        option = chance.choice([{"compare": "previous"}, {"bottom": 99}, {"having": "sales < 2"}])
        result = compute(metrics, by, None, FEBRUARY, filters=filters, **option)
        names, expected = by.split("|"), {}
        for member in members(rows, names, filters):
            wanted = [*filters.items(), *zip(names, member, strict=True)]
            if "bottom" in option and value(metrics[0], FEBRUARY, wanted) is None:
                continue
            if "having" in option and value("sales", FEBRUARY, wanted) >= 2:
                continue
            for metric in metrics:
                expected[metric, *member, "metric_value"] = value(metric, FEBRUARY, wanted)
                if "compare" in option:
                    expected[metric, *member, "previous_value"] = value(metric, JANUARY, wanted)
        found = {
            (row["metric_name"], *(row[f"by:{name}"] for name in names), column): row[column]
            for row in result.to_table().to_pylist()
            for column in ("metric_value", "previous_value")
            if row[f"by:{names[0]}"] and row.get(column) is not None
        }
        assert found == approx({k: v for k, v in expected.items() if v is not None}), result.query


@pytest.mark.slow
def test_a_value_is_the_same_whatever_is_asked_with_it(warehouse):
    chance = random.Random(5)
    sales = [*random_sales(chance, 30), sale(None, 1, "a", 50)]
    compute = engine_of(warehouse, sales, today=date(2024, 3, 10)).compute
    names = [*METRICS, *(text.partition(",")[0] for text in MORE)]

    def values(metrics, **options):
        rows = compute(metrics, **options).to_pyarrow().to_pylist()
        return {
            row["period_start_date"]: (row["metric_value"], row.get("previous_value"))
            for row in rows
            if row["metric_name"] == metrics[0]
        }

    assert values(["net", "running_total"], period_type="monthly")[None] == (48, None)
    for _ in range(6 if warehouse.engine == "spark" else 40):
        metrics = chance.sample(names, 3)
        options = chance.choice(
            [
                {"period_type": "monthly"},
                {"period_type": "weekly", "compare": "previous"},
                {"time_window": (FEBRUARY[0], None)},
            ]
        )
        alone, together = values(metrics[:1], **options), values(metrics, **options)
        assert alone
        assert {period: together.get(period) for period in alone} == alone, (metrics, options)


def test_a_running_distinct_count_starts_again_with_each_run(warehouse):
    sales = random_sales(random.Random(3), 12)
    result = engine_of(warehouse, sales).compute(
        ["running_sellers", "sellers_this_month"], "country", None, FEBRUARY, "daily"
    )
    expected = {}
    for day in (FEBRUARY[0] + timedelta(n) for n in range(29)):
        for name, start in (("running_sellers", date.min), ("sellers_this_month", FEBRUARY[0])):
            for row in (each for each in sales if start <= each["day"] <= day):
                for label in ("all", described(row["shop"])["country"]):
                    expected.setdefault((str(day), name, label), set()).add(row["who"])
    assert {
        (row["period_start_date"][:10], row["metric_name"], row["slice_value"]): row["metric_value"]
        for row in result.to_pyarrow().to_pylist()
    } == {key: len(people) for key, people in expected.items()}


@pytest.mark.slow
@pytest.mark.parametrize("day", ["0001-01-01", "9999-12-31"])
def test_the_ends_of_the_calendar_give_an_answer_or_a_refusal(warehouse_on, day):
    compute = engine_of(warehouse_on("duckdb"), [*SALES, sale(day, 1, "Di", 5)]).compute
    options = [
        {},
        {"compare": "year"},
        {"fill": True},
        {"running": True},
        {"bottom": 1},
        {"average": True},
    ]
    asked = [("total", each) for each in options] + [("before", {}), ("lately", {})]
    near = ("0001-01-01", "0001-02-01") if day < "1" else ("9999-12-01", "9999-12-31")
    for (metric, option), period in itertools.product(asked, ["daily", "weekly"]):
        try:
            result = compute(metric, "who", period_type=period, **option)
            assert result.to_pyarrow().num_rows and result.days and result.notes is not None
        except QueryError as error:
            assert "window" in str(error)
    with pytest.raises(QueryError):
        compute("total", time_window=near, compare="previous")
    assert groups(compute("total", "who", None, FEBRUARY, compare="previous"))["Ann"] == 12


@pytest.mark.parametrize(
    ("question", "said"),
    [
        ("sales by city in February 2024 vs January 2024", "Lyon 0 (down 100.00% from 1)"),
        ("lowest city by sales in France in February 2024", "Lyon and 1 other each had the lowest"),
        ("cities with sales under 1 in February 2024", "4 cities had sales under 1 in February"),
        ("cities with sales under 1 in 2030", "The data runs from 2024-01-05 to 2024-04-20."),
    ],
)
def test_the_sentences_about_empty_groups(warehouse_on, question, said):
    engine = engine_of(warehouse_on("duckdb"), SALES)
    bot = QueryBot(model="mock", spec_cache=engine.specs, connection_manager=engine.connections)
    assert said in bot.chat_sync(question).narrative
