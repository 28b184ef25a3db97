import runpy

import pytest

from benchmarks.questions import sets
from greenbook.bots.query.testing import Mark


@pytest.fixture
def hotel(monkeypatch, tmp_path):
    monkeypatch.setenv("GREENBOOK_HOME", str(tmp_path / "home"))
    return sets.hotel()


@pytest.mark.slow
def test_the_direct_path_gets_none_of_the_examples_questions_wrong(hotel):
    marked = hotel.ask("mock")
    assert [each for each in marked if each.mark in (Mark.wrong, Mark.error)] == []
    right = {each.question.question for each in marked if each.mark is Mark.right}
    assert {"monthly revenue in 2025", "top 3 countries by revenue"} <= right


@pytest.mark.slow
def test_no_question_about_the_gyms_is_answered_wrongly(monkeypatch, tmp_path):
    monkeypatch.setenv("GREENBOOK_HOME", str(tmp_path / "home"))
    marks = [each.mark for each in sets.gyms(tmp_path).ask("mock")]
    assert not {Mark.wrong, Mark.error} & {*marks}
    assert marks.count(Mark.right) >= 29


def test_the_examples_data_is_what_its_generator_writes(tmp_path):
    runpy.run_path(str(sets.HOTEL / "generate.py"))["write"](tmp_path)
    for name in ("bookings.csv", "hotels.csv"):
        assert (tmp_path / name).read_text() == (sets.HOTEL / name).read_text()
