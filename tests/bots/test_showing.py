import csv
import re

import pyarrow.parquet
import pytest

from greenbook.chat.terminal.charts import draw
from greenbook.core.result_view import Chart, Series


@pytest.mark.slow
def test_tables_charts_sql_and_files_also_after_resuming(greenbook, sales):
    with (sales / "sales.csv").open("a") as file:
        file.write("\n2024-01-09,c0,=<b>*x*</b>,SaaS,7,1")
    terminal = greenbook.terminal("metrics", "ask", "-C", sales, "-m", "mock")
    terminal.say("monthly revenue")
    assert re.search(r"\$120,000(\.00)? ┤.*[⠁-⣿]", terminal.text)
    terminal.say("revenue by country")
    assert re.search(r"India +\$80,100(\.00)? █+", terminal.text)
    assert re.search(r"=<b>\*x\*</b> +│ +\$7", terminal.text)

    terminal = greenbook.terminal("-c")
    for line in ("/sql", "/save out.csv", "/save out.parquet", "/save out.html", "/save out.doc"):
        terminal.say(line)
    assert "GROUPING SETS" in terminal.text
    assert "ends in .csv" in terminal.text
    with (greenbook.cwd / "out.csv").open() as file:
        assert "'=<b>*x*</b>" in [row["slice_value"] for row in csv.DictReader(file)]
    assert pyarrow.parquet.read_table(greenbook.cwd / "out.parquet").num_rows == 5
    page = (greenbook.cwd / "out.html").read_text()
    assert "<b>" not in page
    assert "<td>=&lt;b&gt;*x*&lt;/b&gt;</td>" in page
    assert ">=&lt;b&gt;*x*&lt;/b&gt;</text>" in page
    terminal.line("/save out.csv")
    terminal.wait_for("Replace")
    terminal.line("n")
    terminal.wait_for("Nothing was written")


def test_bars_start_at_zero_and_negative_ones_go_left():
    chart = Chart(False, "t", ["a", "b", "二"], [Series("s", [20, 10, -10], ["20", "10", "-10"])])
    assert draw(chart, 22).splitlines()[1:] == [
        "a   20     ████████",
        "b   10     ████",
        "二 -10 ████",
    ]


def test_a_missing_period_leaves_a_gap_and_every_series_shares_a_scale():
    series = [Series("a", [0, None, 7], ["0", "", "7"]), Series("b", [1, 1, 1], ["1"] * 3)]
    assert draw(Chart(True, "t", "xyz", series), 9).splitlines()[1:3] == ["a ▁▁  ██", "b ▂▂▂▂▂▂"]


@pytest.mark.slow
def test_asking_about_a_messy_file_says_once_what_was_passed_over(greenbook):
    lines = [f"2024-01-{n + 10},{n * 7 % 15},{'two' if n == 7 else n % 3}" for n in range(15)]
    (greenbook.cwd / "a.csv").write_text("\n".join(["Report", "", "day,weight,units", *lines]))
    result = greenbook.run("metrics", "ask", "--data", "a.csv", "-m", "mock", "weight")
    assert "Sum of weight: 105." in result.stdout
    assert (result.stderr.count("'Report'"), result.stderr.count("'two' in")) == (1, 1)
