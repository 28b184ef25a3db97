"""The number check on a real model's replies, which `write` recorded in replies.jsonl.

    .venv/bin/python -m benchmarks.prose [--list]

The replies are SmolLM2-1.7B-Instruct's, and model-labelled against the results:

right         All that it says is true, and it gives what was asked about.
wrong figure  A figure is invented, given to another row, period or thing, or falsely compared.
wrong words   No figure is wrong, but a "yes", a "most" or a trend is, or the rows have no names.
"""

import json
import sys
from collections import Counter
from pathlib import Path

from benchmarks.prose.cases import results
from greenbook.bots.query.figures import check_reply

REPLIES = Path(__file__).with_name("replies.jsonl")
LABELS = ("right", "wrong figure", "wrong words")


def main(*options):
    by_question, written, passed = results(), Counter(), Counter()
    for record in map(json.loads, REPLIES.read_text(encoding="utf-8").splitlines()):
        question, text = record["question"], record.get("filled", record["reply"])
        faults = check_reply(text, [question], [by_question[question]])
        wrong = [each.text for each in faults]
        key = record["way"], record["label"]
        written[key] += 1
        passed[key] += not wrong
        if "--list" in options:
            print(*key, wrong, repr(text), sep=" | ")
    heads = " | ".join(f"{label.capitalize()} (passed)" for label in LABELS)
    print(f"| Way | {heads} |\n|---|{'---:|' * len(LABELS)}")
    for way in dict.fromkeys(way for way, _ in written):
        cells = (f"{written[way, label]} ({passed[way, label]})" for label in LABELS)
        print(f"| `{way}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
