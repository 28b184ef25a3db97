"""Every Python block in the docs, and every example, runs."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from scripts.reference import PAGE
from tests.support.provider import MODELS, Reply

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if BLOCK.search(page.read_text(encoding="utf-8"))
]
EXAMPLES = {
    "word_count.py": (("count_words", {"text": "to be or not"}), "Done.\n", "4"),
    "table_bot.py": (
        ("grow", {"amount": 100, "percent": 10, "years": 2}),
        "Done.\n  1       110.00\n  2       121.00\n",
        "121.0",
    ),
}


def python(greenbook, *arguments):
    done = subprocess.run(
        [sys.executable, *arguments],
        env=greenbook.env,
        cwd=greenbook.cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def code_of(page):
    """Each block at its own line, so that a traceback points into the page."""
    text, code = page.read_text(encoding="utf-8"), ""
    for block in BLOCK.finditer(text):
        code += "\n" * (text.count("\n", 0, block.start(1)) - code.count("\n")) + block[1]
    return code


def test_the_guide_is_among_the_pages():
    assert ROOT / "docs" / "building-a-bot.md" in PAGES


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs(page, greenbook, provider):
    script = greenbook.cwd / f"{page.name}.py"
    script.write_text(code_of(page), encoding="utf-8")
    python(greenbook, script)
    assert [request.rejected for request in provider.requests if request.rejected] == []


# Each service has a test file of its own.
SERVICES = ("service.py", "own_api.py")
SCRIPTS = sorted(path for path in ROOT.glob("examples/*.py") if path.name not in SERVICES)


@pytest.mark.slow
@pytest.mark.parametrize("path", SCRIPTS, ids=lambda path: path.name)
def test_an_example_runs(path, greenbook, provider):
    assert path.name in EXAMPLES, "say in EXAMPLES how to run it"
    call, printed, returned = EXAMPLES[path.name]
    provider.script(Reply(tool_calls=[call]), "Done.")
    assert python(greenbook, path, MODELS["chat"], "Go on.") == printed
    assert returned in provider.requests[-1].body["messages"][-1]["content"]


def test_the_command_reference_is_current():
    # In a process of its own, because click keeps a command's help option from its first use.
    code = "from scripts.reference import reference; print(reference(), end='')"
    current = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)
    assert PAGE.read_text() == current, "run: python -m scripts.reference"


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    pages = sorted((ROOT / "docs").glob("*.md"))
    broken = []
    for page in (ROOT / "README.md", ROOT / "CHANGELOG.md", *pages):
        links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text(encoding="utf-8"))
        for name, anchor in links:
            target = page.parent / (name or page.name)
            if not target.exists() or (anchor and anchor not in anchors_in(target)):
                broken.append((page.name, name, anchor))
    assert broken == []
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in pages if f"(docs/{page.name})" not in readme] == []


@pytest.mark.slow
def test_the_readmes_question_needs_no_key_and_no_download(greenbook):
    (line,) = re.findall(r"^scripts/run (metrics ask .*\")", (ROOT / "README.md").read_text(), re.M)
    shutil.copytree(ROOT / "examples", greenbook.cwd / "examples")
    models = greenbook.cwd / "models"
    env = {"OPENAI_API_KEY": None, "ANTHROPIC_API_KEY": None, "GREENBOOK_MODELS": models}
    result = greenbook.run(*shlex.split(line), env=env)
    assert result.status == 0, result.stderr
    assert "2025-01-01 to 2025-12-31" in result.stdout
    assert not models.exists()
