import re

import pytest

from greenbook.chat.terminal.markdown import render
from greenbook.core.text.html import from_markdown
from greenbook.core.text.markdown import code_blocks

SHAPES = {
    "list": lambda depth: "".join(f"{'  ' * n}- w{n}x\n" for n in range(depth)),
    "numbers": lambda depth: "".join(f"{'   ' * n}1. w{n}x\n" for n in range(depth)),
    "quote": lambda depth: "".join(f"{'> ' * (n + 1)}w{n}x\n" for n in range(depth)),
    "one line": lambda depth: "> - " * depth + " ".join(f"w{n}x" for n in range(depth)),
    "brackets": lambda depth: "".join(f"[*w{n}x " for n in range(depth)) + "*](u)" * depth,
}


@pytest.mark.parametrize("depth", [10, 49, 50, 130])
@pytest.mark.parametrize("shape", SHAPES)
def test_no_text_is_lost_at_any_depth(shape, depth):
    reply = f"{SHAPES[shape](depth)}\n\nw{depth}x\n\n```\ncode\n```"
    words = [str(number) for number in range(depth + 1)]
    assert re.findall(r"w(\d+)x", from_markdown(reply)) == words
    assert re.findall(r"w(\d+)x", render(reply, 80, color=False)) == words
    assert code_blocks(reply)[-1] == "code"


def test_a_deep_list_is_still_a_list():
    assert from_markdown(SHAPES["list"](30)).count("<ul>") == 30
