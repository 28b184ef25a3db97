"""Answers about data as it is found, with padded text and a last year that is not over."""

import sqlite3
from contextlib import closing

from pydantic_ai.messages import ModelResponse, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from greenbook import ConnectionManager, QueryBot, SpecCache
from greenbook.agent import Chat
from greenbook.data.ad_hoc import names_a_row
from greenbook.metrics import draft_specs


def test_a_filter_takes_every_padding_and_a_trend_says_where_the_data_stops(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as database:
        database.executescript(
            """CREATE TABLE t (day DATE, land TEXT); INSERT INTO t VALUES
            ('2003-01-01', 'Norway'), ('2004-01-01', 'Norway  '), ('2005-05-31', 'Norway  ')"""
        )
    (tmp_path / "specs.yaml").write_text(
        "metric: {name: visits, source: sqlite://a.db/t, numerator: COUNT(*), timestamp_col: day}"
        "\n---\nslice: {name: land, where: land}"
    )
    with ConnectionManager.for_catalog(tmp_path) as connections:
        chat = Chat(QueryBot("mock", SpecCache.from_folder(tmp_path), connections))
        assert ": 3." in chat.send_sync("visits for Norway").narrative
        assert "The data ends on 31 May 2005" in chat.send_sync("yearly visits").narrative


def test_an_order_number_is_no_amount():
    names = ("orderNumber", "invoice_num", "number", "total_number", "number_of_orders")
    assert list(map(names_a_row, names)) == [True, True, False, False, False]


def test_a_model_is_not_told_of_short_words_that_match_by_chance(tmp_path):
    (tmp_path / "sales.csv").write_text("office_code,country,amount\n5,USA,1\n5,Peru,2\n6,USA,3\n")
    sent = []

    def reply(messages, info):
        sent.append(str(messages))
        return ModelResponse([ToolCallPart("decline", {"reason": "There are no reps."})])

    specs, connections = draft_specs(tmp_path / "sales.csv")
    with connections:
        bot = QueryBot(FunctionModel(reply), specs, connections)
        bot.ask_sync("Which 5 reps in Peru owe us the most?")
    assert '["Peru"]' in sent[0]
    assert '["5"]' not in sent[0]
    assert '["USA"]' not in sent[0]
