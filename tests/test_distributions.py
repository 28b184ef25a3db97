"""greenbook and greenbook-kit ask for the same versions. scripts/check-wheel installs them."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from greenbook.core.distribution import KIT_ONLY_EXTRAS, missing_extra_message

ROOT = Path(__file__).resolve().parents[1]
FULL, KIT = (
    tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    for folder in (ROOT, ROOT / "kit")
)
# What only the command imports. The kit may leave these out, and nothing else.
FOR_THE_COMMAND = {"click", "prompt_toolkit", "wcwidth", "markdown-it-py", "pygments"}


def requirements(project, extras):
    """One entry for each package and each of its extras, with the project's own extras expanded."""
    lines = [*project["dependencies"]]
    for extra in extras:
        lines += project["optional-dependencies"][extra]
    found = set()
    for each in map(Requirement, lines):
        if each.name == project["name"]:
            found |= requirements(project, each.extras)
        elif each.name not in FOR_THE_COMMAND:
            versions = f"{each.specifier}; {each.marker}"
            found |= {(each.name, extra, versions) for extra in ("", *each.extras)}
    return found


def test_both_have_the_same_pythons_and_extras():
    assert KIT["requires-python"] == FULL["requires-python"]
    assert set(KIT["optional-dependencies"]) == {*FULL["optional-dependencies"], *KIT_ONLY_EXTRAS}


def test_both_have_the_same_licence():
    """The kit has a copy, because a link would lead out of its sdist."""
    assert (ROOT / "kit/LICENSE").read_text() == (ROOT / "LICENSE").read_text()


def test_with_every_extra_both_install_the_same():
    assert requirements(KIT, ["all"]) == requirements(FULL, ["all"])


@pytest.mark.parametrize("extra", FULL["optional-dependencies"])
def test_an_extra_adds_the_same_to_both(extra):
    kit, full = requirements(KIT, [extra]), requirements(FULL, [extra])
    assert full - requirements(FULL, []) <= kit <= full


@pytest.mark.parametrize("extra", ["", *KIT_ONLY_EXTRAS])
def test_a_plain_install_has_the_kits_own_extras(extra):
    assert requirements(KIT, extra.split()) <= requirements(FULL, [])


def test_advice_names_only_extras_that_greenbook_has():
    assert missing_extra_message("This", "mcp").endswith('pip install ".[mcp]"')
    assert missing_extra_message("This", "openai").endswith("pip install .")
