import json
import os
import shutil
import subprocess

import pytest

MESSAGES = [
    {"role": "system", "content": "be brief", "created_at": "2023-05-08T13:56:00+00:00"},
    {"role": "assistant", "content": "Welcome", "created_at": "2023-05-08T13:57:00+00:00"},
    {"role": "user", "content": "one", "created_at": "2023-05-08T13:58:00+00:00"},
    {"role": "user", "content": "two 二", "created_at": "2023-05-08T13:59:00+02:00"},
    {"role": "assistant", "content": "three", "created_at": "2023-05-09T10:00:00+00:00"},
]


def imported(greenbook, document, name="old", encoding="utf-8"):
    path = greenbook.cwd / "chat.json"
    path.write_text(document if isinstance(document, str) else json.dumps(document), encoding)
    return greenbook.run("chats", "import", path, "--name", name)


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_import_then_export_gives_the_same_messages(greenbook, encoding):
    assert imported(greenbook, {"messages": MESSAGES}, encoding=encoding).stdout == "old\n"
    assert greenbook.export("old") == MESSAGES
    assert greenbook.run("chats", "list").stdout.split()[0] == "old"
    assert "User: two 二\nAssistant: three" in greenbook.run("chats", "show", "old").stdout


@pytest.mark.slow
def test_an_imported_chat_goes_on_even_if_it_does_not_alternate(greenbook, provider):
    imported(greenbook, {"messages": MESSAGES})
    assert greenbook.run("--chat", "old", "-m", "anthropic:claude-haiku-4-5", "four").status == 0
    assert provider.requests[0].text.split("\n")[-5:] == [
        "Welcome",
        "one",
        "two 二",
        "three",
        "four",
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ("{oops", "not valid JSON"),
        ({"chat": 1}, "holds no chat"),
        ({"messages": [MESSAGES[2], {"role": "usr", "content": "x"}]}, "Message 2"),
        ({"messages": [{"role": "user", "content": "x", "created_at": "May"}]}, "ISO time"),
    ],
)
def test_a_bad_file_adds_nothing(greenbook, document, cause):
    result = imported(greenbook, document)
    assert result.status == 2
    assert cause in result.stderr
    assert greenbook.run("chats", "list").stdout == ""


@pytest.mark.slow
def test_rename_search_and_delete(greenbook):
    imported(greenbook, {"messages": MESSAGES})
    imported(greenbook, {"messages": MESSAGES}, name="copy")
    assert greenbook.run("chats", "rename", "old", "copy").status == 2
    assert greenbook.run("chats", "rename", "old", "new").status == 0
    assert greenbook.run("chats", "delete", "copy").status == 0
    found = greenbook.run("chats", "search", "-three", env={"TZ": "UTC"})
    assert found.stdout == "new  turn 3  2023-05-08 11:59  one\n  two 二 three\n"


@pytest.mark.slow
def test_delete_asks_and_wipes_while_another_chat_is_open(greenbook):
    imported(greenbook, [{"role": "user", "content": "zqxjkvw"}])
    other = greenbook.terminal("-m", "mock")
    other.say("hello")
    for answer, status in (("", 1), ("y", 0)):
        terminal = greenbook.terminal("chats", "delete", "old")
        terminal.wait_for("[y/N]")
        terminal.line(answer)
        assert terminal.exit_status() == status
        files = [path for path in greenbook.home.rglob("*") if path.is_file()]
        assert any(b"qxjkvw" in path.read_bytes() for path in files) == (answer != "y")
    other.say("again")
    assert "turn 2" in greenbook.run("chats", "search", "again").stdout


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="there is no chromium on PATH")
def test_in_a_browser_the_chats_text_stays_text(greenbook, tmp_path):
    markup = "</title><script>document.body.append('r' + 'an')</script><img src=x.png>"
    reply = f"{markup}\n\n**bold** ![p](p.png) [link](javascript:void(0))"
    imported(greenbook, [{"role": "user", "content": markup}, MESSAGES[4] | {"content": reply}])
    page = tmp_path / "chat.html"
    html = greenbook.run("chats", "export", "old", "--format", "html").stdout
    # This script is outside the chat's text, so only the page's policy can stop it.
    page.write_text(html + "<script>document.body.append('poli' + 'cy failed')</script>", "utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking "
    flags += "disable-component-update disable-sync dump-dom" + " no-sandbox" * (os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "<strong>bold</strong>" in dom
    assert dom.count("&lt;img src=x.png&gt;") == 2
    assert dom.count("<script") == 1
    for sign in ("<img", 'href="javascript', "policy failed"):
        assert sign not in dom


@pytest.mark.slow
def test_another_logbook_is_used_in_place_of_your_own(greenbook):
    imported(greenbook, {"messages": MESSAGES}, name="mine")

    def other(*arguments):
        return greenbook.run("chats", "--logbook", "app.db", *arguments)

    missing = other("list")
    assert missing.status == 2 and "There is no file app.db" in missing.stderr
    assert other("import", "chat.json", "--name", "theirs").stdout == "theirs\n"
    assert [line.split()[0] for line in other("list").stdout.splitlines()] == ["theirs"]
    assert "theirs" in other("search", "three").stdout
    assert other("show", "mine").status == 2
    assert other("delete", "--yes", "theirs").status == 0
    assert not other("list").stdout
    assert greenbook.export("mine") == MESSAGES
    refused = greenbook.run("chats", "--logbook", "chat.json", "delete", "--yes", "mine")
    assert refused.status == 1 and "left untouched" in refused.stderr
