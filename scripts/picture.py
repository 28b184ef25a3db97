"""Redraw docs/picture.svg from a real run:  .venv/bin/python -m scripts.picture"""

import os
import tempfile
from html import escape
from itertools import groupby
from pathlib import Path

import pyte

from tests.support.command import SCRIPTS
from tests.support.terminal import Terminal

ROOT = Path(__file__).parents[1]
COLUMNS, ROWS, WIDTH, HEIGHT, MARGIN = 108, 60, 8.4, 19, 16
COLOURS = {
    "default": "#d8dee9", "red": "#e06c75", "green": "#98c379", "brown": "#e5c07b",
    "blue": "#61afef", "magenta": "#c678dd", "cyan": "#56b6c2",
}  # fmt: skip
SESSIONS = {
    "greenbook -m local": ["In one sentence, what is the capital of France?"],
    "greenbook metrics ask -C examples/hotel": [
        "monthly revenue in H1 2025",
        "top 3 countries by revenue",
    ],
}


def record():
    with tempfile.TemporaryDirectory() as home:
        env = {
            "PATH": f"{SCRIPTS}:{os.environ['PATH']}", "HOME": os.environ["HOME"],
            "GREENBOOK_HOME": home, "GREENBOOK_WARM": "0",
            "TERM": "xterm-256color", "LANG": "C.UTF-8",
        }  # fmt: skip
        for command, lines in SESSIONS.items():
            with Terminal(["sh", "-c", command], env=env, cwd=ROOT, rows=ROWS, cols=COLUMNS) as run:
                for line in lines:
                    run.say(line)
                yield f"\x1b[32m$\x1b[0m {command}\r\n{run.raw}\r\x1b[K"


def svg(output):
    screen = pyte.Screen(COLUMNS, ROWS * len(SESSIONS))
    # pyte has no dim, so blink stands in for it.
    pyte.Stream(screen).feed(output.replace("\x1b[2m", "\x1b[5m"))
    rows = len("\n".join(line.rstrip() for line in screen.display).rstrip().splitlines())
    spans = []
    for y in range(rows):
        cells = [(x, screen.buffer[y][x]) for x in range(COLUMNS)]
        for (colour, bold, dim), run in groupby(cells, lambda c: (c[1].fg, c[1].bold, c[1].blink)):
            columns, chars = zip(*run, strict=True)
            if text := "".join(char.data for char in chars).rstrip():
                spans.append(
                    f'<text x="{MARGIN + columns[0] * WIDTH:.1f}" '
                    f'y="{MARGIN + (y + 0.75) * HEIGHT}" '
                    f'fill="{COLOURS.get(colour, COLOURS["default"])}" '
                    f'textLength="{len(text) * WIDTH:.1f}"'
                    + ' font-weight="bold"' * bold
                    + ' opacity=".55"' * dim
                    + f' xml:space="preserve">{escape(text)}</text>'
                )
    width, height = COLUMNS * WIDTH + 2 * MARGIN, rows * HEIGHT + 2 * MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height}" '
        'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="14">\n'
        '<rect width="100%" height="100%" rx="8" fill="#1e222a"/>\n'
        + "\n".join(spans)
        + "\n</svg>\n"
    )


if __name__ == "__main__":
    (ROOT / "docs/picture.svg").write_text(svg("".join(record())))
