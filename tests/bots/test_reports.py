"""Reports: files of panels, run with no model."""

import re
from datetime import date
from pathlib import Path
from textwrap import indent

import openpyxl
import pytest

from greenbook import QueryBot
from greenbook.agent import ResultStore
from greenbook.cli.root import run
from greenbook.core.errors import InputError
from greenbook.core.host import hides_errors, may_read_rows
from greenbook.core.scope import active_scope, scope_from_flags
from greenbook.data.display.form import charts_of
from greenbook.data.report.file import as_panel
from greenbook.data.result import stored_result
from greenbook.data.select import run_select
from greenbook.metrics import ConnectionManager, QueryError, SpecCache

HOTEL = Path(__file__).parents[2] / "examples" / "hotel"
ROWS = """\
tenant,country,total,day
acme,NO,10,2024-03-04
acme,007,5,2024-03-10
acme,NO,200,2024-03-11
globex,<b>Secret</b>,7000,2024-03-13
"""
SPECS = """\
table: {name: orders, source: orders.csv, columns: [country, total, day]}
---
metric:
  {name: revenue, table: orders, numerator: SUM(total), timestamp_col: day, format: "currency:USD"}
---
slice: {name: country, table: orders, where: country}
"""


@pytest.fixture
def shop(tmp_path, monkeypatch):
    (folder := tmp_path / "shop").mkdir()
    (folder / "orders.csv").write_text(ROWS)
    (folder / "specs.yaml").write_text(SPECS)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("GREENBOOK_HOME", str(tmp_path / "home"))
    return folder


@pytest.fixture
def bot_on(shop):
    with ConnectionManager() as connections:
        yield lambda day: QueryBot(
            "mock", SpecCache.from_folder(shop), connections, today=date.fromisoformat(day)
        )


def write(*panels, head=""):
    items = "".join(f"    - {each}\n" for each in panels)
    Path("weekly.yaml").write_text(f"report:\n  title: Sales\n{head}  panels:\n{items}")


def figures(panel):
    assert panel.result, panel.error
    return panel.result.table["metric_value"].to_pylist()


def test_relative_dates_move_with_the_day(bot_on):
    write(
        "ask: revenue last week",
        "query: {metrics: revenue, days: last week, filters: {field: country, values: [NO, 007]}}",
        "sql: SELECT count(*) AS n FROM orders WHERE day >= CURRENT_DATE - 7 AND day < today()",
    )
    asked, queried, selected = bot_on("2024-03-11").run_report("weekly").panels
    assert figures(asked) == figures(queried) == [15]
    assert (asked.dates, asked.warning) == ("4 March 2024 to 10 March 2024", "")
    assert selected.result.first_rows(1) == [{"n": 2}]

    asked, queried, _ = bot_on("2024-03-18").run_report("weekly").panels
    assert (figures(asked), figures(queried)) == ([7200], [200])
    assert "ends on 13 March 2024" in asked.warning


def test_old_data_never_passes_for_last_week(bot_on):
    write("ask: revenue last week")
    [panel] = bot_on("2025-01-01").run_report("weekly").failures
    assert "The data ends on 13 March 2024" in panel.error

    write("ask: revenue last week", head="  as_of: data\n")
    done = bot_on("2024-04-12").run_report("weekly")
    assert figures(done.panels[0]) == [15]
    assert "13 March 2024, 30 days before" in done.warning
    assert bot_on("2024-03-14").run_report("weekly").warning == ""


def test_a_fresh_table_or_a_row_dated_ahead_hides_no_old_data(shop, bot_on):
    (shop / "orders.csv").write_text(f"{ROWS}acme,NO,1,2042-03-04\n")
    (shop / "visits.csv").write_text("day\n2024-03-04\n2024-03-17\n2024-03-31\n")
    (shop / "more.yaml").write_text(
        "metric: {name: visits, source: visits.csv, numerator: COUNT(*), timestamp_col: day}\n"
        "---\nmetric: {name: worth, expression: revenue / visits}\n"
    )
    write("ask: worth last week", "ask: revenue in 2042", "ask: revenue this month")
    worth, ahead, unfinished = bot_on("2024-03-18").run_report("weekly").panels
    assert all("ends on 13 March 2024" in each.warning for each in (worth, unfinished))
    assert (figures(ahead), ahead.warning) == ([1], "")
    assert "ends on 13 March 2024" in bot_on("2024-04-01").run_report("weekly").panels[0].error
    write("ask: revenue last week", head="  as_of: data\n")
    assert "13 March 2024, 30 days before" in bot_on("2024-04-12").run_report("weekly").warning


def test_a_question_beyond_the_data_is_told_its_dates(bot_on):
    for question in ("revenue last month", "revenue by country in 2023"):
        said = bot_on("2025-01-01").ask_sync(question).narrative
        assert "The data runs from 2024-03-04 to 2024-03-13." in said


def test_a_chart_says_when_the_data_stops_within_a_period(bot_on):
    write("ask: weekly revenue", "ask: daily revenue")
    weekly, daily = (
        charts_of(e.result)[0] for e in bot_on("2025-01-01").run_report("weekly").panels
    )
    assert ("ends on 13 March 2024" in weekly.note, daily.note) == (True, "")


@pytest.mark.parametrize(
    ("question", "today", "said"),
    [
        ("revenue 2024 vs 2023", "2025-01-09", "starts on 5 July 2023, partway through 2023, and"),
        ("revenue in March 2024", "2025-01-09", "ends on 13 March 2024, partway through March"),
        ("which year had the most revenue", "2025-01-09", "partway through 2023, and ends on"),
        ("revenue in 2023 vs 2022", "2025-01-09", "starts on 5 July 2023, partway through 2023."),
        ("monthly revenue this year", "2024-03-14", "ends on 13 March 2024, partway through March"),
        ("revenue this month", "2024-03-14", None),
        ("revenue from 2024-03-04 to 2024-03-11", "2025-01-09", None),
        ("revenue by country", "2025-01-09", None),
    ],
)
def test_an_answer_says_which_of_its_days_have_no_data(shop, bot_on, question, today, said):
    (shop / "orders.csv").write_text(f"{ROWS}acme,NO,1,2023-07-05\n")
    response = bot_on(today).ask_sync(question)
    answer, used = response.narrative.split("Used:")
    assert said in answer if said else "The data" not in answer
    assert "partway" not in used


def test_sql_that_counts_from_today_warns_of_old_data(bot_on):
    write(
        "sql: SELECT count(*) AS n FROM orders WHERE day >= CURRENT_DATE - 7",
        "sql: SELECT count(*) AS n FROM orders WHERE day < DATE '2024-03-11'",
    )
    recent, fixed = bot_on("2024-04-12").run_report("weekly").panels
    assert recent.warning.startswith("The data ends on 13 March 2024, 30 days before")
    assert (fixed.warning, "runs from 2024-03-04 to 2024-03-13" in fixed.used) == ("", True)
    assert bot_on("2024-03-14").run_report("weekly").panels[0].warning == ""


def test_a_panel_with_a_mistyped_key_keeps_its_title(bot_on):
    write("{title: Takings, aks: revenue}")
    assert [e.title for e in bot_on("2024-03-18").run_report("weekly").failures] == ["Takings"]


@pytest.mark.parametrize(
    ("panel", "why"),
    [
        ("ask: revnue", "does not guess that 'revnue' means revenue"),
        ("ask: top 2 countries", "does not guess that the metric is revenue"),
        ("ask: revenue from nice people", "not understood"),
        ("aks: revenue", "weekly.yaml:4: 'aks' is no key of a panel. Did you mean 'ask'?"),
        ("{ask: revenue, sql: SELECT 1}", "exactly one of"),
        ("query: {metrics: [revenue], breakdown: [country]}", "Did you mean 'breakdowns'?"),
        ("query: {metrics: [revenue], period: often}", "'weekly'"),
        ("query: {days: last week}", "Add `metrics`"),
        ("query: {metrics: [revenu]}", "Did you mean 'revenue'?"),
        ("sql: SELECT tenant FROM orders", "tenant"),
    ],
)
def test_a_panel_fails_in_its_place_and_check_finds_it(shop, capsys, panel, why):
    write(panel, "ask: revenue")
    assert run(["metrics", "report", "weekly"]) == 1
    said = capsys.readouterr()
    assert why in " ".join(said.err.split())
    assert said.out.index("This panel failed") < said.out.index("$7,215.00")
    assert run(["metrics", "check"]) == 2
    said = capsys.readouterr().out
    assert why in said
    assert f"{shop / 'weekly.yaml'}:4: " in said


def test_a_broken_report_leaves_the_catalog_working(bot_on, capsys):
    Path("weekly.yaml").write_text("report:\n  title: [\n  panels:\n    - ask: revenue\n")
    Path("coverage.yaml").write_text("report:\n  precision: 2\n")
    assert bot_on("2024-03-11").reports() == []
    assert run(["metrics", "check"]) == 2
    assert "and 1 report: 1 problem" in capsys.readouterr().out
    with pytest.raises(InputError, match="Did you mean 'weekly'"):
        run(["metrics", "report", "weekyl"])


def test_a_page_holds_data_as_text_and_bounds_its_tables(shop, capsys):
    with (shop / "orders.csv").open("a") as file:
        file.writelines(f"acme,c{n},1,2024-03-01\n" for n in range(300))
    write("{title: <i>All</i>, sql: SELECT country FROM orders ORDER BY total DESC}")
    assert run(["metrics", "report", "weekly.yaml"]) == 0
    page = capsys.readouterr().out
    assert "&lt;b&gt;Secret" in page
    assert not re.search("<[bi]>(Secret|All)", page)
    assert page.count("<tr") == 51
    assert "304" in page


def test_a_workbook_has_a_sheet_for_each_panel(shop):
    write(*["{title: 'Sales: a/b', ask: revenue by country}"] * 2, "ask: nonsense")
    assert run(["metrics", "report", "weekly", "--output", "out.xlsx"]) == 1
    first, _, failed = openpyxl.load_workbook("out.xlsx").worksheets
    [cell] = [cell for row in first for cell in row if cell.value == 210]
    assert "$" in cell.number_format
    assert any("failed" in str(cell.value) for row in failed for cell in row)


def test_a_viewer_gets_only_their_rows_and_no_paths(shop, bot_on):
    (shop / "specs.yaml").write_text(SPECS.replace("day]", "day], access: 'tenant = :tenant'"))
    write("ask: revenue", "sql: SELECT sum(total) AS n FROM orders", "aks: revenue")
    viewer = {
        active_scope: scope_from_flags(["tenant=acme"]),
        hides_errors: True,
        may_read_rows: False,
    }
    tokens = [each.set(value) for each, value in viewer.items()]
    try:
        asked, selected, failed = bot_on("2024-03-18").run_report("weekly").panels
    finally:
        for token in tokens:
            token.var.reset(token)
    assert (figures(asked), selected.result.first_rows(1)) == ([215], [{"n": 215}])
    assert asked.dates == "All the data: 4 March 2024 to 11 March 2024"
    assert "weekly.yaml" not in failed.error
    assert len(bot_on("2024-03-18").run_report("weekly").failures) == 3


@pytest.mark.parametrize(
    "question",
    [
        "revenue by country last week vs the previous week",
        'revenue for country "NO" and "007" by day in the last 10 days',
        "top 2 countries by revenue in 2024",
        "countries with revenue over 100",
    ],
)
def test_a_pasted_panel_gives_the_same_figures(bot_on, question):
    bot = bot_on("2024-03-18")
    answer = stored_result(bot.store.get(bot.ask_sync(question).payload.primary_result_id))
    panel = as_panel(answer, bot.spec_cache)
    assert "2024-03" not in panel
    Path("weekly.yaml").write_text("report:\n  panels:\n" + indent(panel, "    "))
    [again] = bot.run_report("weekly").panels
    assert again.result.rows == answer.rows


def test_sql_is_a_panel_unless_it_reads_an_earlier_result(bot_on):
    bot, store = bot_on("2024-03-18"), ResultStore()
    sql = "WITH a AS (FROM orders) -- it's: all\nSELECT country,\n  total FROM a ORDER BY 2"
    first = run_select(sql, bot.catalog, store)
    Path("weekly.yaml").write_text(
        "report:\n  panels:\n" + indent(as_panel(first, bot.spec_cache), "    ")
    )
    assert bot.run_report("weekly").panels[0].result.table == first.table
    with pytest.raises(QueryError, match="an earlier result"):
        as_panel(run_select(f"FROM {first.id}", bot.catalog, store), bot.spec_cache)


@pytest.mark.slow
def test_the_terminal_prints_a_panel(shop, greenbook):
    terminal = greenbook.terminal("metrics", "ask", "-C", shop, "-m", "mock")
    for line in ("revenue in the last 9000 days", "now split that by country", "/panel"):
        terminal.say(line)
    assert "    - query:\n        metrics: [revenue]\n" in terminal.text
    assert "breakdowns: [country]\n        days: last 9000 days" in terminal.text


@pytest.mark.slow
def test_the_hotels_report_works_on_any_day(capsys):
    assert run(["metrics", "report", "weekly", "-C", str(HOTEL), "--today", "2031-05-05"]) == 0
    page = capsys.readouterr().out
    assert "not current figures" in page
    assert "22 December 2025 to 28 December 2025" in page
    assert page.count("<svg") >= 5
