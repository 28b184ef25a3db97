import shutil

import pytest

from greenbook.cli.completion import candidates
from greenbook.core.config.templates import Template, save_template
from greenbook.core.logbook.store import ChatInfo, Logbook

SHELLS = {
    "bash": ("bash --norc", 'eval "$(greenbook completion bash)"'),
    "zsh": ("zsh -f", 'eval "$(greenbook completion zsh)"'),
    "fish": ("fish --no-config", "greenbook completion fish | source"),
}


@pytest.fixture
def home(greenbook, monkeypatch):
    monkeypatch.setenv("GREENBOOK_HOME", str(greenbook.home))
    greenbook.config('personas.reviewer.system = "Review."')
    save_template(Template("french", prompt="In French: $input"))
    with Logbook.open(write=True) as book, book.writing():
        book.saved(ChatInfo(name="tea $time", model="ollama:qwen3"))
    return greenbook


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("doc", ["doctor"]),
        ("chats sh", ["show"]),
        ("chats show t", ["tea $time"]),
        ("--resume t", ["tea $time"]),
        ("--pers", ["--persona"]),
        ("--persona=r", ["--persona=reviewer"]),
        ("-o te", ["temperature="]),
        ("completion z", ["zsh"]),
        ("what is doc", []),
        ("--schema s", None),
        ("--model=wen3", ["--model=ollama:qwen3"]),
        ("-t f", ["french"]),
        ("templates show f", ["french"]),
    ],
)
def test_candidates(home, line, expected):
    *before, word = line.split()
    assert candidates(before, word) == expected


@pytest.mark.slow
@pytest.mark.parametrize("shell", SHELLS)
def test_tab_in_a_real_shell(home, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    start, load = SHELLS[shell]
    (home.cwd / "shape.json").touch()
    terminal = home.shell(f"exec {start}", cols=160, env={"HOME": home.cwd})
    terminal.line(f"{load}; printf 'load%s\\n' ed")
    terminal.wait_for("loaded")
    terminal.send("greenbook")
    for typed, completed in (
        (" -m ollama:q", "-m ollama:qwen3"),
        ("--chat te", r"--chat tea\ \$time"),
        ("-m wen3", "time -m ollama:qwen3"),
        ("--schema sha", "--schema shape.json"),
    ):
        terminal.send(typed + "\t")
        terminal.wait_for(completed)
    terminal.send("\x15exit\r")
    assert terminal.exit_status() == 0
