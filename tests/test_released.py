"""What each release stored still opens whole, and what it offered is still there."""

import json
import shutil
from pathlib import Path

import openpyxl
import pytest

from greenbook import QueryBot, SpecCache, __version__
from tests.support.surface import surface

RELEASES = sorted((Path(__file__).parent / "released").iterdir())
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def expected(release):
    return json.loads((release / "expected.json").read_text())


def test_this_version_has_its_record():
    assert __version__ in [release.name for release in RELEASES]


@each_release
def test_names_and_flags(release):
    assert set((release / "surface.txt").read_text().splitlines()) - set(surface()) == set()


@each_release
def test_the_logbook(release, greenbook, provider):
    shutil.copy(release / "logbook.db", greenbook.home)
    assert greenbook.export("kept") == expected(release)["messages"]
    assert "undone" in greenbook.run("chats", "search", "undone reply").stdout
    # Without the tool, later versions of pydantic-ai add a note that it has gone.
    flags = ("-m", "openai-chat:gpt-4o-mini", "-T", "read_file")
    # From 0.3.0 a chat knows its folder, and with a file tool -c looks only at this folder's.
    chat = ["-c"] if release in RELEASES[:2] else ["--chat", "kept"]
    assert greenbook.run(*chat, *flags, "more").status == 0
    (request,) = provider.requests
    assert request.system.endswith("\n\nBe brief.")
    assert request.tool_results == ["The code word is 緑."]
    assert greenbook.run("chats", "delete", "kept", "--yes").status == 0
    assert greenbook.run("chats", "search", "緑").stdout == ""


@each_release
def test_the_config(release, greenbook):
    shutil.copy(release / "config.toml", greenbook.home)
    assert greenbook.run("-m", "mock", "weather").stdout == "sunny.\n"


@each_release
def test_the_catalog(release, greenbook):
    arguments = expected(release)["compute"]
    result = greenbook.run(
        "metrics", "compute", "-C", release / "catalog", *arguments, "--format", "json"
    )
    assert json.loads(result.stdout) == expected(release)["rows"]


@pytest.mark.slow
@pytest.mark.parametrize("release", RELEASES[2:], ids=lambda path: path.name)
def test_the_report_and_the_access_rule(release, greenbook):
    flags = ("-C", release / "tenants", "--scope", "who=a", "--output", "out.xlsx")
    assert greenbook.run("metrics", "report", "report", *flags).status == 0
    sheets = openpyxl.load_workbook(greenbook.cwd / "out.xlsx")
    numbers = [
        cell for sheet in sheets for row in sheet.values for cell in row if type(cell) is int
    ]
    assert numbers == [10, 20, 31]


@each_release
def test_the_history_bundle(release, monkeypatch, tmp_path):
    monkeypatch.setenv("GREENBOOK_HOME", str(tmp_path))
    bundle = json.loads((release / "history.json").read_text())
    bot = QueryBot.load_history(
        bundle, model="mock", spec_cache=SpecCache.from_folder(release / "catalog")
    )
    assert bot.store.get_arrow(bot.store.ids()[0])["metric_value"].to_pylist() == [10]
    assert bot.chat_sync("by country").payload.time_window == ("2024-01-01", "2024-02-01")
