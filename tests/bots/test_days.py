from datetime import date

import pytest

from greenbook.data.english.days import resolve_days
from greenbook.metrics import QueryError
from greenbook.metrics.calendar import Calendar

TODAY = date(2025, 5, 14)  # a Wednesday
APRIL = Calendar(fiscal_year_start=4, week_start=6)


def days(text, calendar=None, last_day=None, **options):
    window = resolve_days(text, calendar or Calendar(), TODAY, lambda: last_day, **options)
    return " ".join(str(each.date()) if each else "open" for each in window)


@pytest.mark.parametrize(
    ("texts", "window"),
    [
        ("2024-03-05|March 5, 2024|5th of mar 2024|on 2024/3/5", "2024-03-05 2024-03-06"),
        ("2024-01-15 to 2024-02-14|2024-01-15..2024-02-14", "2024-01-15 2024-02-15"),
        ("2024|last year|FY24|the year 2024", "2024-01-01 2025-01-01"),
        ("2023-2024|between 2023 and 2024", "2023-01-01 2025-01-01"),
        ("Q3 2024|2024-Q3|q3|third quarter of 2024|Jul-Sep 2024", "2024-07-01 2024-10-01"),
        ("H2 2024|second half of 2024|from Q3 through Q4 2024", "2024-07-01 2025-01-01"),
        ("November to February 2024|Nov 2023 to Feb", "2023-11-01 2024-03-01"),
        ("March to June", "2025-03-01 2025-07-01"),
        ("2024-02|FEBRUARY 2024", "2024-02-01 2024-03-01"),
        ("February 29", "2024-02-29 2024-03-01"),
        ("25/12/2024|12/25/2024", "2024-12-25 2024-12-26"),
        ("since March|from March onwards|after February", "2025-03-01 open"),
        ("before 2024|until 2023|through December 2023", "open 2024-01-01"),
        ("today", "2025-05-14 2025-05-15"),
        ("yesterday", "2025-05-13 2025-05-14"),
        ("last week", "2025-05-05 2025-05-12"),
        ("this month|May", "2025-05-01 2025-06-01"),
        ("last quarter", "2025-01-01 2025-04-01"),
        ("last 7 days|the past seven days", "2025-05-07 2025-05-14"),
        ("last 3 months", "2025-02-01 2025-05-01"),
        ("year to date|YTD|year-to-date|this year so far", "2025-01-01 2025-05-15"),
    ],
)
def test_words_become_a_window(texts, window):
    assert {text: days(text) for text in texts.split("|")} == dict.fromkeys(
        texts.split("|"), window
    )


def test_a_missing_year_comes_from_the_data_unless_that_runs_ahead():
    assert days("March", last_day=date(2013, 12, 31)) == "2013-03-01 2013-04-01"
    assert days("June", last_day=date(2030, 1, 1)) == "2024-06-01 2024-07-01"


def test_the_catalogs_calendar_is_followed():
    assert days("FY2024", APRIL) == days("fiscal year 2024", APRIL) == "2023-04-01 2024-04-01"
    assert days("Q3 FY2024", APRIL, strict=True) == "2023-10-01 2024-01-01"
    assert days("calendar Q3 2024", APRIL, strict=True) == "2024-07-01 2024-10-01"
    assert days("2024", APRIL) == "2024-01-01 2025-01-01"
    assert days("ytd", APRIL) == "2025-04-01 2025-05-15"
    assert days("last week", APRIL) == "2025-05-04 2025-05-11"
    with pytest.raises(QueryError, match="two readings"):
        days("Q3 2024", APRIL, strict=True)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("01/02/2024", "2024-01-02 or 2024-02-01"),
        ("February 30", "does not exist"),
        ("2024-13-01", "does not exist"),
        ("last 99999 years", "outside the years 1 to 9999"),
        ("2024 to 2022", "ends before"),
        ("from March", "two readings"),
        ("Q5 2024", "last month"),
        ("recently", "last month"),
        ("", "last month"),
    ],
)
def test_other_words_are_refused_with_the_reason(text, problem):
    with pytest.raises(QueryError, match=problem):
        days(text)
