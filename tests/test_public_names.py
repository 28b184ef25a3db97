"""What the packages export. tests/test_released.py holds them to what each release documented."""

import subprocess
import sys

import pytest

import greenbook
from greenbook import agent
from tests.support.surface import documented


def test_the_package_loads_each_name_that_it_exports():
    assert set(greenbook.__all__) == set(greenbook._HOMES)
    assert all(getattr(greenbook, name).__name__ == name for name in greenbook.__all__)


BOTS = ("QueryBot", "QueryPayload", "DefinitionBot", "DefinitionPayload")
WITHOUT_METRICS = """
import sys
sys.modules["sqlglot"] = None
from greenbook.agent import *
for name in ("QueryBot", "DefinitionBot"):
    try:
        exec(f"from greenbook.agent import {name}")
    except Exception as error:
        print(error)
"""


def test_the_kit_has_the_bots_for_data_as_aitaems_does():
    assert [getattr(agent, name) for name in BOTS] == [getattr(greenbook, name) for name in BOTS]
    assert {*BOTS, "Bot"} <= set(dir(agent))


@pytest.mark.slow
def test_without_the_metrics_extra_only_those_bots_fail_and_they_name_it():
    said = subprocess.check_output([sys.executable, "-c", WITHOUT_METRICS], text=True)
    assert said.count("needs the 'metrics' extra") == 2


def test_a_release_records_only_what_its_user_docs_show_as_code(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "README.md").write_text("Run `greenbook chats --all`. A Range has a `start`.")
    (tmp_path / "docs" / "architecture.md").write_text("`Range`, `--hidden`")
    (tmp_path / "docs" / "kit.md").write_text(
        "```python\nfrom greenbook.agent import Chat, Turn\nChat(bot).ask\n```"
    )
    kept = [
        "greenbook chats --all",
        "greenbook.agent.Chat(bot at 1)",
        "greenbook.agent.Chat.ask",
        "greenbook.agent.trace.assemble_trace",
    ]
    dropped = [
        "greenbook chats --hidden",
        "greenbook.Range.start",
        "greenbook.agent.Chat(store at 3)",
        "greenbook.agent.Turn(bot at 1)",
        "greenbook.agent.base.Chat",
    ]
    assert documented(kept + dropped, tmp_path) == kept
