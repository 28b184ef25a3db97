"""A question on the page beside llm's one-shot:  .venv/bin/python -m benchmarks.page"""

import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.speed import samples
from benchmarks.speed.loopback import Loopback
from benchmarks.speed.programs import Cold, Llm

ROUNDS = 5
QUESTIONS = {
    "A new server's first question": ("revenue by genre", "2,500"),
    "A later question": ("revenue by month", "Feb 2021"),
}
_CHARTS_DRAWN = """count => [...document.images]
    .filter(image => image.src.startsWith("blob:") && image.naturalWidth).length >= count"""


def main():
    taken = defaultdict(list)
    with (
        tempfile.TemporaryDirectory() as folder,
        Loopback(0, Path(folder)) as loopback,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path="/usr/bin/chromium") as browser,
    ):
        ours, llm = Cold(Path(folder), loopback), Llm(Path(folder), loopback)
        samples.write_sales(ours.cwd)
        samples.data_question(ours)  # the first calls convert the file and make databases
        samples.one_shot(llm)
        for _ in range(ROUNDS):
            with _served(ours) as url, browser.new_context(bypass_csp=True) as context:
                page = context.new_page()
                page.goto(url)
                page.get_by_text("Revenue by month").wait_for()
                for count, (name, question) in enumerate(QUESTIONS.items(), 1):
                    taken[name].append(_ask(page, *question, count))
            taken["llm"].append(samples.one_shot(llm)["one-shot"])
    medians = {name: statistics.median(seconds) for name, seconds in taken.items()}
    peer = medians.pop("llm")
    print("| | The page | llm's one-shot |\n|---|---|---|")
    for name, seconds in medians.items():
        print(f"| {name} | {seconds:.3f} s ({seconds / peer:.2f}×) | {peer:.3f} s |")
    if max(medians.values()) > peer:
        sys.exit("The page was slower than llm.")


def _ask(page, question, expected, count):
    """The seconds from Enter until the answer's chart and table are drawn."""
    (box := page.locator("textarea")).fill(question)
    started = time.monotonic()
    box.press("Enter")
    page.wait_for_function(_CHARTS_DRAWN, arg=count)
    page.locator("table").nth(count - 1).wait_for()
    seconds = time.monotonic() - started
    if expected not in page.inner_text("body"):
        raise RuntimeError(f"The page did not show {expected!r} for {question!r}.")
    return seconds


@contextmanager
def _served(program):
    command = [program.command, "serve", "--port", "0", "-C", ".", "-m", "mock"]
    with subprocess.Popen(
        command, env=program.env, cwd=program.cwd, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            yield re.search(r"http://[\d.:]+", server.stderr.readline())[0]
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
