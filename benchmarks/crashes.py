"""The crash test, at length:  .venv/bin/python -m benchmarks.crashes [ROUNDS] [SEED]"""

import sys
import tempfile
from pathlib import Path

from tests.support.command import Greenbook
from tests.support.crashes import crash_rounds
from tests.support.provider import Provider


def main(rounds=1000, seed=2):
    with tempfile.TemporaryDirectory() as folder, Provider() as provider:
        greenbook = Greenbook(Path(folder), provider)
        try:
            results = crash_rounds(greenbook, provider, rounds=rounds, seed=seed)
            faults = [fault for fault in results if fault]
        finally:
            greenbook.close()
    print(*faults, f"{len(faults)} faults in {rounds} rounds (seed {seed})", sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
