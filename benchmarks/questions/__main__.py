"""Asks three model-labelled sets of questions, and marks them as `greenbook metrics test` does.

.venv/bin/python -m benchmarks.questions -m MODEL [--no-direct]
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.questions import sets
from greenbook.bots.query.testing import Mark
from greenbook.cli.metrics.test import report


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.questions", description=__doc__)
    parser.add_argument("-m", "--model", required=True)
    parser.add_argument("--no-direct", action="store_true", help="send everything to the model")
    options, marks = parser.parse_args(), set()
    with tempfile.TemporaryDirectory() as flights, tempfile.TemporaryDirectory() as gyms:
        for each in (sets.hotel(), sets.flights(Path(flights)), sets.gyms(Path(gyms))):
            marked = each.ask(options.model, direct=not options.no_direct)
            print(f"# {each.name}", "", *report(marked), "", sep="\n")
            marks |= {answer.mark for answer in marked}
    return int(bool(marks & {Mark.wrong, Mark.error}))


if __name__ == "__main__":
    sys.exit(main())
