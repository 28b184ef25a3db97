"""Seeded text to chat with."""

import itertools
import random

from tests.support.provider.replies import words

_COMMON = "the of and to in is that it for on with as was at by from"
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstv" for vowel in "aeiou"]


class Prose:
    """Words drawn by Zipf's law from 20,000, so that an index sees common and rare ones."""

    def __init__(self, seed=1):
        self._random = random.Random(seed)
        made = ("".join(self._random.choices(_SYLLABLES, k=2 + n % 2)) for n in range(30_000))
        self.vocabulary = list(dict.fromkeys([*_COMMON.split(), *made]))[:20_000]
        ranks = range(1, len(self.vocabulary) + 1)
        self._weights = list(itertools.accumulate(1 / rank for rank in ranks))

    def __call__(self, count):
        return " ".join(self._random.choices(self.vocabulary, cum_weights=self._weights, k=count))

    def turns(self, count, question=8, reply=25):
        return [(self(question), self(reply)) for _ in range(count)]


def messages(turns):
    return [
        {"role": role, "content": text}
        for turn in turns
        for role, text in zip(("user", "assistant"), turn, strict=True)
    ]


def markdown_chunks(count):
    """A word to a chunk: headings, paragraphs, lists, code and tables. It ends outside a block."""
    prose, chunks = Prose(), []
    while len(section := words(_section(prose))) + len(chunks) <= count:
        chunks += section
    return chunks + words(prose(count - len(chunks)))


def _section(prose):
    items = "".join(f"- **{prose(2)}**: {prose(10)}\n" for _ in range(4))
    code = "".join(f"    total += weigh('{prose(1)}', {n})  # {prose(3)}\n" for n in range(6))
    rows = "".join(f"| {prose(1)} | {prose(3)} | {n} |\n" for n in range(3))
    return (
        f"## {prose(4)}\n\n{prose(30)} *{prose(2)}* {prose(20)} `{prose(1)}` {prose(20)}.\n\n"
        f"{items}\n```python\ndef count(total):\n{code}    return total\n```\n\n"
        f"| name | note | size |\n|---|---|---|\n{rows}\n{prose(40)}.\n\n"
    )
