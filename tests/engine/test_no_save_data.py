"""--no-save leaves no copy of the data behind."""

import os
import signal
import sqlite3
from contextlib import closing
from itertools import chain

import pytest

from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow
METRIC = """
metric:
  name: pay
  source: sqlite://pay.sqlite/pay
  numerator: SUM(amount)
"""


@pytest.fixture
def copies(greenbook, tmp_path):
    greenbook.env |= {"TMPDIR": str(tmp_path)}
    (greenbook.cwd / "pay.csv").write_text("kind,amount\nx,10\nx,21\n")

    def find():  # os.walk, unlike rglob, passes over a folder that is deleted as it looks
        walks = chain(os.walk(greenbook.home), os.walk(tmp_path))
        return {(top, name) for top, _, names in walks for name in names if ".parquet" in name}

    return find


def test_a_file_is_cached_only_without_the_flag(greenbook, copies, tmp_path):
    ask = ("metrics", "ask", "--data", "pay.csv", "-m", "mock", "amount by kind")
    assert "31" in greenbook.run(*ask, "--no-save").stdout
    assert not copies()
    assert "31" in greenbook.run(*ask).stdout
    assert len(copies()) == 1


@pytest.mark.parametrize("killed", ["front", "engine"])
def test_a_killed_chat_about_a_catalog_leaves_no_copy(greenbook, copies, killed):
    with closing(sqlite3.connect(greenbook.cwd / "pay.sqlite")) as db:
        db.executescript("CREATE TABLE pay (amount INT); INSERT INTO pay VALUES (10), (21)")
    (greenbook.cwd / "pay.yaml").write_text(METRIC)
    terminal = greenbook.terminal("metrics", "ask", "-C", ".", "-m", "mock", "--no-save")
    terminal.say("pay")
    assert "31" in terminal.text and copies()
    if killed == "front":
        os.kill(terminal.pid, signal.SIGKILL)
    else:
        greenbook.engine_of(terminal.pid).kill()
        terminal.line("/exit")
    wait_until(lambda: not copies(), 15, "the copy to go")


def test_a_server_deletes_its_copy_as_it_stops(greenbook, copies):
    server = greenbook.start("serve", "--data", "pay.csv", "-m", "mock", "--no-save", "--port", 0)
    assert any(b"Serving on" in line for line in server.stderr)
    assert copies()
    server.terminate()
    server.wait(30)
    assert not copies()
