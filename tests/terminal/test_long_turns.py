import json

import pytest

from tests.support.provider import MODELS, Failure, Reply

pytestmark = pytest.mark.slow
CHAT = MODELS["chat"]
LISTS = Reply(tool_calls=[("list_files", {})])


@pytest.mark.parametrize(("flags", "steps"), [([], 3), (["--max-steps", "28"], 28)])
def test_with_no_terminal_a_turn_stops_at_its_limit_even_with_yes(
    greenbook, provider, flags, steps
):
    greenbook.config("max_steps = 3")
    provider.default = lambda request: LISTS
    result = greenbook.run("-m", CHAT, "-T", "list_files", "--yes", *flags, "look")
    assert result.status != 0
    assert f"after {steps} steps" in result.stderr
    assert len(provider.requests) == steps


def test_a_terminal_asks_at_the_limit_and_continue_takes_up_the_work(greenbook, provider):
    provider.script(*[LISTS] * 4, Reply("All done."))
    terminal = greenbook.terminal("-m", CHAT, "-T", "list_files", "--max-steps", "2")
    terminal.wait_for_prompt()
    terminal.line("look")
    terminal.wait_for("taken 2 steps")
    terminal.line("y")
    terminal.wait_for("taken 4 steps")
    terminal.line("n")
    terminal.wait_for("--max-steps raises")
    terminal.say("/continue")
    assert "All done." in terminal.text
    assert json.dumps(provider.requests[4].body).count('"role": "tool"') == 4


def test_continue_keeps_the_files_of_a_turn_that_wrote_no_prose(greenbook, provider):
    writes = Reply(tool_calls=[("write_file", {"path": "new.txt", "content": "kept"})])
    provider.script(writes, Failure(400), Reply("All done."))
    terminal = greenbook.terminal("-m", CHAT, "-T", "files", "--yes")
    terminal.say("write it")
    terminal.say("/continue")
    assert "All done." in terminal.text
    assert (greenbook.cwd / "new.txt").read_text() == "kept"
    assert "new.txt" in json.dumps(provider.requests[-1].body["messages"])


def test_a_command_that_times_out_gives_its_output_so_far(greenbook, provider):
    greenbook.config("tool_timeout = 2")
    provider.script(Reply(tool_calls=[("shell", {"command": "echo test $((6 * 7)); sleep 60"})]))
    assert greenbook.run("-m", CHAT, "-T", "shell", "--yes", "run it").status == 0
    result = provider.requests[-1].body["messages"][-1]["content"]
    assert "time limit" in result
    assert "test 42" in result
