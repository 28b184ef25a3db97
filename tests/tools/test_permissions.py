"""What the rules of [permissions] cover. No command here is run."""

import tomllib

import pytest

from greenbook.core.config import load_config
from greenbook.core.config.permissions import denial_by, is_allowed, narrow_rule
from greenbook.core.config.saving import save_allow_rule
from greenbook.core.errors import InputError
from greenbook.core.events import Confirm


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/link").symlink_to("../data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GREENBOOK_HOME", str(tmp_path))
    return tmp_path


def shell(command):
    return Confirm("", "shell", command=command)


def test_an_allow_pattern_covers_one_plain_command():
    rules = ["shell:ls *", "shell:cat src/*", "shell:git status*"]
    for command in ("ls", "ls -l 'a;b' \"c d\" *.py", "cat src/a.py", "git status -s\n"):
        assert is_allowed(rules, shell(command)), command
    tails = ("; x", " && x", " | x", " & x", "\nx", " $(x)", ' "`x`"', ' "$X"', " > a", " <(x)")
    tails += (" #'\nx\n'", " \\'; x \\'", " 'a", " {..,a}")
    paths = ("src/../a", "src/link/a", "src/l*", "src/.*/a", "src/'..'/a", "src/a --file=../a")
    for command in (*(f"ls{t}" for t in tails), *(f"cat {p}" for p in paths), "lsof", "X=1 ls"):
        assert not is_allowed(rules, shell(command)), command


def test_a_deny_pattern_matches_any_part():
    for command in (
        *("git push", "ls && git  push -f", "ls\ngit push", "echo $(git push)", "(git push)"),
        *("sh -c 'git push'", "X=1 env /usr/bin/git push", 'git "pu"sh', "git \\\npush"),
        *("git -C . push", "git 2>&1 push", "ls|git push>a", "if x; then git push; fi"),
    ):
        for rule in ("shell:git push*", "shell:git push", "shell:git push *", "shell:*push*"):
            assert denial_by([rule], "shell", command), (rule, command)
    for command in ("git status", "git log; echo push", "legit push"):
        assert not denial_by(["shell:git push*"], "shell", command)


def test_paths_count_by_where_they_lead(folder):
    def allows(rule, path):
        return is_allowed([rule], Confirm("", "edit_file", path=str((folder / path).resolve())))

    assert allows("edit_file:src/**", "src/a/b.py") and allows("files:*.md", "a.md")
    for path in ("src/../a", "src/link/a", "srcs/a", "lib/src/a"):
        assert not allows("edit_file:src/**", path)
    assert not allows("edit_file", "config.toml")
    for path in ("data/a", "src/link/a", "src/../data/a", str(folder / "data/a"), "DATA/a"):
        for rule in ("read_file:data/**", "write_file:data", f"files:{folder}/data/"):
            assert denial_by([rule], "edit_file", path=path), (rule, path)
    assert not denial_by(["edit_file:data/**"], "read_file", path="data/a")


def test_the_offered_rule_is_narrow(folder):
    assert narrow_rule(shell("ls -l")) == "shell:ls *"
    assert not is_allowed([narrow_rule(shell("rm *.tmp"))], shell("rm -r src a.tmp"))
    assert narrow_rule(shell("ls; rm a")) is narrow_rule(shell("")) is None
    edit = Confirm("", "edit_file", path=f"{folder}/src/a.py")
    assert narrow_rule(edit) == f"edit_file:{folder}/src/**"


@pytest.mark.parametrize(
    "text",
    [
        "# allow = [\nwarm = false",
        '[permissions] # mine\ndeny = ["a"]\n[aliases]\n',
        '[permissions]\nallow = [\n  "b",  # mine\n]\n',
        'permissions.deny = ["a"]\n',
        'permissions = { deny = ["a"] }\n',
    ],
)
def test_saving_a_rule_changes_nothing_else(folder, text):
    (folder / "config.toml").write_text(text)
    save_allow_rule('shell:echo "é\\"')
    before = tomllib.loads(text).get("permissions", {})
    assert load_config().permissions.allow == ['shell:echo "é\\"', *before.get("allow", [])]
    assert load_config().permissions.deny == before.get("deny", [])
    assert (folder / "config.toml").read_text().count("#") == text.count("#")


def test_a_malformed_rule_is_an_error(folder):
    (folder / "config.toml").write_text('permissions.deny = ["Bash(git push)"]')
    with pytest.raises(InputError, match="TOOL or TOOL:PATTERN"):
        load_config()
