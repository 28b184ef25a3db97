"""`compute --output` and `--layout`, and the writers behind them."""

import csv
import io
import json
import math
import os
import random
import re
import shutil
import threading
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet
from python_calamine import load_workbook

from greenbook.cli.root import run
from greenbook.core.errors import GreenbookError, InputError
from greenbook.core.files.writing import output_file
from greenbook.metrics import long_layout, readable, wide_layout, write_table
from greenbook.metrics.naming import COLUMNS

SALES = """\
day,customer,channel,country,amount
2024-01-10,007,Brand | Search,US,0.1
2024-01-11,007,Brand | Search,US,0.2
2024-01-31,c2,=1+1,DE,200
2024-02-15,c2,Video,US,30
,c3,Video,,4
"""
SPECS = """\
metric:
  name: revenue
  source: sales.csv
  numerator: SUM(amount)
  timestamp_col: day
  entities: [customer]
---
metric: {name: orders, source: sales.csv, numerator: COUNT(*), timestamp_col: day}
---
metric: {name: visits, source: "logs/**/*.csv", numerator: COUNT(*)}
---
metric: {name: stock, source: duckdb://store/stock, numerator: COUNT(*)}
---
slice: {name: channel, where: channel}
---
slice: {name: country, where: country}
---
segment: {name: tier, source: customers.csv, entity_id: customer, where: tier}
"""


@pytest.fixture
def catalog(tmp_path, monkeypatch):
    folder = tmp_path / "catalog"
    (folder / "logs/2024").mkdir(parents=True)
    for name, text in {
        "sales.csv": SALES,
        "customers.csv": "customer,tier\n007,gold\nc2,plain\n",
        "logs/2024/a.csv": "page\nhome\n",
        "specs.yaml": SPECS,
    }.items():
        (folder / name).write_text(text)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("GREENBOOK_HOME", str(tmp_path / "home"))
    return folder


@pytest.fixture
def compute(catalog, capsys):
    def compute(words):
        assert run(["metrics", "compute", *words.split()]) == 0
        return capsys.readouterr()

    return compute


def written(table, form, **options):
    stream = io.BytesIO()
    write_table(table, stream, form, **options)
    return stream.getvalue()


def result_table(*rows):
    """Each row gives only what differs from an all-time total."""
    total = dict.fromkeys(COLUMNS) | {"period_type": "all_time", "metric_name": "m"}
    total |= {"slice_type": "none", "slice_value": "all"}
    total |= {"segment_name": "none", "segment_value": "all"}
    names = dict.fromkeys(name for row in (total, *rows) for name in row)
    floats = ("metric_value", "previous_value", "change", "change_ratio")
    schema = pa.schema((name, pa.float64() if name in floats else pa.string()) for name in names)
    return pa.Table.from_pylist([total | row for row in rows], schema)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        ("sales.csv", "source of the metric 'revenue'"),
        ("logs/../customers.csv", "source of the segment 'tier'"),
        ("link.csv", "source of the metric"),
        ("hard.csv", "source of the metric"),
        ("logs/2024/a.csv", "source of the metric 'visits'"),
        ("logs/new.csv", "would be read as data"),
        ("shortcut/new.csv", "would be read as data"),
        ("dangling.csv", "would be read as data"),
        ("specs.yaml", "holds specs"),
        ("spec-link.csv", "holds specs"),
        ("connections.yaml", "YAML"),
        ("store", "is a database"),
    ],
)
def test_output_spares_the_catalog(compute, catalog, output, reason):
    Path("link.csv").symlink_to("sales.csv")
    Path("spec-link.csv").symlink_to("specs.yaml")
    Path("shortcut").symlink_to("logs/2024")
    Path("dangling.csv").symlink_to("logs/later.csv")
    Path("hard.csv").hardlink_to("sales.csv")
    Path("connections.yaml").write_text("duckdb: store\n")
    duckdb.connect("store").close()
    before = contents(catalog)
    with pytest.raises(InputError, match=reason):
        compute(f"orders --format csv --output {output}")
    assert contents(catalog) == before


@pytest.mark.parametrize(
    "words",
    ["out.xls", "out.tsv", "out.csv.gz", "out.xlsx --format csv", "out.csv --format xlsx"],
)
def test_a_name_must_fit_the_format(compute, words):
    with pytest.raises(InputError, match="does not write"):
        compute(f"orders --output {words}")
    assert not list(Path().glob("out*"))


def test_other_names_get_what_was_asked_for(compute):
    compute("orders --output out.txt")
    compute("orders --output logs/out.dat --format json")
    assert Path("out.txt").read_text().split() == ["orders", "5"]
    assert json.loads(Path("logs/out.dat").read_text())[0]["metric_value"] == 5


def test_a_failure_leaves_the_old_file_and_success_keeps_its_link_and_mode(tmp_path):
    old, link = tmp_path / "old.csv", tmp_path / "link.csv"
    old.write_text("old")
    old.chmod(0o600)
    link.symlink_to(old)
    with pytest.raises(GreenbookError, match="Cannot write"), output_file(link) as file:
        file.write(b"part")
        raise OSError(28, "No space left on device")
    assert contents(tmp_path) == {old: b"old", link: b"old"}
    with output_file(link) as file:
        file.write(b"new")
    assert (old.read_text(), link.is_symlink(), old.stat().st_mode & 0o777) == ("new", True, 0o600)


def test_a_named_pipe_and_an_open_descriptor_are_written_in_place(compute):
    os.mkfifo("pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append(Path("pipe").read_text()), daemon=True)
    reader.start()
    compute("orders --output pipe")
    reader.join()
    with Path("log").open("a") as log:
        print("first", file=log, flush=True)
        compute(f"orders --output /dev/fd/{log.fileno()}")
    assert Path("log").read_text().split() == ["first", *received[0].split()]
    assert received[0].split() == ["orders", "5"]


@pytest.mark.slow
def test_control_characters_are_kept_in_a_file_but_not_in_a_pipe(compute, greenbook, catalog):
    label = "a\x1b]0;title\x07\x9b\u202e"
    with Path("sales.csv").open("a") as file:
        file.write(f"2024-03-01,c4,{label},US,1\n")
    compute("revenue --by channel --output out.csv")
    assert label in Path("out.csv").read_text()
    words = ("revenue", "--by", "channel", "--format", "csv", "--output", "/dev/stdout")
    piped = greenbook.run("metrics", "compute", "-C", catalog, *words)
    assert "a␛]0;title␇\ufffd\ufffd" in piped.stdout
    assert "--output FILE keeps them" in piped.stderr
    assert "\x1b" not in compute("revenue --by channel --format csv").out


def test_csv_cells_are_those_of_the_first_release():
    def cell(value):
        text = "" if value is None else str(value)
        is_formula = re.match(r"[\t\r]|\s*[=+\-@＝＋－＠]", text)
        if isinstance(value, str) and is_formula and not re.fullmatch(r"-\d+(\.\d+)?", text):
            text = f"'{text}"
        return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text

    chance, count = random.Random(1), 5000
    letters = '=+-@＝－ \t\r\n\v\x1c\x85\xa0\u3000",;.1٣aé\x00'
    special = [None, 0.0, -0.0, math.nan, math.inf, -math.inf, 1e-4, 1e10, 1e15, 1e16, 5e-324]
    numbers = (chance.uniform(-1, 1) * 10 ** chance.randint(-9, 18) for _ in range(count))
    columns = {
        "=a,b": ["".join(chance.choices(letters, k=chance.randint(0, 4))) for _ in range(count)],
        "float": [*special, *(chance.choice([x, x // 1]) for x in numbers)][:count],
        "int": chance.choices([None, -3, 2**62], k=count),
        "flag": chance.choices([None, True], k=count),
        "day": chance.choices([None, date(987, 1, 2)], k=count),
        "time": chance.choices([None, datetime(2024, 1, 2, 3)], k=count),
        "list": chance.choices([None, [1, 2]], k=count),
    }
    rows = [columns, *zip(*columns.values(), strict=True)]
    table = pa.Table.from_batches(pa.table(columns).to_batches(999))
    expected = "".join(",".join(map(cell, row)) + "\n" for row in rows)
    assert written(table, "csv").decode().split("\n") == expected.split("\n")


@pytest.mark.parametrize("count", [0, 1, 10_001])
def test_json_is_one_indented_array(count):
    rows = [{"n": n} for n in range(count)]
    assert written(pa.Table.from_pylist(rows), "json").decode() == json.dumps(rows, indent=2) + "\n"


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (493.63999999999993, 493.64),
        (1000.10 - 1000.05, 0.05),
        (1 / 3, 0.3333333333333),
        (12345678901234.56, 12345678901234.56),
        (math.nextafter(987654321098.76, 0), 987654321098.76),
        (9007199254740991.0, 9007199254740991.0),
        (1e300, 1e300),
        (3.0000000000000003e-12, 3e-12),
        (5e-324, 5e-324),
        (-0.0, 0.0),
        (math.inf, math.inf),
        (math.nan, math.nan),
        (None, None),
    ],
)
def test_rounding_removes_noise_and_no_more(value, expected):
    (found,) = long_layout(result_table({"metric_value": value}))["metric_value"].to_pylist()
    assert repr(found) == repr(expected)


def test_a_difference_is_rounded_like_its_terms():
    now, before = 50_000_000.13, 50_000_000.01
    table = result_table(
        {"metric_value": now, "previous_value": before, "change": now - before},
        {"metric_value": 0.1 + 0.2 - 0.3, "metric_format": "currency:USD"},
    )
    first, second = long_layout(table).to_pylist()
    assert (first["change"], second["metric_value"]) == (0.12, 0)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["csv", "json", "parquet", "xlsx"])
def test_the_order_of_the_rows_changes_no_byte(compute, form):
    chance = random.Random(2)
    lines = [f"2024-01-01,c,k{n % 9},US,{chance.randint(1, 99999) / 100}" for n in range(3000)]
    files = []
    for name in ("one", "two"):
        chance.shuffle(lines)
        Path("sales.csv").write_text("\n".join([SALES.split("\n")[0], *lines]))
        compute(f"revenue --by channel --share --output {name}.{form}")
        files.append(Path(f"{name}.{form}").read_bytes())
    assert files[0] == files[1]


def test_xlsx_cells_have_their_own_types(compute):
    compute("revenue --by channel --by customer --period monthly --layout wide --output out.xlsx")
    book = openpyxl.load_workbook("out.xlsx")
    assert list(book.active.values) == [
        ("period", "customer", "channel", "revenue"),
        (datetime(2024, 1, 1), "007", "Brand | Search", 0.3),
        (datetime(2024, 1, 1), "c2", "=1+1", 200),
        (datetime(2024, 2, 1), "c2", "Video", 30),
        (None, "c3", "Video", 4),
    ]
    assert (book.active["C3"].data_type, book.properties.created.year) == ("s", 2000)
    compute("revenue --period monthly --output long.xlsx")
    assert openpyxl.load_workbook("long.xlsx").active["C2"].value == datetime(2024, 2, 1)


def test_xlsx_changes_no_value():
    texts = ["<r><t>x</t></r>", "<r>&</r>", "a\x1bb", "_x0041_", " a\n", "http://a.example", "{=1}"]
    book = load_workbook(io.BytesIO(written(pa.table({"text": texts}), "xlsx")))
    assert [text for (text,) in book.get_sheet_by_index(0).to_python()[1:]] == texts
    values = [2**62 + 1, Decimal("1.50"), date(1850, 1, 2), math.inf, True]
    data = written(pa.table({str(n): [value] for n, value in enumerate(values)}), "xlsx")
    _, row = openpyxl.load_workbook(io.BytesIO(data)).active.values
    assert row == ("4611686018427387905", 1.5, "1850-01-02", "inf", True)


@pytest.mark.parametrize("column", [pa.nulls(1_048_576), ["x" * 32_768]])
def test_xlsx_refuses_what_excel_cannot_hold(column):
    with pytest.raises(InputError, match=r"Write \.csv or \.parquet"):
        written(pa.table({"a": column}), "xlsx")


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    ["", "--by country", "--by country --by channel", "--by country --by tier --period yearly"],
)
def test_a_wide_column_sums_to_the_total(compute, words):
    out = compute(f"revenue orders {words} --layout wide --format csv").out
    rows = list(csv.DictReader(io.StringIO(out)))
    assert list(rows[0])[-2:] == ["revenue", "orders"]
    assert sum(Decimal(row["revenue"]) for row in rows) == Decimal("234.3")
    assert sum(Decimal(row["orders"]) for row in rows) == 5


def test_wide_gives_each_metric_its_options_and_follows_the_rank(compute):
    compute("orders revenue --by country --top 2 --share --layout wide --output out.parquet")
    table = parquet.read_table("out.parquet")
    assert table.column_names == [
        *("country", "orders", "orders_share", "revenue", "revenue_share", "rank")
    ]
    assert table.select(["country", "orders_share", "rank"]).to_pydict() == {
        "country": ["US", "DE"],
        "orders_share": [0.6, 0.2],
        "rank": [1, 2],
    }


def test_groups_that_share_a_label_stay_apart():
    table = result_table(
        {"metric_value": 6},
        *(
            {"slice_type": "m", "slice_value": name, "metric_value": n, "by:m": name, "key:m": key}
            for n, (name, key) in enumerate([("Hit", "1"), ("Hit", "2"), ("Miss", "3")], 1)
        ),
    )
    assert [row[0] for row in readable(table)[1]] == ["(all)", "Hit (1)", "Hit (2)", "Miss"]
    assert wide_layout(table).to_pydict() == {
        "m": ["Hit", "Hit", "Miss"],
        "m_key": ["1", "2", "3"],
        "m_2": [1, 2, 3],
    }
    assert tuple(long_layout(table).column_names) == COLUMNS


def test_a_table_of_the_first_release_is_made_wide_or_refused():
    crossed = {"slice_type": "a|b", "slice_value": "x|y", "metric_value": 1}
    with_segment = crossed | {"segment_name": "s", "segment_value": "p|q"}
    assert wide_layout(result_table({}, crossed, with_segment)).to_pylist() == [
        {"a": "x", "b": "y", "s": "p|q", "m": 1}
    ]
    with pytest.raises(InputError, match="Ask the question again"):
        wide_layout(result_table(crossed | {"slice_value": "x | z|y"}))
    assert readable(result_table(crossed)) == (["a", "b", "m"], [["x", "y", "1"]])
    joined = result_table(crossed | {"slice_value": "x | z|y"})
    assert readable(joined) == (["a|b", "m"], [["x | z|y", "1"]])
    with pytest.raises(InputError, match="separate breakdowns"):
        wide_layout(result_table({"slice_type": "a"}, {"slice_type": "b"}))
    with pytest.raises(InputError, match="Leave out 'wide'"):
        wide_layout(pa.table({"a": [1]}))


@pytest.mark.slow
def test_save_writes_either_layout_and_spares_the_source(greenbook, catalog):
    shutil.copy(catalog / "sales.csv", greenbook.cwd / "sales.csv")
    terminal = greenbook.terminal("metrics", "ask", "--data", "sales.csv", "-m", "mock")
    terminal.say("amount by country")
    for words in ("sales.csv", "'my file.xlsx' wide", "long.csv"):
        terminal.say(f"/save {words}")
    assert "isasource" in "".join(terminal.text.split())  # the line may wrap anywhere
    assert (greenbook.cwd / "sales.csv").read_text() == SALES
    assert list(openpyxl.load_workbook(greenbook.cwd / "my file.xlsx").active.values) == [
        *(("country", "amount"), ("(other)", 4), ("DE", 200), ("US", 30.3))
    ]
    assert (greenbook.cwd / "long.csv").read_text().startswith(",".join(COLUMNS) + "\n")
