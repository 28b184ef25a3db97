"""The warm parent for questions about data."""

import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.waiting import wait_until

ASK = ("metrics", "ask", "--data", "a.csv", "-m", "mock")


def has_loaded_duckdb(process):
    return any("duckdb" in region.path for region in process.memory_maps())


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it reads a process's memory maps")
@pytest.mark.parametrize("way", ["fork", "spawn"])
def test_the_first_question_starts_a_parent_that_answers_later_ones(cold, tmp_path, way):
    cold.env |= {"GREENBOOK_WARM": way, "TMPDIR": str(tmp_path)}
    (cold.cwd / "a.csv").write_text("kind,amount\nx,10\nx,21\ny,4\n")

    def parent():
        if not cold.runtime.pids("data"):  # one that saw a file change as it loaded has left
            assert "31" in cold.run(*ASK, "amount by kind").stdout
        return cold.runtime.answering_parent("data")

    parent = psutil.Process(wait_until(parent, 120, "a warm parent for data"))
    assert "Warm engine for data: running" in cold.run("engine", "status").stdout
    assert not cold.runtime.pids("engine")
    assert (parent.num_threads(), has_loaded_duckdb(parent)) == (1, way == "fork")

    def answered_by_a_spare():
        terminal = cold.terminal(*ASK)
        terminal.say("amount by kind")
        assert "52" in terminal.text
        is_spare = cold.engine_of(terminal.pid).ppid() == parent.pid
        terminal.line("/exit")
        terminal.exit_status()
        return is_spare

    (cold.cwd / "a.csv").write_text("kind,amount\nx,31\nx,21\ny,4\n")
    wait_until(answered_by_a_spare, 120, "a loaded spare")
    wait_until(lambda: not list(Path(tmp_path).iterdir()), 15, "temporary folders to go")


@pytest.mark.skipif(sys.platform != "linux", reason="it reads a process's memory maps")
def test_the_plain_chat_loads_nothing_for_data(warm):
    assert warm.run("-m", "mock", "hi").status == 0
    (parent,) = map(psutil.Process, warm.runtime.pids("engine"))
    assert (has_loaded_duckdb(parent), warm.runtime.pids("data")) == (False, [])


@pytest.mark.slow
def test_the_sample_question_is_answered():
    code = (
        "from greenbook.chat.warm.data_warmup import *; import_modules();"
        "print(ask_sample_question().name)"
    )
    said = subprocess.check_output([sys.executable, "-c", code], text=True, timeout=120)
    assert said == "COMPLETE\n"
