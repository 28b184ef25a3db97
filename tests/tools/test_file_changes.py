"""What write_file and edit_file do to the bytes on disk, and what they refuse without asking."""

import asyncio
import codecs
import os
import random
import struct

import pytest
from pydantic_ai import ModelRequest, RunContext, RunUsage, ToolReturnPart
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.models.test import TestModel

from greenbook.agent.tools.editing import MAX_FILE_BYTES, edit_file, write_file
from greenbook.agent.tools.files import read_file
from greenbook.agent.tools.seen_files import note_sent
from greenbook.agent.tools.text_file import TextFile
from greenbook.core.host import current_tool_host
from greenbook.core.text.diffs import unified_diff

KEY = "sk-81Qm4TvB7nLp2Kd9Zx"


class User:
    """Says yes, after doing `meanwhile`."""

    def __init__(self):
        self.asked, self.meanwhile = [], lambda: None
        self.ctx = RunContext(deps=None, model=TestModel(), usage=RunUsage(), run_id=os.urandom(8))

    async def approve(self, request):
        self.asked.append(request)
        self.meanwhile()
        return True

    def report(self, event):
        pass

    def call(self, tool, *arguments):
        """One call, whose result the model gets before it makes the next."""
        result = asyncio.run(tool(self.ctx, *arguments))
        part = ToolReturnPart(tool.__name__, result.return_value, metadata=result.metadata)
        self.ctx.messages += [ModelRequest([part])]
        note_sent(self.ctx, self.ctx.messages)
        return result.return_value


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("SERVICE_TOKEN", KEY)
    return tmp_path / "work"


@pytest.fixture
def user(folder):
    token = current_tool_host.set(user := User())
    yield user
    current_tool_host.reset(token)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (b"", "cp1252"),
        (b"", "utf-16-be"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (codecs.BOM_UTF32_LE, "utf-32-le"),
        (codecs.BOM_UTF32_BE, "utf-32-be"),
    ],
)
def test_encoding_mark_line_ends_and_mode_stay(user, folder, mark, encoding, end):
    def stored(text):
        return mark + text.replace("\n", end).encode(encoding)

    file = folder / "a"
    file.write_bytes(stored("café\none\ntwo"))
    file.chmod(0o751)
    user.call(edit_file, "a", "café\none", "thé\n1\r\n1½")
    assert file.read_bytes() == stored("thé\n1\n1½\ntwo")
    user.call(read_file, "a")
    user.call(write_file, "a", "où\nnew\n")
    assert file.read_bytes() == stored("où\nnew\n")
    assert file.stat().st_mode & 0o777 == 0o751
    assert [each.name for each in folder.iterdir()] == ["a"]


@pytest.mark.slow
def test_each_line_keeps_its_own_end(user, folder):
    (folder / "a").write_bytes(b"a\r\nb\nc\r\nd\re\n")
    user.call(edit_file, "a", "b\nc", "B\nc\nC")
    assert (folder / "a").read_bytes() == b"a\r\nB\nc\r\nC\r\nd\re\n"

    lines = [f"line {number}" + ("\r\n" if number % 3 else "\n") for number in range(20_000)]
    (folder / "long").write_bytes("".join(["x\n", *lines, "x\n"]).encode())
    user.call(edit_file, "long", "x\n", "", True)
    assert (folder / "long").read_bytes() == "".join(lines).encode()


def test_any_text_reads_back_from_mixed_line_ends():
    chance = random.Random(1)
    for _ in range(2000):
        data = "".join(chance.choices(["a", "b", "\n", "\r", "\r\n"], k=chance.randrange(12)))
        old = TextFile.decode(data.encode(), "a")
        text = "".join(chance.choices("ab\n", k=chance.randrange(12)))
        assert TextFile.decode(old.encode(text), "a").text == text
        assert old.encode(old.text) == data.encode()


def test_a_diff_has_context_and_shows_a_missing_newline():
    before = "".join(f"{number}\n" for number in range(10_000))
    diff = unified_diff(before, before.replace("\n5\n", "\nfive\n").removesuffix("\n"))
    assert diff == (
        "@@ -3,7 +3,7 @@\n 2\n 3\n 4\n-5\n+five\n 6\n 7\n 8\n"
        "@@ -9997,4 +9997,4 @@\n 9996\n 9997\n 9998\n-9999\n+9999\n\\ No newline at end of file\n"
    )


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (("code", "def f():\n\treturn 1", "x"), "line 1:\ndef f():\n    return 1"),
        (("code", "zzzz", "x"), "not in the file"),
        (("code", "return", "x"), "lines 2, 3"),
        (("code", "aa", "x"), "several places"),
        (("code", "", "x"), "old_text is empty"),
        (("missing", "a", "b"), "No such file"),
        (("latin", "café", "咖啡"), "cp1252, which cannot hold '咖'"),
        (("env", "TOKEN=[key]", "KEY=[key]"), "overlaps a secret"),
        (("env", "Qm4", "x"), "overlaps a secret"),
        (("env", "TOKEN=[key]\nDEBUG=0\n"), "write [key] over it"),
        (("binary", "text"), "binary data"),
        (("new", "a\0b"), "binary data"),
        (("new", "\ud800"), "cannot hold"),
        (("huge", "x", "y"), "limit is 5 MB"),
        (("locked", "x"), "read-only"),
        (("pipe", "x"), "not an ordinary file"),
        (("../outside", "x"), "outside the working folder"),
        (("up/outside", "x"), "outside the working folder"),
        (("dangling", "x"), "outside the working folder"),
        (("loop", "x"), "Cannot write"),
        (("sub/.GIT/hooks/pre-commit", "x"), "belongs to git"),
        (("hooks/pre-commit", "x"), "belongs to git"),
        (("code/below", "x"), "Not a directory"),
        ((".", "x"), "is a folder"),
        (("new/", "x"), "names a folder"),
        (("~/notes", "x"), "no ~"),
        (("a\nb", "x"), "control characters"),
        (("a\0b", "x"), "no path can have"),
        (("x" * 300, "x"), "too long"),
    ],
    ids=range(29),
)
def test_a_call_that_cannot_succeed_asks_nothing(user, folder, arguments, expected):
    (folder / "code").write_text("def f():\n    return 1\n    return aaa\n")
    (folder / "latin").write_text("un café\n", encoding="cp1252")
    (folder / "env").write_text(f"TOKEN={KEY}\nDEBUG=1\n")
    (folder / "binary").write_bytes(bytes(range(256)))
    (folder / "huge").write_bytes(b"x" * (MAX_FILE_BYTES + 1) * (arguments[0] == "huge"))
    (folder / "locked").touch(0o444)
    os.mkfifo(folder / "pipe")
    links = {"up": "..", "dangling": "../outside", "loop": "loop", "hooks": ".git/hooks"}
    for name, target in links.items():
        (folder / name).symlink_to(target)
    user.call(read_file, "env")
    before = set(folder.parent.rglob("*"))
    with pytest.raises(ToolFailed) as failure:
        user.call(edit_file if len(arguments) == 3 else write_file, *arguments)
    assert expected in str(failure.value)
    assert not user.asked
    assert set(folder.parent.rglob("*")) == before


def test_text_beside_a_secret_can_change(user, folder):
    (folder / "env").write_text(f"TOKEN={KEY}\nDEBUG=1\n")
    user.call(edit_file, "env", "DEBUG=1", "DEBUG=flags[key]")
    assert (folder / "env").read_text() == f"TOKEN={KEY}\nDEBUG=flags[key]\n"
    assert " TOKEN=[key]\n" in user.asked[0].detail


def test_a_link_inside_stays_a_link_and_the_question_names_its_target(user, folder):
    (folder / "real").write_text("a\n")
    (folder / "link").symlink_to("real")
    user.call(read_file, "link")
    user.call(write_file, "link", "b\n")
    assert user.asked[0].question == "Change real (+1 -1)?"
    assert (folder / "link").is_symlink() and (folder / "real").read_text() == "b\n"
    assert "already" in user.call(write_file, "real", "b\n")
    assert len(user.asked) == 1


def test_a_file_that_changed_since_it_was_read_or_shown_is_left_alone(user, folder):
    file = folder / "a"
    file.write_text("one\n")
    user.call(read_file, "a")
    file.write_text("one\nmine\n")
    with pytest.raises(ToolFailed, match="since you read it"):
        user.call(write_file, "./a", "two\n")
    assert not user.asked

    user.call(read_file, "a")
    user.meanwhile = lambda: file.write_text("one\nmine too\n")
    with pytest.raises(ToolFailed, match="while the user was being asked"):
        user.call(edit_file, "a", "one", "two")
    assert file.read_text() == "one\nmine too\n"

    user.meanwhile = lambda: (folder / "sub").symlink_to("..")
    with pytest.raises(ToolFailed, match="outside the working folder"):
        user.call(write_file, "sub/b", "x")
    assert not (folder.parent / "b").exists()


def test_only_a_file_that_was_seen_whole_is_replaced(user, folder):
    def is_refused():
        with pytest.raises(ToolFailed, match="not seen all of it"):
            user.call(write_file, "a", "short\n")
        return True

    (folder / "a").write_text("".join(f"{number:020}\n" for number in range(1, 2001)))
    assert is_refused()
    user.call(edit_file, "a", f"{7:020}", "seven".ljust(20))
    assert user.call(read_file, "a").endswith("has 2,000 lines. Use start_line=1420.]")
    assert is_refused()
    assert user.call(read_file, "a", 1421).startswith(f"{1421:020}\n")
    assert is_refused()
    asyncio.run(read_file(user.ctx, "a", 1420))  # in the same reply, so its result is still to come
    assert is_refused()
    assert user.call(read_file, "a", 1420, 1420) == f"{1420:020}\n"
    user.call(write_file, "a", "short\n")
    user.call(edit_file, "a", "short", "shorter")
    user.call(write_file, "a", "end\n")
    assert (folder / "a").read_text() == "end\n"


@pytest.mark.parametrize(
    ("path", "asks"),
    [
        *((path, True) for path in (".env", "a/.ENV.local", "a/key.pem", "a/db-secrets.yaml")),
        *((path, True) for path in ("out/a/b", "a/run.log", ".aws/config", "link", "a/../.env")),
        *((path, False) for path in (".env.example", "a/secrets.py", "a/kept.log", "id_rsa.pub")),
    ],
)
def test_a_private_file_tells_nothing_without_a_yes(user, folder, path, asks):
    async def deny(request):
        return False

    (folder / ".gitignore").write_text("/out\n*.log\n!kept.log\n")
    (folder / "link").symlink_to(".env")
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    (folder / path).write_text("PIN=1234\n")
    user.approve = deny
    with pytest.raises(ToolFailed) as failure:
        user.call(edit_file, path, "PIN=1235", "x")
    assert ("1234" not in str(failure.value)) == asks
    if asks:
        with pytest.raises(ToolFailed, match="denied"):
            user.call(read_file, path)
        del user.approve
    assert user.call(read_file, path) == user.call(read_file, path) == "PIN=1234\n"
    assert len(user.asked) == asks


@pytest.mark.parametrize("holder", ["file", "folder"])
def test_an_edit_changes_no_access_list(user, folder, holder):
    def access():
        status = file.stat()
        lists = {name: os.getxattr(file, name) for name in os.listxattr(file)}
        return status.st_mode, status.st_uid, status.st_gid, lists

    file = folder / "a"
    file.write_text("one\n")
    file.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(file, 1234, 1235)
    entries = [
        (1, 6, -1),
        (2, 6, 4321),
        (4, 0, -1),
        (16, 6, -1),
        (32, 0, -1),
    ]  # user 4321 may write
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    target, kind = (file, "access") if holder == "file" else (folder, "default")
    try:
        os.setxattr(target, f"system.posix_acl_{kind}", acl)
    except (OSError, AttributeError):
        pytest.skip("no POSIX access lists here")
    before = access()
    user.call(edit_file, "a", "one", "two")
    assert (file.read_text(), access()) == ("two\n", before)


def test_a_file_whose_owner_cannot_be_copied_is_written_in_place(user, folder, monkeypatch):
    def refuse(*arguments):
        raise PermissionError

    file = folder / "a"
    file.write_text("a long line\n")
    inode = file.stat().st_ino
    monkeypatch.setattr(os, "fchown", refuse)
    user.call(edit_file, "a", "a long ", "")
    assert (file.read_text(), file.stat().st_ino, [*folder.iterdir()]) == ("line\n", inode, [file])
