import runpy
from dataclasses import replace

import pytest

from benchmarks.questions import sets
from benchmarks.questions.marking import Mark, run
from benchmarks.questions.sets import Question
from tests.support.provider import MODELS, Reply


@pytest.fixture
def hotel(monkeypatch, tmp_path):
    monkeypatch.setenv("GREENBOOK_HOME", str(tmp_path / "home"))
    return sets.hotel()


@pytest.mark.slow
def test_the_direct_path_gets_none_of_the_examples_questions_wrong(hotel):
    marked = list(run(hotel, "mock"))
    assert [each for each in marked if each.mark in (Mark.wrong, Mark.error)] == []
    right = {each.question.ask for each in marked if each.mark is Mark.right}
    assert {"monthly revenue in 2025", "top 3 countries by revenue"} <= right


@pytest.mark.slow
def test_no_question_about_the_gyms_is_answered_wrongly(monkeypatch, tmp_path):
    monkeypatch.setenv("GREENBOOK_HOME", str(tmp_path / "home"))
    marks = [each.mark for each in run(sets.gyms(tmp_path), "mock")]
    assert not {Mark.wrong, Mark.error} & {*marks}
    assert marks.count(Mark.right) >= 29


@pytest.mark.slow
def test_a_wrong_answer_is_marked_wrong(hotel):
    by_country = "SELECT country, sum(amount) FROM s GROUP BY 1"
    questions = [
        Question("revenue", "SELECT sum(amount) + 0.01 FROM s"),
        Question("revenue by country", by_country + " LIMIT 3"),
        Question("top 3 countries by revenue", by_country),
        Question("revenue by country", by_country.replace("country", "lower(country)")),
        Question("revenue"),
    ]
    marked = run(replace(hotel, questions=questions), "mock")
    assert [each.mark for each in marked] == [Mark.wrong] * len(questions)


@pytest.mark.slow
def test_a_models_answer_is_counted_apart(hotel, provider, monkeypatch):
    for name, value in provider.env.items():
        monkeypatch.setenv(name, value)
    provider.script(Reply(tool_calls=[("query_metrics", {"metrics": ["revenue"]})]), "Here it is.")
    one = replace(hotel, questions=[Question("revenue", "SELECT sum(amount) FROM s")])
    [marked] = run(one, MODELS["chat"], direct=False)
    assert (marked.mark, marked.used_model) == (Mark.right, True)


def test_the_examples_data_is_what_its_generator_writes(tmp_path):
    runpy.run_path(str(sets.HOTEL / "generate.py"))["write"](tmp_path)
    for name in ("bookings.csv", "hotels.csv"):
        assert (tmp_path / name).read_text() == (sets.HOTEL / name).read_text()
