"""`metrics test` accepts any fair form of the true rows, and nothing else."""

import json
from datetime import date, datetime
from decimal import Decimal

import duckdb
import pytest

from benchmarks.questions.sets import HOTEL
from greenbook.bots.query.testing import Question
from greenbook.bots.query.testing.cells import cell_of
from greenbook.bots.query.testing.matching import matches
from greenbook.bots.query.testing.truth import truth_of
from tests.support.provider import MODELS, Reply

PEOPLE = """WITH people(first, last, score) AS (VALUES
    ('Ann', 'Lee', 9), ('Bo', 'Ng', 7), ('Cy', 'Oz', 7), ('Di', 'Lee', 5), ('Ed', 'Wu', 5)) """
RANKED = PEOPLE + "SELECT first FROM people ORDER BY score DESC"


def is_right(rows, question="?", **truth):
    if "true" in truth:
        truth["rows"] = truth.pop("true")
    with duckdb.connect() as database:
        found = truth_of(Question(question=question, **truth), lambda s: database.sql(s).fetchall())
    rows = [tuple(map(cell_of, row)) for row in rows]
    return matches(found, [""] * len(rows[0]) if rows else [], rows, question)


def names(text):
    return [[name] for name in text.split()]


@pytest.mark.parametrize(
    ("true", "given"),
    [
        ([["a", 1], ["b", 2]], [[2.0, "x", "b"], [1.0, "y", "a"]]),
        ([[5.7479]], [[5.747912]]),
        ([[5.747912]], [[Decimal("5.75")]]),
        ([[56.6372]], [[56.6]]),
        ([[2328.6]], [[2328.600000000004]]),
        ([["2025-07-04 00:00:00"]], [[date(2025, 7, 4)]]),
        ([["2025-07-04T12:00:00+02:00"]], [[datetime(2025, 7, 4, 10)]]),
        ([["2024", "2024-03", "2024-Q2"]], [[date(2024, m, 1) for m in (1, 3, 4)]]),
        ([[1, None]], [[None, True]]),
        ([["Ann", "Lee"], ["Di", "Lee"]], [["Di Lee"], ["Ann Lee"]]),
        ([["Ann Lee", 3]], [["Lee", 3, "Ann"]]),
        ([[1, 2], [2, 3], [3, 1]], [[2, 1], [3, 2], [1, 3]]),
        ([], []),
        ([[None]], []),
    ],
)
def test_another_form_of_the_true_rows_is_right(true, given):
    assert is_right(given, true=true)


@pytest.mark.parametrize(
    ("true", "given"),
    [
        ([["a", 1], ["b", 2]], [["a", 2], ["b", 1]]),
        ([["a", 1]], [["a"]]),
        ([[3, 3]], [[3]]),
        ([["a"], ["a"], ["b"]], [["a"], ["b"]]),
        ([["a"], ["a"], ["b"]], [["a"], ["b"], ["b"]]),
        ([["a"], ["b"]], [["a"], ["b"], ["b"]]),
        ([["a"]], [["A"]]),
        ([[3.4]], [[3]]),
        ([[1265793.04]], [[1265793.05]]),
        ([[450.6]], [[450.58]]),
        ([[0.004]], [[0]]),
        ([[10**17]], [[10**17 + 1]]),
        ([[0.99]], [[99]]),
        ([[0]], [[None]]),
        ([["2025-07-04 10:00:00"]], [[date(2025, 7, 4)]]),
        ([["2024"]], [[date(2024, 2, 1)]]),
        ([["Ann", "Lee"], ["Bo", "Ng"]], [["Ann Ng"], ["Bo Lee"]]),
        ([["Ann", "Lee"]], [["Ann"]]),
        ([], [["a"]]),
        ([[0]], []),
    ],
)
def test_a_subtly_different_result_is_wrong(true, given):
    assert not is_right(given, true=true)


def test_a_share_may_be_in_per_cent():
    assert is_right([[0.566372]], "What percentage has sold?", true=[[56.6372]])
    assert not is_right([[0.576372]], "What percentage has sold?", true=[[56.6372]])


@pytest.mark.parametrize(
    ("ending", "given", "expected"),
    [
        ("", "Ann Cy Bo Ed Di", True),
        ("", "Bo Ann Cy Di Ed", False),
        (" LIMIT 2", "Ann Bo", True),
        (" LIMIT 2", "Ann Cy", True),
        (" LIMIT 2", "Ann Cy Bo", True),
        (" LIMIT 2", "Ann Di", False),
        (" LIMIT 2", "Bo Cy", False),
        (" LIMIT 2", "Ann", False),
        (" LIMIT 3", "Ann Bo Bo", False),
        (" LIMIT 3", "Ann Bo Cy Di", False),
        (" LIMIT 1 OFFSET 2", "Bo", True),
        (" LIMIT 1 OFFSET 2", "Ann", False),
        (", first LIMIT 2", "Ann Cy", False),
    ],
)
def test_a_ranking_is_in_order_but_for_its_ties(ending, given, expected):
    assert is_right(names(given), sql=RANKED + ending) is expected


def test_given_rows_take_their_ties_from_the_sql_only_if_it_gives_them():
    assert is_right(names("Ann Bo"), sql=RANKED + " LIMIT 2", true=names("Ann Cy"))
    assert not is_right(names("Ann Bo"), sql=RANKED + " LIMIT 2", true=names("Ann Ed"))
    assert not is_right(names("Ed Ann"), sql=RANKED + " LIMIT 2", true=names("Ann Ed"))


def test_further_rows_are_right_only_where_the_file_says_so():
    assert is_right(names("Ann Di"), sql=RANKED + " LIMIT 1", at_least=True)
    assert not is_right(names("Di Ann"), sql=RANKED + " LIMIT 1", at_least=True)


def test_values_are_in_order_only_if_they_are_what_is_ranked():
    rows, sql = [["a", 1], ["b", 2]], "SELECT name, sum(x) AS v FROM t GROUP BY 1 ORDER BY "
    assert is_right(rows, sql=sql + "name", values=[2, 1])
    assert not is_right(rows, sql=sql + "v DESC", values=[2, 1])


@pytest.mark.slow
def test_the_command_marks_a_file_and_saves_no_chat(greenbook):
    count = "SELECT count(*) + {} FROM bookings"
    by_channel = "SELECT channel, count(*) FROM bookings GROUP BY 1"
    questions = [
        {"question": "rows", "sql": count.format(0)},
        {"question": "rows", "sql": count.format(1)},
        {"question": "by channel", "earlier": ["rows"], "sql": by_channel},
        {"question": "profit", "sql": None},
        {"question": "rows", "sql": None},
    ]
    text = json.dumps(questions).replace('"rows"', '"bookings"')
    (greenbook.cwd / "q.json").write_text(text)
    data = ["--data", str(HOTEL / "bookings.csv")]
    done = greenbook.run("metrics", "test", "q.json", *data, "-m", "mock", "--jobs", "3", "--json")
    marks = [each["mark"] for each in json.loads(done.stdout)["questions"]]
    assert (done.status, marks) == (1, ["right", "wrong", "right", "rightly_refused", "wrong"])
    assert not list(greenbook.home.rglob("logbook*"))


@pytest.mark.slow
def test_a_models_requests_and_questions_back_are_counted(greenbook, provider):
    provider.script(Reply(tool_calls=[("ask_back", {"question": "Which one?"})]))
    (greenbook.cwd / "q.json").write_text('[{"question": "how is it going?", "rows": [[1]]}]')
    done = greenbook.run("metrics", "test", "q.json", "-C", str(HOTEL), "-m", MODELS["chat"])
    assert done.status == 0
    assert "0 right, 0 wrong, 1 asked back" in done.stdout
    assert "Requests: 1." in done.stdout
