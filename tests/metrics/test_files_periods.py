"""Months, years and compact days as the time column, and the note about time zones."""

from datetime import date

import pyarrow as pa
import pytest

from greenbook.metrics import MetricCompute, SpecCache
from greenbook.metrics.errors import QueryError, SpecError

SPECS = """
metric: {{name: sales, source: "{source}", numerator: SUM(n), timestamp_col: t}}
---
metric: {{name: week, expression: sales, rolling: 7 days}}
---
slice: {{name: written, where: t}}
"""


def computer(source, connections=None, **settings):
    specs = SpecCache.from_string(SPECS.format(source=source))
    return MetricCompute(specs, connections, **settings)


def from_file(files, rows, **settings):
    source = files.save("t,n\n" + "".join(f"{time},{n}\n" for time, n in rows.items()))
    return computer(source.place, **settings)


def by_period(result):
    rows = result.to_pyarrow().to_pylist()
    return {row["period_start_date"][:10]: row["metric_value"] for row in rows}


@pytest.mark.slow
@pytest.mark.parametrize(
    "times",
    [
        ("2023-12", "2024-01", "2024-02"),
        ("Dec-23", "Jan-24", "Feb-24"),
        ("December 2023", "01/2024", "2024M02"),
        ("2023-Q4", "Q1 2024", "2024Q1"),
        ("202312", "202401", "202402"),
        ("20231231", "20240101", "20240229"),
        ("2023", "2024", " 2024"),
    ],
)
def test_periods_in_a_file_are_times_and_keep_their_labels(files, times):
    compute = from_file(files, dict(zip(times, (1, 2, 4), strict=True)))
    yearly = compute.compute("sales", period_type="yearly")
    assert by_period(yearly) == {"2023-01-01": 1, "2024-01-01": 6}
    labels = compute.compute("sales", "written").to_pyarrow()["slice_value"].to_pylist()
    assert set(labels) == {"all", *map(str.strip, times)}


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("text_months", ["Dec-23", "Jan-24", "NA", None]),
        ("text_days", ["20231231", "20240101", "NA", None]),
        ("whole_days", [20231231, 20240101, None, None]),
        ("whole_years", [2023, 2024, None, None]),
        ("float_years", [2023.0, 2024.0, None, None]),
    ],
)
def test_periods_on_each_engine(warehouse, name, times):
    source = warehouse.table(name, pa.table({"t": times, "n": [1, 2, 4, 8]}))
    compute = computer(source, warehouse.connections)
    window = ("2023-01-01", "2025-01-01")
    yearly = compute.compute("sales", time_window=window, period_type="yearly")
    assert by_period(yearly) == {"2023-01-01": 1, "2024-01-01": 2}
    running = compute.compute("sales", period_type="yearly", running=True)
    assert by_period(running) == {"2023-01-01": 1, "2024-01-01": 3}


@pytest.mark.parametrize(
    ("time", "metric", "options", "message"),
    [
        ("2024-01", "sales", {"period_type": "daily"}, "whole months, so it has no days"),
        ("2024-01", "sales", {"period_type": "weekly"}, "no weeks"),
        ("2024", "sales", {"period_type": "quarterly"}, "no quarters"),
        ("2024-01", "sales", {"time_window": ("2024-01-01", "2024-01-08")}, "cut at 2024-01-08"),
        ("2024", "sales", {"time_window": ("2024-03-01", "2025-01-01")}, "cut at 2024-03-01"),
        ("2024-01", "week", {"period_type": "monthly"}, "cut at 2024-01-25"),
    ],
)
@pytest.mark.slow
def test_part_of_a_month_or_year_is_refused(files, time, metric, options, message):
    with pytest.raises(QueryError, match=message):
        from_file(files, {time: 1}).compute(metric, **options).to_pyarrow()


def test_years_are_not_taken_for_fiscal_ones(files):
    with pytest.raises(QueryError, match="fiscal"):
        from_file(files, {"2024": 1}, fiscal_year_start=4).compute("sales", period_type="yearly")


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (("20240115", "20241345"), "20241345 is not one"),
        (("2024-01", "2024-Q1"), "'2024-Q1' is not one"),
        (("Jan-24", "Jan-25", "Jan-26"), "a month and its day"),
        (("5", "6"), "integer values, not dates"),
    ],
)
def test_values_that_are_no_periods_are_named(files, times, message):
    with pytest.raises(SpecError, match=message):
        from_file(files, dict.fromkeys(times, 1)).compute("sales")


def test_the_last_month_counts_to_its_end(files):
    compute = from_file(files, {"2024-01": 1, "2024-02": 2})
    assert compute.compute("sales").days == (date(2024, 1, 1), date(2024, 2, 29))
    assert compute.days_covered("sales") == (date(2024, 1, 1), date(2024, 2, 29))


def test_an_unfinished_year_is_compared_by_its_whole_months(files):
    rows = {"2019-02": 10, "2019-03": 50, "2019-09": 90, "2020-02": 11, "2020-03": 1}
    compute = from_file(files, rows, today=date(2020, 3, 15))
    for end in ("2021-01-01", "2020-03-16"):
        result = compute.compute("sales", time_window=("2020-01-01", end), compare="year")
        [row] = result.to_pyarrow().to_pylist()
        assert (row["metric_value"], row["previous_value"]) == (11, 10)
        assert result.earlier_days == (date(2019, 1, 1), date(2019, 2, 28))
    so_far = compute.compute("sales", time_window=("2020-01-01", "2020-03-16"))
    assert list(by_period(so_far).values()) == [12]
    monthly = compute.compute("sales", period_type="monthly", compare="previous")
    assert any("unfinished month" in note for note in monthly.notes)


def test_a_header_with_no_rows_gives_no_rows(files):
    compute = from_file(files, {})
    assert compute.compute("sales", "written", period_type="monthly").to_pyarrow().num_rows == 0


@pytest.mark.parametrize(
    ("time", "zone", "period", "is_said"),
    [
        ("2024-01-31 21:30:00 -0500", "UTC", "daily", True),
        ("2024-01-31 21:30:00 -0500", "America/New_York", "daily", False),
        ("2024-01-31T09:30:00-05:00", "UTC", "daily", False),
        ("2024-01-31T09:30:00-05:00", "UTC", "hourly", True),
        ("2024-01-31T23:30:00Z", "UTC", "monthly", False),
        ("2024-01-31T23:30:00Z", "Asia/Tokyo", "monthly", True),
    ],
)
@pytest.mark.slow
def test_the_zone_is_noted_only_where_it_moves_a_row(files, time, zone, period, is_said):
    result = from_file(files, {time: 1}, time_zone=zone).compute("sales", period_type=period)
    assert any(zone in note for note in result.notes) is is_said
