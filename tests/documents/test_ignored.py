"""Folders and globs give what git would."""

import glob
import os
import random
import subprocess
from pathlib import Path

import pytest

from greenbook.core.documents.files import list_files
from greenbook.core.errors import InputError
from greenbook.core.files.walking import is_ignored

FOLDERS = ["lib", "build", "a", "Doc", "x y"]
FILES = ["a.py", "b.key", "c.PY", "é.txt", "1.log", "#x", "!y", "{a,b}", "out"]
PIECES = [*FOLDERS, *FILES, "*", "**", "*.key", "*.py", "?.*", "[a-c]*", "[!a]*", "[[:digit:]]*"]
PIECES += ["\\#x", "\\!y", "*.{py,key}", "[", "doc", "out ", "l*b"]
GLOBS = ["*", "*.py", "*/*", "*/**/*.py", "**/*.key", "*/lib/*", "**/a/**", "[a-l]*/?.*", "**"]


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    (tmp_path / "repo").mkdir()
    monkeypatch.chdir(tmp_path / "repo")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))


def git(*arguments):
    return subprocess.run(["git", *arguments], capture_output=True, check=True).stdout.decode()


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def listed(name):
    try:
        return {file.name for file in list_files(name).files}
    except InputError:
        return set()


def rules(rng):
    def line():
        body = "/".join(rng.choices(PIECES, k=rng.choice([1, 1, 1, 2, 3])))
        return rng.choice(["", "", "!", "/", "!/"]) + body + rng.choice(["", "", "/"])

    return rng.choice(["\n", "\r\n"]).join(line() for _ in range(rng.randint(1, 6)))


@pytest.mark.parametrize("seed", range(12))
def test_a_random_tree_gives_what_git_lists(seed):
    rng = random.Random(seed)
    git("init")
    git("config", "core.ignoreCase", rng.choice(["true", "false", "false"]))
    folders = [Path(*rng.choices(FOLDERS, k=rng.randint(0, 3))) for _ in range(12)]
    files = {str(folder / name): "x" for folder in folders for name in rng.sample(FILES, 4)}
    lists = [".gitignore", ".git/info/exclude", "../git/ignore"]
    lists += [folder / ".gitignore" for folder in folders[:5]]
    write(files | {name: rules(rng) for name in lists})
    kept = set(git("ls-files", "-zo", "--exclude-standard").split("\0")) & set(files)
    assert listed(".") == kept
    for name in rng.sample(sorted(files), 4):
        assert is_ignored(Path.cwd() / name, Path.cwd()) == (name not in kept)
    for pattern in rng.sample(GLOBS, 4):
        found = glob.glob(pattern + "/*" * pattern.endswith("**"), recursive=True)  # noqa: PTH207
        inside = {name for name in kept for each in found if f"{name}/".startswith(f"{each}/")}
        assert listed(pattern) == inside, pattern


def test_only_a_name_reaches_what_is_ignored_even_with_no_repository():
    write({".gitignore": "build/\n*.key", "../git/ignore": "*.log", ".ignore": "!*.key\n*.md"})
    write(
        dict.fromkeys(["build/a.py", "build/b.key", "lib/c.py", "lib/d.key", "e.log", "f.md"], "")
    )
    write({"lib/.gitignore": "!lib/", "lib/lib/g.key": ""})
    for name in (".", "lib", "*", "*/*", "*/**/*.py", "lib/*", "**/*.*"):
        assert listed(name) == {"lib/c.py"}
    assert listed("build") == listed("build/*") == {"build/a.py"}
    assert listed("lib/d.key") == {"lib/d.key"}
    assert list_files("*/*.py").left_out == {"ignored": ["build"]}


def test_a_linked_work_tree_has_the_lists_of_its_repository(tmp_path):
    git("init")
    git("-c", "user.name=a", "-c", "user.email=a@b", "commit", "--allow-empty", "-m", "a")
    git("worktree", "add", "../linked")
    git("config", "--global", "core.excludesFile", str(tmp_path / "mine"))
    write({".git/info/exclude": "a", "../mine": "b"})
    os.chdir("../linked")
    write(dict.fromkeys("abc", ""))
    assert listed(".") == {"c"}


def test_a_folder_with_brackets_in_its_name_can_start_a_glob():
    write({"app/[id]/page.tsx": "", "app/i/page.tsx": ""})
    assert listed("app/[id]/*.tsx") == {"app/[id]/page.tsx"}
