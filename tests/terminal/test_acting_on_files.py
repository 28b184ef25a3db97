"""Approving, undoing and choosing tools, at a terminal."""

import pytest

from greenbook.core.config import Config, McpEntry
from greenbook.core.config.settings import expand_sets
from tests.support.provider import MODELS, Failure, Reply

CHAT = MODELS["chat"]


def calls(*each):
    return Reply(tool_calls=each)


def write(path, content):
    return "write_file", {"path": path, "content": content}


def edit(path, old, new):
    return "edit_file", {"path": path, "old_text": old, "new_text": new}


def converse(terminal, line, *exchanges):
    """Type a line, answer each question that follows, and wait for the prompt."""
    terminal.wait_for_prompt()
    seen = [" ".join(terminal.text.split()).count(question) for question, _ in exchanges]
    terminal.line(line)
    for count, (question, answer) in zip(seen, exchanges, strict=True):
        terminal.wait_for(question, count + 1)
        terminal.line(answer)
    terminal.wait_for_prompt()


@pytest.mark.slow
def test_diffs_a_reason_and_undo_in_another_process(greenbook, provider):
    file = greenbook.cwd / "a.txt"
    file.write_bytes(b"one\r\ntwo\r\n")
    provider.script(
        calls(
            ("read_file", {"path": "a.txt"}),
            edit("a.txt", "one", "1\x1b[2J"),
            edit("a.txt", "two", "2\n2b"),
            write("x/y/new.txt", "new\n"),
            write("long.txt", "".join(f"row {number}\n" for number in range(320))),
            ("search_files", {"pattern": "2b"}),
        )
    )
    terminal = greenbook.terminal("-m", CHAT, "-T", "files")
    converse(
        terminal,
        "go",
        ("Change a.txt (+1 -1)?", "y"),
        ("Change a.txt (+2 -1)?", "yes"),
        ("Create x/y/new.txt (+1 -0)?", "y"),
        ("[21 more lines are not shown.] Create long.txt", "v"),
        ("+row 319 Create long.txt", "No, keep it shorter"),
    )
    assert "\x1b[31m-one\x1b[0m\r\n\x1b[32m+1␛[2J\x1b[0m" in terminal.raw
    assert file.read_bytes() == b"1\x1b[2J\r\n2\r\n2b\r\n"
    *_, denied, found = provider.requests[-1].tool_results
    assert "The user denied this call. keep it shorter" in denied
    assert found == "a.txt:3:2b"
    terminal.close()

    terminal = greenbook.terminal("-c")
    terminal.wait_for("This chat had tools that are off now: files. /tools on")
    converse(terminal, "/undo", ("Put these 2 files back?", "y"))
    assert file.read_bytes() == b"one\r\ntwo\r\n"
    assert list(greenbook.cwd.iterdir()) == [file]


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("--no-save",)])
def test_going_back_never_loses_a_later_change_in_silence(greenbook, provider, flags):
    a, b = greenbook.cwd / "a", greenbook.cwd / "b"
    a.write_text("start\n")
    terminal = greenbook.terminal("-m", CHAT, "-T", "files", "--yes", *flags)
    provider.script(calls(edit("a", "start", "first"), write("b", "first\n")), "done")
    terminal.say("one")
    a.write_text("first\nmine\n")
    provider.script(calls(("read_file", {"path": "a"}), edit("a", "first", "second")), "done")
    terminal.say("two")

    provider.script(calls(("read_file", {"path": "a"}), edit("a", "first", "again")), "done")
    converse(terminal, "/retry", ("Put this file back?", "y"))
    assert a.read_text() == "again\nmine\n"

    terminal.line("/undo 2")
    terminal.wait_for("Put this file back?", 2)
    terminal.line("y")
    terminal.wait_for("-mine +start a has other changes too")
    terminal.send("\x03")
    assert b.exists()
    converse(terminal, "/undo 2", ("delete b Put this", "y"), ("Put it back anyway?", "n"))
    terminal.wait_for("Took back turns 1 to 2")
    assert (a.read_text(), b.exists()) == ("again\nmine\n", False)


@pytest.mark.slow
def test_a_change_outlives_a_window_that_is_closed_in_mid_turn(greenbook, provider):
    provider.script(calls(write("a", "a"), write("b", "b")))
    terminal = greenbook.terminal("-m", CHAT, "-T", "files", "-i", "go")
    terminal.wait_for("Create a")
    terminal.line("y")
    terminal.wait_for("Create b")
    terminal.close()
    terminal = greenbook.terminal("-c")
    converse(terminal, "/edit 1 try again", ("Put this file back?", "y"))
    assert list(greenbook.cwd.iterdir()) == []


@pytest.mark.slow
def test_a_later_command_knows_what_the_model_read(greenbook, provider):
    file = greenbook.cwd / "a"
    file.write_text("one\n")
    provider.script(calls(("read_file", {"path": "a"}), write("b", "b")))
    first = greenbook.run("-m", CHAT, "-T", "files", "read")
    assert "write_file was denied: there is no terminal" in first.stderr
    file.write_text("mine\n")
    provider.script(calls(write("a", "two\n")))
    second = greenbook.run("-c", "-T", "write_file", "--yes", "write")
    assert "changed since you read it" in provider.requests[-1].tool_results[-1]
    assert "add -T files" in " ".join(second.stderr.split())
    assert (file.read_text(), list(greenbook.cwd.iterdir())) == ("mine\n", [file])
    assert "seen_file" not in str(provider.requests[-1].body)


@pytest.mark.slow
def test_a_command_is_shown_in_lines_and_its_output_as_it_comes(greenbook, provider):
    script = "echo st''art\nprintf 'wai''ting'\nuntil [ -e go ]; do sleep 0.05; done; seq 99999"
    provider.script(calls(("shell", {"command": "find ."}), ("shell", {"command": script})))
    terminal = greenbook.terminal("-m", CHAT, "-T", "shell", "-i", "go")
    terminal.wait_for('"find ."}?')
    terminal.line("no, use git ls-files")
    terminal.wait_for("command:\n  │ echo st''art\n  │ printf")
    terminal.wait_for("with these arguments?")
    terminal.line("y")
    terminal.wait_for("\nwaiting")
    (greenbook.cwd / "go").touch()
    terminal.wait_for("  99999\n  [exit status 0]")
    terminal.wait_for_prompt()
    denied, output = provider.requests[-1].tool_results
    assert denied == "The user denied this call. use git ls-files"
    assert output.endswith("99999\n[exit status 0]")


@pytest.mark.slow
def test_an_approval_shows_characters_that_take_no_room(greenbook, provider):
    write = ("write_file", {"path": "a", "content": "is_admin\u200b = 1\n"})
    provider.script(Reply(tool_calls=[write, ("shell", {"command": "echo \U000e0041"})]), "done")
    terminal = greenbook.terminal("-m", CHAT, "-T", "files", "-T", "shell")
    converse(terminal, "go", ("+is_admin<U+200B> = 1", "n"), ("echo <U+E0041>", "n"))
    assert not (greenbook.cwd / "a").exists()


@pytest.mark.slow
def test_calls_in_one_reply_run_in_their_order(greenbook, provider):
    provider.script(
        calls(
            write("a", "one\n"),
            ("shell", {"command": "cp a b"}),
            edit("b", "one", "two"),
            ("read_file", {"path": "b"}),
            ("shell", {"command": "cat a b"}),
        )
    )
    terminal = greenbook.terminal("-m", CHAT, "-T", "files", "-T", "shell")
    questions = ("Create a", '"cp a b"}?', '"cat a b"}?', "Change b")
    converse(terminal, "go", *((question, "y") for question in questions))
    assert provider.requests[-1].tool_results[-2:] == ["two\n", "one\ntwo\n[exit status 0]"]


@pytest.mark.slow
def test_tools_are_listed_and_switched(greenbook, provider):
    def offered():
        terminal.say("hi")
        return {tool["function"]["name"] for tool in provider.requests[-1].body.get("tools", [])}

    (greenbook.cwd / "own.py").write_text("def mine() -> str: return 'x'")
    terminal = greenbook.terminal("-m", CHAT, "--chat", "a")
    for line in ("/tools", "/tools files own.py:mine", "/tools shel", "/tools off shell"):
        terminal.say(line)
    for shown in ("No tools are on", "Did you mean 'shell'", "'shell' is not on"):
        terminal.wait_for(shown)
    assert "search_files  does not ask\nwrite_file    asks first" in terminal.text
    terminal.say("/tools off write_file edit_file")
    assert offered() == {"read_file", "list_files", "search_files", "mine"}

    terminal = greenbook.shell("mkdir other; cd other; exec greenbook --chat a")
    assert offered() == set()
    terminal.say("/tools on")
    assert offered() == {"read_file", "list_files", "search_files", "mine"}
    terminal.say("/tools off mine files")
    assert offered() == set()


def test_a_server_named_files_takes_the_place_of_the_set():
    config = Config(mcpServers={"files": McpEntry(command="serve")})
    assert expand_sets(["files", "read_file"], config) == ["files", "read_file"]


@pytest.mark.slow
def test_retry_with_another_model_and_undo_with_a_count(greenbook, provider):
    terminal = greenbook.terminal("-m", "mock")
    for line in ("one", "two", "/undo 3", "/undo x", "/retry nosuch:model"):
        terminal.say(line)
    terminal.wait_for("Give a number from 1 to 2", 2)
    provider.script(Failure(401))
    terminal.say(f"/retry {CHAT}")
    terminal.wait_for("The model is mock again")
    for line in (f"/retry {CHAT}", "three", "/undo 2", "four"):
        terminal.say(line)
    questions = [request.text.split("\n")[::2] for request in provider.requests[1:]]
    assert questions == [["one", "two"], ["one", "two", "three"], ["one", "four"]]
