"""A draft is used unedited, so each name gives the right figure or none."""

import math
import random
import sqlite3
from contextlib import closing
from datetime import date, timedelta

import pytest

from greenbook.metrics import MetricCompute, draft_specs


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GREENBOOK_HOME", str(tmp_path / ".home"))


@pytest.fixture
def figures(tmp_path):
    def figures(rows, *names, file="data.csv", **options):
        if rows:
            (tmp_path / file).write_text(rows.replace("|", "\n"))
        specs, connections = draft_specs(tmp_path / file)
        with connections:
            compute = MetricCompute(specs, connections).compute
            return [
                specs.find("metric", name)
                and round(compute(name, **options).to_pyarrow()["metric_value"][0].as_py(), 6)
                for name in names
            ]

    return figures


@pytest.mark.parametrize(
    ("rows", "revenue"),
    [
        ("unit_price,quantity,discount,extended_price|10,10,0.2,80|20,5,0.1,90|5,2,0,10", 180),
        ("unit_price,quantity,discount,extended_price|10,10,0.2,100|20,5,0.1,100", 170),
        ("price,qty,discount,charged|10,2,5,19|20,3,10,54", 73),
        ("price,qty,discount,charged|10,2,5,15|20,3,10,50", 65),
        ("price,qty,discount|10,2,5|20,3,10", None),
        ("price,qty,discount|2,2,50|20,3,10", 56),
        ("price,qty,discount_pct|10,2,5|20,3,10", 73),
        ("price,qty,discount_amount|10,2,5|20,3,10", 65),
        ("price,qty,currency|10,2,USD|2000,3,JPY", None),
    ],
)
def test_revenue_follows_the_arithmetic_of_the_lines(figures, rows, revenue):
    assert figures(rows, "revenue") == [revenue]


def test_a_value_of_the_order_counts_once(figures):
    rows = "order_id,price,qty,order_total|1,10,1,30|1,10,2,30|2,5,1,5|3,15,2,30|,1,1,1|,1,1,1"
    assert figures(rows, "order_total", "revenue", "data_rows") == [67, 67, 6]


def test_a_value_of_the_employee_is_not_summed_but_equal_payments_are(figures):
    rows = "day,employee_id,annual_salary,pay" + "".join(
        f"|2024-0{month}-28,{n},{n * 1200},{n * 100}" for month in (1, 2, 3) for n in (1, 2, 3)
    )
    assert figures(rows, "annual_salary", "pay") == [None, 1800]


def test_levels_of_a_panel_are_told_from_amounts_by_their_values(figures):
    chance = random.Random(1)
    rows = [
        (name, 2000 + n, size + n, size * (1 + n / 99), chance.randrange(99))
        for name, size in (("A", 10), ("B", 500))
        for n in range(12)
    ]
    text = "country,year,pop,x,y" + "".join("|" + ",".join(map(str, row)) for row in rows)
    assert figures(text, "pop", "x", "y") == [532, None, sum(row[-1] for row in rows)]


def test_a_measurement_is_averaged_and_a_seasonal_count_is_summed(figures):
    days = [(date(2019, 1, 1) + timedelta(n), 400.5 + n) for n in range(21)]
    counts = [round(900 + 800 * math.sin(n / 4)) for n in range(21)]
    text = "date,co2,rentals" + "".join(
        f"|{d},{c},{n}" for (d, c), n in zip(days, counts, strict=True)
    )
    assert figures(text, "co2", "rentals") == [410.5, sum(counts)]


def test_numbers_kept_as_text_are_numbers_and_codes_are_not(figures):
    with closing(sqlite3.connect("a.db")) as database:
        database.executescript(
            """CREATE TABLE payments (amount TEXT, fee TEXT, branch TEXT);
            INSERT INTO payments VALUES ('$1,200.50', '9', '007'), ('', '100', '12'),
                (' 3', '25.5', '12')"""
        )
    assert figures("", "amount", "fee", "branch", file="a.db") == [1203.5, 134.5, None]


def test_an_amount_is_no_id_even_if_it_runs_like_one(figures):
    rows = "seat,amount,visitors" + "".join(f"|{n},{n},{n}" for n in range(200))
    assert figures(rows, "amount", "visitors", "seat") == [19900, 19900, None]


def test_payments_may_be_a_count_or_a_sum_so_neither_takes_the_name(figures):
    names = "payments", "number_of_payments", "amount"
    assert figures("id,amount|1,5|2,7", *names, file="payments.csv") == [None, 2, 12]


def test_spaces_around_a_label_make_no_group_of_their_own(figures):
    with closing(sqlite3.connect("a.db")) as database:
        database.executescript(
            """CREATE TABLE customers (country TEXT);
            INSERT INTO customers VALUES ('Norway'), ('Norway  '), ('Norway  '), ('Peru')"""
        )
    assert figures("", "customers", file="a.db", filters={"country": ["Norway"]}) == [3]


@pytest.mark.slow
def test_an_answer_says_that_it_summed_a_column(greenbook, tmp_path):
    (tmp_path / "parcels.csv").write_text("depot,weight\nA,2\nB,5\n")
    result = greenbook.run("metrics", "ask", "--data", tmp_path / "parcels.csv", "weight")
    assert "Sum of weight: 7" in result.stdout
