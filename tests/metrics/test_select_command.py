"""`greenbook metrics sql`, and published queries over unedited drafts."""

import json
import re
from decimal import Decimal

import pyarrow.parquet as pq
import pytest
import sqlglot
from sqlglot import exp

from greenbook.cli.root import run
from greenbook.core.errors import InputError
from greenbook.metrics import MetricCompute, QueryError, draft_specs

SPECS = """\
table: {name: sales, source: sales.csv, columns: [id, amount, note]}
---
metric: {name: revenue, table: sales, numerator: SUM(amount), format: "currency:USD"}
"""


@pytest.fixture
def sql(tmp_path, monkeypatch, capsys):
    (tmp_path / "sales.csv").write_text("id,amount,note,cost\n1001,0.1,=1+1,5\n1002,0.2,,6\n")
    (tmp_path / "specs.yaml").write_text(SPECS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GREENBOOK_HOME", str(tmp_path / ".home"))

    def sql(*words):
        assert run(["metrics", "sql", *words]) == 0
        return capsys.readouterr()

    return sql


def test_rows_come_as_a_table_with_a_metric_in_its_format(sql):
    shown = sql("SELECT MIN(id) AS id, SUM(amount), METRIC(revenue) FROM sales")
    assert shown.out.split() == ["id", "SUM(amount)", "revenue", "1001", "0.3", "$0.30"]
    assert "first 1 of 2 rows" in sql("FROM sales", "--limit=1").err
    assert "No rows match" in sql("FROM sales WHERE id < 0").err


def test_each_format_keeps_every_column(sql, tmp_path):
    statement = "SELECT id, id, note, 1.50 AS price FROM sales LIMIT 1"
    assert sql(statement, "--format=csv").out == "id,id,note,price\n1001,1001,'=1+1,1.50\n"
    row = {"id": 1001, "id_1": 1001, "note": "=1+1", "price": 1.5}
    assert json.loads(sql(statement, "--format=json").out) == [row]
    sql(statement, "--output=out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == [row]
    sql(statement, "--output=out.xlsx")
    assert (tmp_path / "out.xlsx").read_bytes().startswith(b"PK")
    with pytest.raises(InputError, match="is a source"):
        sql(statement, "--output=sales.csv")


def test_data_needs_no_catalog(sql):
    assert sql("SELECT SUM(cost) AS c FROM sales", "--data=sales.csv").out.split() == ["c", "11"]
    with pytest.raises(InputError, match="no column 'cost'"):
        sql("SELECT SUM(cost) FROM sales")
    with pytest.raises(InputError, match="Use one"):
        sql("FROM sales", "--data=sales.csv", "-C.")


def comparable(rows):
    """The true rows come from SQLite, which has times as text and no decimals."""

    def plain(value):
        if isinstance(value, str) and re.fullmatch(r"-?[\d.]+", value) and value.count(".") < 2:
            value = float(value)
        if isinstance(value, int | float | Decimal):
            return f"{float(value):.7g}"
        return str(value).removesuffix(" 00:00:00")

    return sorted(tuple(map(plain, row)) for row in rows)


@pytest.mark.slow
def test_published_queries_give_the_true_rows(shared_data, tmp_path, monkeypatch):
    monkeypatch.setenv("GREENBOOK_HOME", str(tmp_path))
    count, misses = 0, []
    for file in sorted(shared_data.glob("questions/*/questions.json")):
        specs, connections = draft_specs(next(file.parent.glob("*.sqlite")))
        names = {t.source.table.lower(): t.name for t in specs.tables.values() if t.source}
        with connections:
            engine = MetricCompute(specs, connections)
            for case in json.loads(file.read_text()):
                tree, count = sqlglot.parse_one(case["duckdb"], "duckdb"), count + 1
                for table in tree.find_all(exp.Table):
                    if name := names.get(table.name.lower()):
                        table.set(
                            "alias", exp.TableAlias(this=exp.to_identifier(table.alias_or_name))
                        )
                        table.set("this", exp.to_identifier(name))
                try:
                    columns = engine.select(tree.sql("duckdb")).to_pyarrow().columns
                    found = comparable(zip(*(each.to_pylist() for each in columns), strict=True))
                except QueryError as error:
                    found = str(error)
                if found != comparable(case["rows"]):
                    misses.append((case["duckdb"], found[:200], comparable(case["rows"])))
    print(f"{count - len(misses)} of {count}", *misses, sep="\n")
    assert count > 200
    assert len(misses) <= 0.05 * count
