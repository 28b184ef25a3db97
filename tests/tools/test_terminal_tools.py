import os
from contextlib import suppress

import psutil
import pytest

from greenbook.agent.tools.toolbox import Toolbox
from greenbook.core.config import Config
from greenbook.core.errors import InputError
from tests.support.provider import MODELS, Reply
from tests.support.waiting import wait_until

CHAT = MODELS["chat"]
SLEEPS = "sleep 600 & sleep 600"
OWN = """
import sys, time

def odd(how: str):
    if how == "raise": raise KeyError("lost")
    if how == "exit": sys.exit(3)
    if how == "block": time.sleep(600)
    if how == "object": return object()
    return {"rows": list(range(100_000))}
"""


def shell(*commands):
    return Reply(tool_calls=[("shell", {"command": command}) for command in commands])


def sleepers(greenbook):
    count = 0
    for process in greenbook.processes():
        with suppress(psutil.Error):
            count += process.name() == "sleep"
    return count


@pytest.mark.slow
def test_no_yes_always_and_an_interrupt(greenbook, provider):
    terminal = greenbook.terminal("-m", CHAT, "-T", "shell")
    for answer in ("no", "yes", "always"):
        provider.script(shell(f"touch {answer}"), "done")
        terminal.wait_for_prompt()
        terminal.line("go")
        terminal.wait_for(f'Run shell with {{"command": "touch {answer}"}}?')
        terminal.line(answer)
    terminal.wait_for("now allows shell:touch always. Save")
    terminal.line("n")
    provider.script(shell("touch always", SLEEPS))
    terminal.wait_for_prompt()
    terminal.line("sleep")
    terminal.wait_for('sleep 600"}?')
    terminal.line("y")
    wait_until(lambda: sleepers(greenbook) == 2)
    terminal.send("\x03")
    wait_until(lambda: not sleepers(greenbook))
    provider.script(shell("cat; tty; exit 7"), "done")
    terminal.wait_for_prompt()
    terminal.line("go on")
    terminal.wait_for('exit 7"}?')
    terminal.line("y")
    terminal.wait_for_prompt()

    assert sorted(file.name for file in greenbook.cwd.iterdir()) == ["always", "yes"]
    results = provider.requests[-1].tool_results
    assert "denied" in results[0]
    assert results[-1] == "not a tty\n[exit status 7]"
    assert not any(request.rejected for request in provider.requests)


@pytest.mark.slow
def test_with_no_terminal_shell_is_denied_and_files_stay_in_the_folder(greenbook, provider):
    (greenbook.home / "private").write_text("not for the model")
    (greenbook.cwd / "link").symlink_to(greenbook.home)
    (greenbook.cwd / "notes").write_text("café", encoding="utf-16")
    (greenbook.cwd / "long").write_text("x" * 40_000 + "end")
    os.mkfifo(greenbook.cwd / "pipe")
    outside = "outside the working folder"
    cases = [
        ("read_file", {"path": "notes"}, "café"),
        ("read_file", {"path": "long"}, "offset=29800"),
        ("read_file", {"path": "long", "offset": 29800}, "xend"),
        ("read_file", {"path": "link/private"}, outside),
        ("read_file", {"path": "../home/private"}, outside),
        ("read_file", {"path": str(greenbook.home / "private")}, outside),
        ("read_file", {"path": "pipe"}, "not an ordinary file"),
        ("list_files", {"path": "link"}, outside),
        ("list_files", {}, "link\nlong\nnotes\npipe"),
        ("shell", {"command": "touch made"}, "denied"),
    ]
    provider.script(Reply(tool_calls=[case[:2] for case in cases]))
    result = greenbook.run("-m", CHAT, "-Tread_file", "-Tlist_files", "-Tshell", "go")
    assert result.status == 0, result.stderr
    assert "--yes" in result.stderr
    assert not (greenbook.cwd / "made").exists()
    for (*_, expected), got in zip(cases, provider.requests[-1].tool_results, strict=True):
        assert expected in got


@pytest.mark.slow
def test_faults_and_limits_reach_the_model_and_the_chat_goes_on(greenbook, provider):
    greenbook.config("tool_timeout = 3")
    (greenbook.cwd / "own.py").write_text(OWN)
    cases = [
        ("odd", {"how": "raise"}, "KeyError"),
        ("odd", {"how": "exit"}, "SystemExit"),
        ("odd", {"how": "block"}, "time limit of 3 s"),
        ("odd", {"how": "object"}, "'odd' ran, but its result cannot be sent"),
        ("odd", {"how": "big"}, "Output cut"),
        ("shell", {"command": SLEEPS}, "time limit of 3 s"),
        ("shell", {"command": "seq 100000"}, "100000\n[exit status 0]"),
        ("shell", {"command": "sleep 600 & echo left"}, "left\n[exit status 0]"),
    ]
    provider.script(Reply(tool_calls=[case[:2] for case in cases]))
    result = greenbook.run("-m", CHAT, "-T", "own.py:odd", "-T", "shell", "--yes", "go")
    assert result.status == 0, result.stderr
    assert "✗ odd: No result within" in result.stderr
    for (*_, expected), got in zip(cases, provider.requests[-1].tool_results, strict=True):
        assert expected in got
        assert len(got) < 31_000

    provider.default = lambda request: Reply(tool_calls=[("list_files", {})])
    before = len(provider.requests)
    assert greenbook.run("-c", "-T", "list_files", "loop").status != 0
    assert len(provider.requests) - before == 25
    assert not any(request.rejected for request in provider.requests)


@pytest.mark.slow
def test_a_killed_front_takes_the_command_with_it(greenbook, provider):
    provider.script(shell(SLEEPS))
    front = greenbook.start("-m", CHAT, "-T", "shell", "--yes", "go")
    wait_until(lambda: sleepers(greenbook) == 2)
    front.kill()
    wait_until(lambda: not sleepers(greenbook))


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'read_file'"):
        Toolbox(["readfile"], Config())
