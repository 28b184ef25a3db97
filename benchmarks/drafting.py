"""What `metrics init` costs on a wide file, on Linux:  .venv/bin/python -m benchmarks.drafting

Exits with 1 if the wide file takes more memory than the limit.
"""

import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

LIMIT_MB = 300
ROWS = 40


def measure(columns):
    chance = random.Random(1)
    lines = [[f"c{n}" for n in range(columns)]]
    for _ in range(ROWS):
        lines.append(
            [
                f"{'' if n % 3 else 'x'}{chance.randrange(999 if n % 3 else 99)}"
                for n in range(columns)
            ]
        )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "wide.csv")
        size = path.write_text("".join(",".join(line) + "\n" for line in lines))
        command = [Path(sys.executable).with_name("greenbook"), "metrics", "init", path]
        environment = os.environ | {"GREENBOOK_HOME": folder, "XDG_CACHE_HOME": folder}
        with subprocess.Popen(
            [*command, "-C", folder], env=environment, stdout=subprocess.DEVNULL
        ) as process:
            _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("init failed.")
    return size, usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024


def main():
    found = {columns: measure(columns) for columns in (3, 300)}
    print("| Columns | File | CPU time | Peak memory | Ratio of memory |\n" + "|---" * 5 + "|")
    for columns, (size, seconds, peak) in found.items():
        print(
            f"| {columns} | {size / 1000:.1f} kB | {seconds:.1f} s | {peak} MB "
            f"| {peak / found[3][2]:.2f} |"
        )
    sys.exit(found[300][2] >= LIMIT_MB)


if __name__ == "__main__":
    main()
