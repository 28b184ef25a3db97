"""Charts, tables and files of results, outside the terminal."""

import io
from xml.etree import ElementTree

import openpyxl
import pyarrow as pa
import pytest

from greenbook.cli.root import run
from greenbook.data.display.drawing import chart_svg
from greenbook.data.display.form import charts_of
from greenbook.data.display.table import table_of
from greenbook.data.execute import computed_result
from greenbook.data.select import ad_hoc_result
from greenbook.metrics import MetricCompute, Sheet, SpecCache, write_workbook

HOSTILE = "</text><script>'\"]+datum.x&"
SALES = f"""\
id,day,shop,stars,amount,cost
1,2024-01-05,North,5,1000,800
2,2024-02-05,North,4,1100,800
3,2024-02-06,South,4,90,80
4,2024-04-01,"{HOSTILE.replace('"', '""')}",5,30000,21509
"""
SPECS = """
table: {name: sales, source: sales.csv, columns: [id, day, shop, stars, amount, cost]}
---
metric: {name: revenue, table: sales, numerator: SUM(amount), timestamp_col: day,
  format: "currency:EUR"}
---
metric: {name: markup, table: sales, numerator: SUM(amount), denominator: SUM(cost),
  timestamp_col: day, format: percentage}
---
slice: {name: shop, where: shop}
---
slice: {name: stars, where: stars}
"""


@pytest.fixture
def engine(tmp_path, monkeypatch):
    folder = tmp_path / "shops"
    folder.mkdir()
    (folder / "sales.csv").write_text(SALES)
    (folder / "specs.yaml").write_text(SPECS)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("GREENBOOK_HOME", str(tmp_path / "home"))
    return MetricCompute(SpecCache.from_folder(folder))


def texts(svg):
    return [each.text for each in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def test_a_period_without_rows_is_a_gap_and_not_a_zero(engine):
    sql = "SELECT strftime(day, '%Y-%m') AS month, SUM(amount) FROM sales GROUP BY 1 ORDER BY 2"
    monthly = computed_result(engine.compute("revenue", period_type="monthly"), engine)
    for result in (monthly, ad_hoc_result(engine.select(sql))):
        (chart,) = charts_of(result)
        assert chart.is_line
        assert chart.labels == ["Jan 2024", "Feb 2024", "Mar 2024", "Apr 2024"]
        assert chart.series[0].values == [1000, 1190, None, 30000]


def test_a_computed_chart_says_where_the_data_stops(engine):
    (chart,) = charts_of(computed_result(engine.compute("revenue", period_type="monthly"), engine))
    assert chart.note.endswith("ends on 1 April 2024, partway through April 2024")


def test_each_metric_and_breakdown_has_its_own_chart_without_the_total(engine):
    charts = charts_of(
        computed_result(engine.compute(["revenue", "markup"], ["shop", "stars"]), engine)
    )
    assert sorted((each.title, each.format, len(each.labels)) for each in charts) == [
        ("markup by shop", "percentage", 3),
        ("markup by stars", "percentage", 2),
        ("revenue by shop", "currency:EUR", 3),
        ("revenue by stars", "currency:EUR", 2),
    ]


@pytest.mark.parametrize(
    ("sql", "labels"),
    [
        ("SELECT * FROM sales", None),
        ("SELECT id, amount FROM sales", None),
        ("SELECT shop, amount FROM sales", None),
        ("SELECT DISTINCT shop FROM sales", None),
        ("SELECT stars, COUNT(*) FROM sales GROUP BY 1 ORDER BY 1", ["4", "5"]),
        ("SELECT stars, COUNT(*) FROM sales GROUP BY ROLLUP (stars) ORDER BY 1", ["4", "5"]),
        ("SELECT SUM(amount), MAX(shop) FROM sales", [""]),
    ],
)
def test_an_ad_hoc_result_has_a_chart_only_if_it_has_a_number_for_each_group(engine, sql, labels):
    charts = charts_of(ad_hoc_result(engine.select(sql)))
    assert [each.labels for each in charts] == ([labels] if labels else [])


def test_a_table_sorts_by_value_and_keeps_its_total_last(engine):
    table = table_of(computed_result(engine.compute("revenue", "shop"), engine))
    assert [(each.index, *each.cells) for each in table.lines(sort="revenue")] == [
        (2, "South", "€90.00"),
        (1, "North", "€2,100.00"),
        (0, HOSTILE, "€30,000.00"),
        (3, "All", "€32,190.00"),
    ]


@pytest.mark.slow
def test_labels_stay_text_and_bars_start_at_zero(engine):
    sql = """SELECT shop AS "a.b[0]", METRIC(revenue) AS "it's" FROM sales GROUP BY 1"""
    drawn = texts(chart_svg(ad_hoc_result(engine.select(sql)), 900, "dark"))
    assert {HOSTILE, "It's by a.b[0]", "€0", "€30k", "€2,100.00"} <= set(drawn)


@pytest.mark.parametrize(("layout", "cell"), [("long", "K2"), ("wide", "A2")])
def test_a_workbook_shows_a_number_in_its_metrics_format(engine, layout, cell):
    assert run(["metrics", "compute", "markup", "--layout", layout, "--output", "o.xlsx"]) == 0
    found = openpyxl.load_workbook("o.xlsx").active[cell]
    assert (round(found.value, 4), found.number_format) == (1.3882, "#,##0.00%")


def test_sheets_get_names_that_excel_takes():
    table, stream = pa.table({"cost": [-2.5]}), io.BytesIO()
    names = ["'a/b: [c]?'", "x" * 40, "X" * 41, ""]
    write_workbook([Sheet(e, table, {"cost": "currency:CHF"}, ["=1"]) for e in names], stream)
    book = openpyxl.load_workbook(stream)
    assert book.sheetnames == ["a b c", "x" * 31, "X" * 29 + " 2", "Sheet"]
    assert (book.active["A1"].data_type, book.active["A4"].number_format) == ("s", '#,##0.00" CHF"')


@pytest.mark.slow
def test_commands_write_charts_and_leave_no_file_when_there_is_none(engine, greenbook, tmp_path):
    def status(*words, to):
        return greenbook.run("metrics", *words, "-C", tmp_path / "shops", "--output", to).status

    assert status("ask", "monthly revenue", to="a.png") == 0
    assert (greenbook.cwd / "a.png").read_bytes().startswith(b"\x89PNG")
    assert status("compute", "revenue", "--where", "cost > 100", to="b.svg") == 0
    drawn = texts((greenbook.cwd / "b.svg").read_text())
    assert "€32,100.00" in drawn
    assert any("cost > 100" in each for each in filter(None, drawn))
    assert status("sql", "SELECT * FROM sales", to="c.png") != 0
    # The chat still holds the first answer's table.
    assert status("ask", "-c", "-m", "mock", "what metrics are there?", to="d.csv") != 0
    assert not [*greenbook.cwd.glob("[cd].*")]
