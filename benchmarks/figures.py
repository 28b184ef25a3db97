"""How often the number check rejects a true reply, and passes one that was made false.

    .venv/bin/python -m benchmarks.figures [--list] [FIRST:LAST]

The replies are in figures.yaml. Each one that passes is then falsified in one place at a time.
"""

import random
import re
import sys
import tempfile
import time
from collections import Counter
from itertools import combinations
from pathlib import Path

import yaml

from benchmarks.questions.sets import HOTEL, gyms
from greenbook import ConnectionManager, SpecCache
from greenbook.agent import ResultStore
from greenbook.bots.query.figures import Column, Row, Table, check_reply
from greenbook.data.catalog import Catalog
from greenbook.data.execute import execute, prepare
from greenbook.data.request import QueryRequest

# Digits that are no year, month, list marker or part of a name.
FIGURE = re.compile(
    r"(?<![A-Za-z\d])(?!20\d\d(?!\d)|\d+月|(?<=\n)\d\. )\d+(?:[,. \u202f]\d{3}(?!\d))*(?:[.,]\d+)?"
)
OPPOSITES = (
    "up down,grew fell,rose fell,added lost,increase decrease,falling rising,drops rises,drop rise,"
    "higher lower,above below,more fewer,hausse baisse,más menos,cayó subió,aumento calo,增长 下降"
)
UNITS = {"€": "$", "£": "€", "%": " €", "K": "M"}


def cases(folder):
    """Each reply with its results."""
    written = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8"))
    catalogs = {
        name: Catalog(SpecCache.from_folder(path), ConnectionManager())
        for name, path in {"hotel": HOTEL, "gyms": gyms(folder).catalog}.items()
    }
    results = {
        name: execute(prepare(QueryRequest(**request), catalogs[catalog]), ResultStore())
        for name, (catalog, request) in written["queries"].items()
    }
    return [(text, [results[e] for e in names.split()]) for names, text in written["replies"]]


def falsified(text, results, chance):
    """Each kind of fault, with a text that has one."""
    figures = [e for e in FIGURE.finditer(text) if not text[e.end() :].split("\n")[0].endswith("?")]
    for figure in figures:
        digits = re.sub(r"\D", "", figure[0])
        moved = round(int(digits) * chance.uniform(0.07, 0.3) + 1) * chance.choice([-1, 1])
        yield "invented", _with(text, figure, _like(figure[0], abs(int(digits) + moved)))
        # Another cell of the same metric, written in the same way.
        places = len(re.search(r"(?:[.,](\d\d?))?$", figure[0])[1] or "")
        rows = [row for result in results for row in result.rows]
        for scale in (10**places, 10**places * 100, 10**places / 1000):
            cells = [(e["metric_name"], round((e["metric_value"] or 0) * scale)) for e in rows]
            names = {name for name, cell in cells if cell == int(digits) > 12}
            if others := [cell for name, cell in cells if name in names and cell != int(digits)]:
                yield "another row's", _with(text, figure, _like(figure[0], chance.choice(others)))
                break
    pairs = [(a, b) for a, b in combinations(figures, 2) if a[0] != b[0]]
    pairs = [(a, b) for a, b in pairs if _unit(text, a) == _unit(text, b)]
    for one, other in chance.sample(pairs, min(len(pairs), len(figures))):
        yield "swapped", _with(_with(text, other, one[0]), one, other[0])
    for word, opposite in map(str.split, OPPOSITES.split(",")):
        for found in re.finditer(
            rf"(?<![a-z])(?<!make ){word}(?![a-z]| than)(?=.{{0,12}}\d)", text
        ):
            yield "direction", _with(text, found, opposite)
    for found in re.finditer(r"[+−](?=[\d€])", text):
        yield "direction", _with(text, found, "-" if found[0] == "+" else "+")
    for found in re.finditer(r"[€£%]|(?<=\d)K", text):
        yield "unit", _with(text, found, UNITS[found[0]])


def _with(text, found, new):
    return text[: found.start()] + new + text[found.end() :]


def _like(written, number):
    """The number's digits, with the separators that `written` has."""
    digits, characters = list(str(number)), []
    for character in reversed(written):
        characters.append(
            digits.pop() if character.isdigit() and digits else re.sub(r"\d", "0", character)
        )
    return re.sub(
        r"^(?:0[,. \u202f]?(?=\d{3})|0(?=\d))+", "", "".join([*digits, *characters[::-1]])
    )


def _unit(text, figure):
    return re.findall(r"[€£%K]", text[max(figure.start() - 1, 0) : figure.end() + 2])


def measure(replies, report=lambda *_: None):
    """By kind, how many texts were tried and how many passed."""
    tried, passed = Counter(), Counter()
    for text, results in replies:
        faults = check_reply(text, [], results)
        tried["true"] += 1
        passed["true"] += not faults
        for fault in faults:
            report("REJECTED", text[max(fault.start - 30, 0) : fault.end], fault.why)
        for kind, false in () if faults else falsified(text, results, random.Random(text)):
            tried[kind] += 1
            if not check_reply(false, [], results):
                passed[kind] += 1
                at = next(
                    (n for n, (a, b) in enumerate(zip(text, false, strict=False)) if a != b), 0
                )
                report("PASSED", kind, text[at:][:12], false[max(at - 40, 0) : at + 60])
    return tried, passed


def main(*options):
    first, last = next((each.split(":") for each in options if ":" in each), (0, None))
    with tempfile.TemporaryDirectory() as folder:
        replies = cases(Path(folder))[int(first) : last and int(last)]
    tried, passed = measure(replies, lambda *words: "--list" in options and print(words))
    print("| Reply | Tried | Passed |\n|---|---:|---:|")
    for kind in tried:
        print(f"| {kind} | {tried[kind]} | {passed[kind]} |")
    rows = [Row({"shop": f"shop{n}"}, {Column("revenue"): n * 1.5}) for n in range(100_000)]
    text = " ".join(f"shop{n} made {n * 1.5}." for n in range(1, 21))
    start = time.process_time()
    assert not check_reply(text, [], [Table(rows)])
    print(f"\n20 figures against 100,000 rows: {time.process_time() - start:.1f} s of CPU")


if __name__ == "__main__":
    main(*sys.argv[1:])
