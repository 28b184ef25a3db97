import asyncio

import pytest
from pydantic_ai.exceptions import ToolFailed

from greenbook.agent.tools import searching

KEY = "sk-81Qm4TvB7nLp2Kd9Zx"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    files = {
        "outside": "heron",
        "work/.gitignore": "build/\n",
        "work/.hidden": "heron",
        "work/build/out.py": "heron",
        "work/json.py": "raise SystemExit('this must not be imported')",
        "work/src/a.py": "one\r\ngrey_heron(1)\r\n",
        "work/src/b.ts": f"{'x' * 9000} Heron {KEY} {'y' * 9000}",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-16" if name.endswith(".ts") else "utf-8")
    (tmp_path / "work/link").symlink_to(tmp_path / "outside")
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("SERVICE_TOKEN", KEY)
    return tmp_path / "work"


def search(*arguments, **options):
    return asyncio.run(searching.search_files(*arguments, **options))


def test_ignored_hidden_and_linked_files_are_skipped_unless_named():
    assert search("heron") == "src/a.py:2:grey_heron(1)"
    assert search("", "build") == "build/out.py"
    assert search("heron", ".hidden") == ".hidden:1:heron"
    with pytest.raises(ToolFailed, match="outside the working folder"):
        search("heron", "link")


def test_no_line_of_a_private_file_is_found_without_a_yes(folder):
    (folder / ".gitignore").write_text("build/\n*.log\n")
    for name in ("src/id_rsa", "src/run.log", ".env"):
        (folder / name).write_text("stork")
    skipped = "[May hold credentials, so skipped: 1, such as src/id_rsa]\n[No matches.]"
    assert search("stork") == search("stork", "src") == search("stork", glob="id_*") == skipped
    for path in ("build", "build/out.py", "src/id_rsa", "src/run.log", ".env"):
        with pytest.raises(ToolFailed, match="denied"):
            search("stork", path)


def test_globs_case_and_long_lines():
    assert search("", glob="src/**/*.{py,ts}") == "src/a.py\nsrc/b.ts"
    found = search("heron", glob="*.ts", ignore_case=True)
    assert found.startswith("src/b.ts:1:…xx") and "x Heron [key] y" in found
    assert len(found) < 250


def test_what_was_not_searched_is_said(folder):
    (folder / "picture").write_bytes(bytes(range(256)))
    (folder / "many").write_text("egret\n" * 500)
    assert "skipped: 1, such as picture]\n[No matches.]" in search("stork")
    assert "many:100:egret\n[These are the first 100." in search("egret")
    assert "grey_heron(1)\n[The pattern is no regular expression" in search("heron(")


@pytest.mark.slow
def test_a_pattern_that_never_ends_is_stopped(folder, monkeypatch):
    monkeypatch.setattr(searching, "SECONDS", 2)
    (folder / "a").write_text("aaa\n" + "a" * 100 + "!")
    assert search("^(a+)+$", "a").startswith("a:1:aaa\n[Stopped after 2 s.")
