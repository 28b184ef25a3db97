import csv
import io
import json
import shutil
import subprocess
import sys

import duckdb
import pytest
from pyarrow import parquet

from greenbook.cli.metrics.compute import PERIODS
from greenbook.cli.root import run
from greenbook.core.errors import InputError
from greenbook.metrics import ConnectionManager, SpecCache
from greenbook.metrics.calendar import PERIOD_UNITS
from greenbook.metrics.check import check_spec
from greenbook.metrics.draft import draft_catalog
from greenbook.metrics.naming import COLUMNS
from greenbook.metrics.specs.files import parse_specs
from greenbook.metrics.writing.display import format_value

SALES = """\
day,user_id,shop,kind,amount,cost
2024-01-10,u1,Côte d'Ivoire,Food and Drink,1000.5,10
2024-01-31,u1,Oslo,Food and Drink,200,20
2024-02-15,u2,Oslo,=1+1,30,30
2024-02-16,u2,Rome,Toys,4,40
"""
SPECS = """\
metric:
  name: revenue
  description: Money earned
  aliases: [sales]
  source: sales.csv
  numerator: SUM(amount)
  timestamp_col: day
  entities: [user_id]
  format: currency:USD
---
metric: {name: orders, source: sales.csv, numerator: COUNT(*), timestamp_col: day}
---
slice: {name: kind, where: kind}
---
slice:
  name: size
  values:
    - {name: big, where: amount >= 200}
    - {name: small, where: amount <= 200}
---
segment: {name: zone, source: shops.csv, entity_id: city, join_keys: [shop], where: zone}
"""


@pytest.fixture
def catalog(tmp_path, monkeypatch):
    for name, text in {
        "sales.csv": SALES,
        "shops.csv": "city,zone\nOslo,north\nRome,south\n",
        "specs.yaml": SPECS,
    }.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GREENBOOK_HOME", str(tmp_path / ".home"))
    return tmp_path


@pytest.fixture
def command(catalog, capsys):
    """Run the command in this process, which saves importing the engine for each case."""

    def command(*words, status=0):
        assert run(["metrics", *map(str, words)]) == status
        return capsys.readouterr()

    return command


@pytest.fixture
def rows(command):
    return lambda *words: json.loads(command("compute", *words, "--format", "json").out)


def test_the_table_is_aligned_and_uses_each_format(command):
    assert command("compute", "sales", "orders", "--by", "size").out.splitlines() == [
        "size   orders    revenue",
        "(all)       4  $1,234.50",
        "big         2  $1,200.50",
        "small       2     $34.00",
    ]


def test_both_days_count_and_partial_periods_go_to_stderr(command):
    days = ("--from", "2024-01-31", "--to", "2024-02-15")
    out, err = command("compute", "revenue", "--period", "monthly", *days)
    assert out.split()[2:] == ["2024-01-01", "$200.00", "2024-02-01", "$30.00"]
    assert "2024-02-01 to 2024-02-15" in err
    assert "$30.00" in command("compute", "revenue", "--from", days[3], "--to", days[3]).out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        (["shop=Oslo"], 230),
        (["shop!=Oslo"], 1004.5),
        (["shop=Oslo", "shop=Rome"], 234),
        (["shop=Côte d'Ivoire"], 1000.5),
        (["kind=Food and Drink", "cost > 10"], 200),
        (["day=2024-02-15"], 30),
        (["cost=40"], 4),
        (["size=small"], 34),
        (["zone=(other)"], 1000.5),
        (["zone(shop)=south"], 4),
        (["shop='Oslo'"], 230),
        (["amount = cost"], 30),
        (["cost=10 or cost=40 -- ends", "month(day)=2"], 4),
        (["not cost=10"], 234),
    ],
)
def test_filters_are_bare_values_or_expressions(rows, filters, expected):
    (row,) = rows("revenue", *(f"--where={each}" for each in filters))
    assert row["metric_value"] == expected


@pytest.mark.slow
def test_breakdowns_and_options(rows, command):
    crossed = rows("revenue", "--by", "size|kind", "--segment", "zone=shop", "--by", "user_id")
    labels = [(r["entity_id"], r["slice_value"], r["segment_value"]) for r in crossed]
    assert crossed[labels.index(("u2", "small|Toys", "south"))]["metric_value"] == 4
    top = command("compute", "orders", "--by", "kind", "--top", "1", "--share").out
    assert top.splitlines()[2].split() == ["Food", "and", "Drink", "2", "50.00%", "1"]
    february = ("--from", "2024-02-01", "--to", "2024-02-29")
    (row,) = rows("revenue", *february, "--compare", "2024-01-31..2024-01-31")
    assert (row["previous_value"], row["change"]) == (200, -166)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["revenu"], "Did you mean 'revenue'"),
        (["revenue", "--by", "knd"], "Did you mean 'kind'"),
        (["revenue", "--where", "size=Big"], "Did you mean 'big'"),
        (["revenue", "--where", "shop=(select 'Oslo')"], "subquery"),
        (["revenue", "--where", "cost=1; DROP TABLE t"], "second statement"),
        (["revenue", "--from", "2024-02-02", "--to", "2024-02-01"], "reversed"),
        (["revenue", "--to", "1/2/2024"], "not a day"),
        (["revenue", "-C", "nowhere"], "no folder"),
    ],
)
def test_bad_input_is_explained(command, words, message):
    with pytest.raises(InputError, match=message):
        command("compute", *words)


def test_every_format_carries_the_same_rows(command, rows, catalog):
    query = ("revenue", "--by", "kind")
    objects = rows(*query)
    command("compute", *query, "--output", "out.parquet")
    assert parquet.read_table(catalog / "out.parquet").to_pylist() == objects
    header, *cells = csv.reader(io.StringIO(command("compute", *query, "--format", "csv").out))
    assert header == list(objects[0]) == list(COLUMNS)
    assert [row[7] for row in cells] == ["'=1+1", "Food and Drink", "Toys", "all"]
    assert [float(row[-1]) for row in cells] == [row["metric_value"] for row in objects]
    assert 'SUM("amount")' in command("compute", "revenue", "--sql").out


@pytest.mark.parametrize(
    ("value", "form", "text"),
    [
        (0.03856, "percentage", "3.86%"),
        (0.0000012, "percentage", "0.00012%"),
        (-1234.5, "currency:USD", "-$1,234.50"),
        (1234.5, "currency:CHF", "1,234.50 CHF"),
        (0.05, "currency", "0.05"),
        (5.0, "ratio", "5.00"),
        (1200000.0, None, "1,200,000"),
        (0.0, "absolute", "0"),
        (None, "ratio", ""),
    ],
)
def test_formats(value, form, text):
    assert format_value(value, form) == text


def test_list_shows_descriptions_and_aliases(command):
    assert "metric   revenue  Money earned (also sales)\n" in command("list").out


@pytest.mark.slow
def test_check_warns_of_overlaps_and_fails_on_faults(command, catalog):
    out = command("check").out
    assert "specs.yaml:19: warning: The values 'big' and 'small' of 'size' overlap on 1 row" in out
    faulty = SPECS.replace("SUM(amount)", "SUM(amont)").replace("where: kind", "where: knd")
    (catalog / "specs.yaml").write_text(faulty)
    (catalog / "shops.csv").write_text("city,zone\nOslo,north\nOslo,south\n")
    metric, column, _, key, summary = command("check", status=2).out.splitlines()
    assert "specs.yaml:6: " in metric
    assert metric.endswith("no column 'amont'. Did you mean 'amount'?")
    assert column.endswith("no column 'knd'. Did you mean 'kind'?")
    assert "conflicting rows for city 'Oslo'" in key
    assert summary == "Checked 5 specs: 3 problems, 1 warning."


def test_a_draft_is_checked_without_joining_the_catalog(catalog):
    cache, connections = SpecCache.from_folder(catalog), ConnectionManager()
    good, bad = parse_specs(
        "metric: {name: a, expression: revenue / orders}\n---\n"
        "metric: {name: b, source: sales.csv, numerator: SUM(shop)}"
    )
    assert check_spec(good, cache, connections) == []
    assert [each.is_warning for each in check_spec(bad, cache, connections)] == [False]
    assert list(cache.metrics) == ["revenue", "orders"]
    connections.close()


@pytest.mark.slow
def test_init_drafts_a_catalog_that_works(command, rows, catalog):
    header = 'Order ID,customerId,Birth Date,Order Date,Year,"Net ""Sales"" (€)",Unit Price,group'
    groups = ["SE", "NO"] * 10
    lines = [
        f"{500 + n},{n % 7},1980-01-{n + 1:02},2024-03-{n + 1:02},2024,{n}.5,3,{groups[n]}"
        for n in range(20)
    ]
    (catalog / "My Orders.csv").write_text("\n".join([header, *lines]), encoding="utf-8")
    command("init", "My Orders.csv", "-C", "new")
    cache = SpecCache.from_folder(catalog / "new")
    assert set(cache.metrics) == {
        *("my_orders", "customers", "net_sales", "avg_net_sales", "avg_unit_price")
    }
    spec = cache.get_metric("net_sales")
    assert (spec.timestamp_col, spec.entities) == ("Order Date", ("customerId",))
    found = rows("net_sales", "--by", "group", "-C", "new")
    assert {r["slice_value"]: r["metric_value"] for r in found} == {"NO": 105, "SE": 95, "all": 200}
    assert "0 problems, 0 warnings" in command("check", "-C", "new").out
    with pytest.raises(InputError, match="exists already"):
        command("init", "My Orders.csv", "-C", "new")


@pytest.mark.parametrize("folder", [".", "elsewhere"])
def test_init_drafts_every_table_of_a_database(command, rows, folder):
    with duckdb.connect("shop.duckdb") as database:
        database.sql("CREATE TABLE a AS SELECT 2.5 AS weight, true AS paid")
        database.sql("CREATE TABLE b AS SELECT 7.5 AS weight")
    command("init", "shop.duckdb", "-C", folder)
    found = rows("paid_rate", "a_weight", "b_weight", "-C", folder)
    values = {row["metric_name"]: row["metric_value"] for row in found}
    assert values == {"paid_rate": 1, "a_weight": 2.5, "b_weight": 7.5}


@pytest.mark.slow
def test_a_second_draft_avoids_the_names_in_use(command, catalog):
    command("init", "sales.csv")
    (catalog / "more.yaml").write_text(draft_catalog("sales.csv", catalog))
    assert {"amount", "sales_amount"} < set(SpecCache.from_folder(catalog).metrics)


@pytest.mark.slow
def test_the_example_catalog_gives_the_expected_file(greenbook, shared_data):
    ads = shared_data / "ads"
    shutil.copytree(ads / "specs", greenbook.cwd / "specs")
    with duckdb.connect(greenbook.cwd / "ads.duckdb") as database:
        for name in ("ad_campaigns", "platforms"):
            database.read_csv(str(ads / f"{name}.csv")).create(name)
    words = "revenue active_days --segment network --period monthly --format csv"
    result = greenbook.run(
        "metrics", "compute", *words.split(), "--from=2024-01-01", "--to=2024-06-30"
    )
    assert result.status == 0, result.stderr
    ours, theirs = (
        {tuple(row[:-1]): float(row[-1]) for row in list(csv.reader(text.splitlines()))[1:]}
        for text in (result.stdout, (ads / "expected" / "monthly_segment.csv").read_text())
    )
    assert ours == pytest.approx(theirs)


@pytest.mark.slow
def test_parquet_goes_down_a_pipe_but_not_to_a_terminal(greenbook, catalog):
    words = ("metrics", "compute", "orders", "-C", catalog, "--format", "parquet")
    data, _ = greenbook.start(*words).communicate()
    assert parquet.read_table(io.BytesIO(data))["metric_value"].to_pylist() == [4]
    terminal = greenbook.terminal(*words)
    terminal.wait_for("Parquet is binary")
    assert terminal.exit_status() == 2


@pytest.mark.slow
def test_long_work_shows_progress_and_ctrl_c_cancels_it(greenbook):
    with duckdb.connect(greenbook.cwd / "big.duckdb") as database:
        database.sql("CREATE VIEW endless AS FROM range(1000000000000) t(n)")
    (greenbook.cwd / "a.yaml").write_text(
        "metric: {name: total, source: duckdb://big.duckdb/endless, numerator: SUM(n % 7)}"
    )
    terminal = greenbook.terminal("metrics", "compute", "total")
    terminal.wait_for("Ctrl-C cancels")
    terminal.send("\x03")
    assert terminal.exit_status() == 130


def test_help_needs_no_engine():
    code = "import sys, greenbook.cli.metrics; print('greenbook.metrics' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
    assert tuple(PERIOD_UNITS) == PERIODS


def test_a_column_that_cannot_be_read_is_left_out_of_a_draft(command, rows, catalog):
    lines = [f"2024-01-{n + 10},{n * 7 % 15},{'two' if n == 7 else n % 3}" for n in range(15)]
    (catalog / "messy.csv").write_text("\n".join(["day,weight,units", *lines]))
    assert "leaves out the column 'units'" in command("init", "messy.csv", "-C", "new").err
    assert rows("weight", "-C", "new")[0]["metric_value"] == sum(range(15))
    report = command("check", "-C", "new").out
    assert "line 9: 'two'" in report
    assert "0 problems, 1 warning" in report


@pytest.mark.parametrize(
    "spec",
    [
        "slice: {name: units, where: units}",
        "metric: {name: n, source: ../messy.csv, numerator: COUNT(*), entities: [units]}",
        "segment: {name: s, source: ../messy.csv, entity_id: day, where: units}",
    ],
)
@pytest.mark.slow
def test_check_fails_a_spec_on_a_column_that_cannot_be_read(command, catalog, spec):
    lines = [f"2024-01-{n + 10},{'two' if n == 7 else n % 3}" for n in range(15)]
    (catalog / "messy.csv").write_text("\n".join(["day,units", *lines]))
    command("init", "messy.csv", "-C", "new")
    (catalog / "new/own.yaml").write_text(spec)
    report = command("check", "-C", "new", status=2).out
    assert any("own.yaml" in line and "'two'" in line for line in report.splitlines())
