"""What the command does not send, overwrite or run unless the user means it."""

import pytest

from greenbook.chat.terminal.line import InputLine
from tests.support.provider import MODELS
from tests.terminal.test_acting_on_files import calls, converse, edit, write

CHAT = MODELS["chat"]


@pytest.mark.slow
def test_an_attached_file_is_replaced_only_as_it_was_seen(greenbook, provider):
    a, b = greenbook.cwd / "a.md", greenbook.cwd / "b.md"
    a.write_bytes(b"milk\r\n")
    b.write_text("milk\n")
    greenbook.run("-m", CHAT, "-f", "a.md", "-f", "./b.md", "look")
    b.write_text("milk\nmine\n")
    provider.script(calls(write("a.md", "tea\n"), write("b.md", "tea\n")))
    greenbook.run("-c", "-T", "files", "--yes", "go")
    assert (a.read_text(), b.read_text()) == ("tea\n", "milk\nmine\n")
    assert "changed since" in provider.requests[-1].tool_results[-1]


@pytest.mark.slow
@pytest.mark.parametrize("window", [5000, 100_000])
def test_a_file_that_the_window_cut_has_not_been_seen(greenbook, provider, window):
    text = "".join(f"line number {number}\n" for number in range(1500))
    for name in "ab":
        (greenbook.cwd / name).write_text(name + text)
    provider.script(calls(("read_file", {"path": "b"})), calls(write("a", "x"), write("b", "x")))
    flags = ("-T", "files", "--yes", "--context-window", window)
    result = greenbook.run("-m", CHAT, *flags, "-f", "a", "go")
    assert result.status == 0, result.stderr
    replaced = [(greenbook.cwd / name).read_text() == "x" for name in "ab"]
    assert replaced == [window > 5000] * 2


@pytest.mark.slow
def test_with_tools_continue_stays_in_its_folder(greenbook, provider):
    def ask(folder, *arguments):
        (greenbook.cwd / folder).mkdir(exist_ok=True)
        greenbook.start("-m", CHAT, *arguments, cwd=greenbook.cwd / folder).communicate()
        return provider.requests[-1].text

    ask("a", "apples")
    assert "apples" not in ask("b", "-c", "-T", "files", "pears")
    assert "pears" in ask("a", "-c", "plums")
    sent = ask("a", "-c", "-T", "shell", "figs")
    assert "apples" in sent and "pears" not in sent


@pytest.mark.slow
def test_deny_beats_yes_in_every_tool(greenbook, provider):
    greenbook.config('permissions.deny = ["shell:touch *", "read_file:data/**", "list_files"]')
    (greenbook.cwd / "data").mkdir()
    (greenbook.cwd / "data/a").write_text("heron")
    provider.script(
        calls(
            ("read_file", {"path": "data/a"}),
            edit("data/a", "hero n", "x"),
            ("list_files", {}),
            ("shell", {"command": "echo a && touch made"}),
            ("search_files", {"pattern": "her"}),
        )
    )
    result = greenbook.run("-m", CHAT, "-T", "files", "-T", "shell", "--yes", "go")
    assert result.status == 0, result.stderr
    *denied, found = provider.requests[-1].tool_results
    assert ["config denies it" in each for each in denied] == [True] * 4
    assert found == "[No matches.]"
    assert not (greenbook.cwd / "made").exists()


@pytest.mark.slow
def test_always_saves_a_narrow_rule_and_typing_ahead_is_kept(greenbook, provider):
    (greenbook.cwd / ".env").write_text("PIN=1234")
    (greenbook.cwd / "private").mkdir()
    (greenbook.cwd / "private/diary").write_text("heron")
    wait = "until [ -e go ]; do sleep 0.05; done"
    commands = ("ls", "ls -a", "ls && touch made", wait)
    provider.script(
        calls(*(("shell", {"command": each}) for each in commands)),
        calls(("read_file", {"path": ".env"})),
        "done",
    )
    terminal = greenbook.terminal("-m", CHAT, "-T", "shell", "-T", "files")
    terminal.wait_for_prompt()
    terminal.line("What does the @private tag mean?")
    for question, answer in [
        ("Attach the folder private/", "n"),
        ('"ls"}?', "a"),
        ("allows shell:ls *. Save", "y"),
        ('touch made"}?', "ok but later"),
        ("Run it just as shown?", "n"),
        ('done"}?', "OK"),
    ]:
        terminal.wait_for(question)
        terminal.line(answer)
    terminal.wait_for('→ shell {"command": "until')
    terminal.send("y\rand th")
    (greenbook.cwd / "go").touch()
    terminal.wait_for("read .env, which may hold credentials?")
    terminal.line("n")
    terminal.wait_for("> and th")
    terminal.line("en")
    terminal.wait_for_prompt()
    sent = provider.requests[-1].body["messages"]
    assert [each["content"] for each in sent if each["role"] == "user"][1:] == ["y", "and then"]
    assert not any(word in str(provider.requests[-1].body) for word in ("PIN=", "heron"))
    assert not (greenbook.cwd / "made").exists()
    assert '"shell:ls *"' in (greenbook.home / "config.toml").read_text()


@pytest.mark.slow
def test_undo_brings_a_deleted_file_back_as_private_as_it_was(greenbook, provider):
    file = greenbook.cwd / "a"
    file.write_text("one\n")
    file.chmod(0o640)
    provider.script(calls(edit("a", "one", "two")), "done")
    terminal = greenbook.terminal("-m", CHAT, "-T", "files", "--yes")
    terminal.say("go")
    file.unlink()
    converse(terminal, "/undo", ("Put it back anyway?", "y"))
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("one\n", 0o640)


def test_a_rare_space_ends_a_mention_unless_the_name_has_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["Shot 9.41\u202fAM.png", "a.txt", "b.txt"]
    for name in names:
        (tmp_path / name).touch()
    line = InputLine.of("@Shot\\ 9.41\u202fAM.png, @a.txt\u3000@b.txt\u202f?", typed=True)
    assert line.mentions() == names
