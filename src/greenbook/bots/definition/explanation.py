"""Keeps the sentences of the model's explanation whose figures the user can check."""

import re

from greenbook.bots.definition.payload import DefinitionPayload
from greenbook.data.english.numbers import StatedAmount, amounts_in
from greenbook.data.english.words import folded

LEFT_OUT = "Part of the explanation is left out: it had a figure that is in no draft or preview."
_SENTENCE = re.compile(r"(?m)^(?P<marker> *\d\d?[.)] )|\S.*?(?:[.!?](?!\S)|[。\uff01\uff1f]|$)")


def checked(text: str, request: str, proposal: DefinitionPayload) -> str:
    sources = [request, *proposal.not_drafted]
    for each in proposal.changes:
        cells = (f"{heading}; {cell}" for row in each.preview for heading, cell in row.items())
        sources += [each.yaml_string or "", str(each.preview_row_count)]
        sources += [*each.warnings, *cells]
    known = amounts_in(folded("; ".join(sources)))
    count = len(proposal.changes) + len(proposal.not_drafted)

    def is_checked(sentence: str) -> bool:
        return all(
            (
                sentence[each.start].isalpha() and each.is_whole and each.value <= count
            )  # "these two"
            or any(_is_same(source, each) for source in known)
            for each in amounts_in(sentence)
        )

    def kept(sentence: re.Match[str]) -> str:
        passes = sentence["marker"] or is_checked(folded(sentence[0]))
        return sentence[0] if passes else ""

    shown = _SENTENCE.sub(kept, text)
    return text if shown == text else f"{shown.strip()}\n\n{LEFT_OUT}".strip()


def _is_same(source: StatedAmount, said: StatedAmount) -> bool:
    """A multiple, such as "3x", is a claim of its own, and no 3 of a preview supports it."""
    is_alike = said.form != "times" or source.form == "times"
    return is_alike and abs(source.value - said.value) <= said.step / 2
