"""`greenbook -e`"""

import base64
import re
import shutil
import threading

import pytest

from greenbook.chat.terminal.proposal import command_in
from greenbook.core.errors import GreenbookError
from tests.support.provider import MODELS, Reply

ASK = ("-m", MODELS["chat"], "-e")
MENU = "[c]opy or [q]uit:"


@pytest.mark.parametrize(
    ("reply", "command"),
    [
        ("du -ah . | sort -h", None),
        ("echo `date`", None),
        ("LC_ALL=C sort a.txt", None),
        ("not-installed -i a.mp4 b.gif", None),
        ("git add .", None),
        ("echo All done.", None),
        ('for f in *.txt; do\n    mv "$f" old\ndone', None),
        ("cat > a <<EOF\nDear Ann,\nIt is late.\nEOF", None),
        ('git commit -m "Fix\n\nIt was wrong."', None),
        ("```bash\nls -l\n```", "ls -l"),
        ("```\r\nls \\\r\n  -l\r\n```\r\n", "ls \\\n  -l"),
        ("Sure:\n\n```sh\nls\n```\nOr, to delete them:\n```sh\nrm *\n```", "ls"),
        ("1. Run this:\n   ```zsh\n   ls -S\n   ```", "ls -S"),
        ("```json\n{}\n```\n```shell\nls\n```", "ls"),
        ("```console\n$ wc -l a\n3 a\n```", "wc -l a"),
        ("$ ls", "ls"),
        ("```sh\n# list them\n$ ls\n```", "ls"),
        ("bash\nls", "ls"),
        ("ls\n\nthis lists all the files here", "ls"),
        ("Try `not-installed -i a b` for that.", "not-installed -i a b"),
        ("`not-installed a`\nThis converts it.", "not-installed a"),
        ("`ls -l`", "ls -l"),
        ("```ls -l```", "ls -l"),
        ("Use `du -sh *`, where `du` adds up sizes and `-h` rounds them.", "du -sh *"),
        ("Find them with:\n\nfind . -size +1G\n\nThis lists them.", "find . -size +1G"),
        ("次のコマンドです:\nls -l", "ls -l"),
    ],
)
def test_the_command_is_found(reply, command):
    assert command_in(reply) == (command or reply)


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "I can't help with that.",
        "sorry, that is not possible",
        "lo siento, no puedo ayudar con eso",
        "Never run `rm -r old` here.",
        "The `rm` command can do that.",
        "```sh\ncat > a.md <<EOF\n```py\nx\n```\nEOF\n```",
        "Which folder do you mean?",
        "Run `ls` or else `rm -r old`.",
        "First:\ncd build\nThen:\nrm -r *",
        "```python\nimport os\n```",
        "```sh\n# there is no such command\n```",
        "```sh\nrm -r /tmp/",
        "```sh\nrm -r old #\x1b[2K\x1b[Gls\n```",
        "rm -r old\rls",
        "rm \u202eold",
        "rm a\u00a0b",
        "rm a\u200bb",
    ],
)
def test_what_is_unclear_or_hidden_is_no_command(reply):
    with pytest.raises(GreenbookError, match="Ask again"):
        command_in(reply)


def test_without_a_terminal_it_prints_and_runs_nothing(greenbook, provider):
    provider.script("Careful:\n```sh\ntouch made\n```", Reply("rm -r /tmp/", end="length"))
    bash = {"SHELL": shutil.which("bash")}
    result = greenbook.run(*ASK, "-y", "make this", stdin="a $file", env=bash)
    assert (result.status, result.stdout) == (0, "touch made\n")
    assert "Careful" in result.stderr
    assert not (greenbook.cwd / "made").exists()
    assert re.match(r"make this\n\na \$file\n\n.*bash .*(Linux|macOS)", provider.requests[0].text)
    cut = greenbook.run(*ASK, "clean up")
    assert (cut.status, cut.stdout) == (3, "")


def test_keys_typed_ahead_and_yes_run_nothing(greenbook, provider):
    gate = threading.Event()
    provider.script(Reply([None, "touch made"], gate=gate))
    terminal = greenbook.terminal(*ASK, "-y", "make it")
    terminal.send("r\rr")
    terminal.wait_for("r\nr")
    gate.set()
    terminal.wait_for(MENU)
    terminal.line("")
    assert terminal.exit_status() == 130
    assert not (greenbook.cwd / "made").exists()


@pytest.mark.slow
def test_explain_edit_and_run_after_piped_input(greenbook, provider):
    provider.script("```sh\nread -r word\necho $word > out\n```", "It **writes** a word.")
    terminal = greenbook.shell(f"echo notes | greenbook {' '.join(ASK)} save a word")
    terminal.wait_for("Run these 2 lines?")
    terminal.line("x")
    terminal.wait_for("It writes a word.")
    terminal.wait_for(MENU, 2)
    assert "echo $word > out" in provider.requests[1].messages[-1][1]
    terminal.line("e")
    terminal.wait_for("$ read")
    terminal.line("; exit 7")
    terminal.wait_for(MENU, 3)
    assert not (greenbook.cwd / "out").exists()
    terminal.line("r")
    terminal.line("typed")
    assert terminal.exit_status() == 7
    assert (greenbook.cwd / "out").read_text() == "typed\n"


def test_ctrl_c_is_for_the_running_command(greenbook, provider):
    provider.script("trap 'exit 9' INT; echo $((40 + 2))x; while :; do sleep 0.05; done")
    terminal = greenbook.terminal(*ASK, "wait", env={"SHELL": "/no/such/shell"})
    terminal.wait_for(MENU)
    terminal.line("run")
    terminal.wait_for("42x")
    terminal.send("\x03")
    assert terminal.exit_status() == 9


def test_copy(greenbook, provider):
    provider.script("`touch made`")
    terminal = greenbook.terminal(*ASK, "make it", env={"SSH_TTY": "1", "TMUX": None})
    terminal.wait_for(MENU)
    terminal.line("c")
    assert terminal.exit_status() == 0
    assert base64.b64decode(re.search(r"\x1b]52;c;(.*?)\a", terminal.raw)[1]) == b"touch made"
    assert not (greenbook.cwd / "made").exists()


@pytest.mark.parametrize("more", [[], ["-x", "go"], ["-T", "shell", "go"], ["--json", "go"]])
def test_bad_usage_sends_nothing(greenbook, provider, more):
    result = greenbook.run(*ASK, *more)
    assert (result.status, result.stdout, provider.requests) == (2, "", [])
    assert "-e" in result.stderr
