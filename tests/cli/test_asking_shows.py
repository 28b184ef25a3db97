"""What `metrics ask` shows beside its answer."""

import pytest

from tests.support.provider import MODELS, Reply

pytestmark = pytest.mark.slow


def write_catalog(folder):
    (folder / "a.csv").write_text("genre,x\nR&B/Soul,3\nAlternative & Punk,2\n")
    (folder / "a.yaml").write_text(
        "metric: {name: revenue, source: a.csv, numerator: SUM(x)}\n---\n"
        "slice: {name: genre, where: genre}"
    )


def test_a_pipe_gets_labels_as_written_and_no_tool_calls(greenbook):
    write_catalog(greenbook.cwd)
    result = greenbook.run("metrics", "ask", "-m", "mock", "revenue by genre")
    assert "R&B/Soul" in result.stdout
    assert "Alternative & Punk" in result.stdout
    assert "\\" not in result.stdout
    assert "query_metrics" not in result.stderr


def test_the_bots_own_calls_are_kept_for_trace(greenbook):
    write_catalog(greenbook.cwd)
    terminal = greenbook.terminal("metrics", "ask", "-m", "mock")
    terminal.say("revenue by genre")
    assert "query_metrics" not in terminal.text
    terminal.say("/trace")
    assert "query_metrics" in terminal.text


def test_the_users_own_tools_are_shown(greenbook, provider):
    write_catalog(greenbook.cwd)
    (greenbook.cwd / "own.py").write_text("def target() -> int:\n    return 55\n")
    provider.script(Reply(tool_calls=[("search_catalog", {"words": "revenue"}), ("target", {})]))
    greenbook.config('tools = ["shell"]')
    words = ("metrics", "ask", "-m", MODELS["chat"], "-T", "own.py:target", "--yes")
    result = greenbook.run(*words, "how are we doing?")
    assert "→ target" in result.stderr
    assert "search_catalog" not in result.stderr
    assert "shell" not in provider.requests[0].tools
    assert "Working folder" not in provider.requests[0].system
