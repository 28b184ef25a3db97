"""Keeps the sentences of the model's explanation whose figures the user can check."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from greenbook.bots.definition.payload import DefinitionPayload
from greenbook.data.english.numbers import StatedAmount, amount_of
from greenbook.data.english.words import words_in

LEFT_OUT = "Part of the explanation is left out: it had a figure that is in no draft or preview."
_SENTENCE = re.compile(r"(?m)^(?P<marker> *\d\d?[.)] )|\S.*?(?:[.!?](?!\S)|[。\uff01\uff1f]|$)")


def checked(text: str, request: str, proposal: DefinitionPayload) -> str:
    sources = [request, *proposal.not_drafted]
    for each in proposal.changes:
        cells = (f"{heading}; {cell}" for row in each.preview for heading, cell in row.items())
        sources += [each.yaml_string or "", str(each.preview_row_count)]
        sources += [*each.warnings, *cells]
    known = dict(_figures("; ".join(sources)))
    values = [each.value for each in known.values() if each]

    def is_known(said: str, amount: StatedAmount | None) -> bool:
        if not amount:
            return said in known
        if said.isalpha() and amount.value <= len(proposal.changes) + len(proposal.not_drafted):
            return True  # "these two metrics"
        return any(abs(value - amount.value) <= amount.step / 2 for value in values)

    def kept(sentence: re.Match[str]) -> str:
        passes = sentence["marker"] or all(is_known(*each) for each in _figures(sentence[0]))
        return sentence[0] if passes else ""

    shown = _SENTENCE.sub(kept, text)
    return text if shown == text else f"{shown.strip()}\n\n{LEFT_OUT}".strip()


def _figures(text: str) -> Iterator[tuple[str, StatedAmount | None]]:
    """A word such as "3x" or "Q1" has no amount, and must be found as it is written."""
    words = [word.key for word in words_in(text)]
    for word, following in zip_longest(words, words[1:], fillvalue=""):
        has_scale = not amount_of(following) and following and amount_of(f"1 {following}")
        if amount_of(word) and has_scale:
            yield f"{word} {following}", amount_of(f"{word} {following}")
        elif amount_of(word) or any(map(str.isdigit, word)):
            yield word, amount_of(word)
