"""Questions about tables that have a column of years, and so a slice called `year`."""

import pytest

from greenbook import QueryBot, SpecCache
from greenbook.metrics import draft_specs

ROWS = """year,month,team_id,player,salary,signed
2015,1,A,Ada,10,2014-05-01
2016,1,A,Ada,20,2014-06-01
2016,2,B,Bo,40,2016-01-01
"""


def figures(response):
    assert response.status == "ok", response.narrative
    return [row["metric_value"] for row in response.payload.sample]


@pytest.fixture
def bot(tmp_path, monkeypatch):
    monkeypatch.setenv("GREENBOOK_HOME", str(tmp_path / "home"))
    path = tmp_path / "pay.csv"
    path.write_text("\n".join(line.rpartition(",")[0] for line in ROWS.splitlines()))
    specs, connections = draft_specs(path)
    yield QueryBot("mock", spec_cache=specs, connection_manager=connections)
    connections.close()


@pytest.mark.parametrize(
    "question, expected",
    [
        ("salary by year", [10, 60]),
        ("payroll in 2016", [60]),
        ("salary since 2016", [60]),
        ("salary for year 2015", [10]),
        ("which year had the highest salary", [60]),
        ("which player had the highest salary in 2016", [40]),
        ("players with salary over $25 in 2016", [40]),
        ("salary by month in 2016", [40, 20]),
    ],
)
@pytest.mark.slow
def test_the_year_is_both_a_slice_and_the_time_column(bot, question, expected):
    assert figures(bot.ask_sync(question))[: len(expected)] == expected


def test_a_part_of_a_year_is_refused(bot):
    response = bot.ask_sync("salary in January 2016")
    assert response.status == "refused"
    assert "holds whole years" in response.narrative


def test_a_year_that_is_not_the_time_column_is_a_choice(tmp_path, monkeypatch):
    monkeypatch.setenv("GREENBOOK_HOME", str(tmp_path / "home"))
    (tmp_path / "pay.csv").write_text(ROWS)
    (tmp_path / "teams.csv").write_text("name\nAces\n")
    (tmp_path / "specs.yaml").write_text("""
metric: {name: salary, source: pay.csv, numerator: SUM(salary), timestamp_col: signed}
---
table: {name: teams, source: teams.csv}
---
slice: {name: year, where: year}
---
slice: {name: team_id, where: team_id}
---
slice: {name: team_name, table: teams, where: name}
""")
    bot = QueryBot("mock", spec_cache=SpecCache.from_folder(tmp_path))
    choices = bot.ask_sync("salary by year").payload.choices
    assert {each: sorted(filter(None, figures(bot.ask_sync(each))))[:2] for each in choices} == {
        'salary by "year"': [10, 60],
        "yearly salary": [30, 40],
    }
    # No join leads to the teams' names, so "team" is the id.
    assert figures(bot.ask_sync("salary by team"))[:2] == [40, 30]
