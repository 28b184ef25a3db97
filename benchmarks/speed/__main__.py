"""Greenbook beside its peers, on Linux:  .venv/bin/python -m benchmarks.speed"""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

from benchmarks.speed import samples
from benchmarks.speed.loopback import Loopback
from benchmarks.speed.programs import Aichat, Cold, Llm, Pax, Warm
from benchmarks.speed.report import PYTHON, report
from benchmarks.speed.texts import Prose

ROWS = ("one-shot", "prompt", "render", "enter", "memory")


def main():
    options = _options()
    kinds = [Warm, Cold, *([Aichat] if shutil.which("aichat") else []), Llm, Pax]
    taken = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, Loopback() as loopback, ExitStack() as stack:
        programs = [kind(Path(folder), loopback) for kind in kinds]
        for program in programs:
            stack.callback(program.close)
            program.sample(samples.one_shot)  # a first call makes databases and fills caches
        for row in dict.fromkeys(options.only or ROWS):
            for name, figures in _measure(row, programs, options):
                shown = ", ".join(f"{figure} {value:.3f}" for figure, value in figures.items())
                print(f"{name}: {shown}", file=sys.stderr)
                for figure, value in figures.items():
                    taken[name, figure].append(value)
    medians = {key: statistics.median(values) for key, values in taken.items()}
    print(f"Medians of {options.rounds} interleaved rounds on {os.cpu_count()} cores.\n")
    print(*report(medians, [kind.name for kind in kinds], options.chunks, options.turns), sep="\n")


def _measure(row, programs, options):
    measure, *arguments = {
        "one-shot": [samples.one_shot],
        "prompt": [samples.prompt],
        "render": [samples.render, options.chunks],
        "enter": [samples.enter, options.turns],
        "memory": [samples.memory],
    }[row]
    if row == "enter":
        turns = Prose().turns(options.turns)
        for program in programs:
            program.store(turns)
    for number in range(options.rounds):
        first = number % len(programs)  # so that none always runs first
        for program in programs[first:] + programs[:first]:
            yield program.name, program.sample(measure, *arguments)
            if row == "render" and isinstance(program, Cold):
                yield program.name, program.sample(measure, options.chunks // 4, "quarter")
        if row == "one-shot":
            started = time.monotonic()
            programs[0].run("-c", "pass", command=sys.executable)
            yield PYTHON, {"one-shot": time.monotonic() - started}


def _options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, metavar="N")
    parser.add_argument("--only", choices=ROWS, action="append", help="may be repeated")
    parser.add_argument("--chunks", type=int, default=20_000, help="in the long reply")
    parser.add_argument("--turns", type=int, default=1_000, help="in the long chat")
    options = parser.parse_args()
    if options.rounds < 1 or options.turns < 1 or options.chunks < 8:
        parser.error("it takes at least 1 round, 1 turn and 8 chunks")
    return options


if __name__ == "__main__":
    main()
