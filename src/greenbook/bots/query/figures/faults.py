"""What failed the check, and a reply without it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from greenbook.bots.query.figures.visible import RULE, VisibleText, sentences_in

_GONE = "\0"


@dataclass(frozen=True)
class Fault:
    """A figure, date or claim of rank that its sources do not support."""

    text: str  # as written
    start: int
    end: int
    why: str  # for the model: why it failed, and what would pass


def without_faults(text: str, faults: Sequence[Fault]) -> str:
    """The text without the sentences, list items and table rows that hold a fault.

    What leans on them goes too: the rows under a header, and a sentence that starts with "That".
    """
    if not faults:
        return text
    visible = VisibleText.of(text)
    gone, characters = set(), list(text.replace(_GONE, " "))
    for sentence in sentences_in(visible.text):
        start, end = visible.in_source(sentence.start, sentence.end)
        words = visible.text[sentence.start : sentence.end]
        leans = sentence.previous in gone and re.match(
            r"(?:That|This|It|These|Those|They)\b", words
        )
        under_header = sentence.lead in gone and sentence.lead and sentence.lead.is_row
        if leans or under_header or any(start < e.end and e.start < end for e in faults):
            gone.add(sentence)
            # Marks of emphasis stay, since their other half may be in a sentence that is kept.
            marks = re.findall(r"\*\*|`+", text[start:end])
            unpaired = "".join(each for each in dict.fromkeys(marks) if marks.count(each) % 2)
            characters[start:end] = [_GONE + unpaired, *[""] * (end - start - 1)]
    lines = []
    for line in "".join(characters).split("\n"):
        if _GONE not in line:
            lines.append(line)
        elif re.search(r"\w", re.sub(r"^[\s>]*\d+[.)]", "", line)):
            line = re.sub(r"(\*+|`+|_+)\0\1", _GONE, re.sub(r"\0(?: *\0)+", _GONE, line))
            lines.append(re.sub(r" *\0(?=[*`_]+(?: |$))|\0 *", "", line).rstrip())
    kept = "\n".join(lines) + "\n"
    # A table that lost its header or all its rows, and a line that now introduces nothing.
    kept = re.sub(rf"(?m)^(?:.*\|.*\n)?(?=.*\|){RULE.pattern}\n(?!.*\|)", "", kept)
    return re.sub(r"(?m)^.*:\**\s*\Z", "", re.sub(r"\n{3,}", "\n\n", kept)).strip()
