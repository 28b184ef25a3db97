"""Markdown as its reader sees it, so that markup cannot split a figure or hide one."""

import html
import re
import unicodedata
from dataclasses import dataclass

_MARKUP = re.compile(
    r"""(?P<marker>^[ \t>]*\d{1,2}[.)](?=[ \t]+\S))
    |\\(?P<escaped>[!-/:-@\[-`{-~])
    |(?P<entity>&\#?\w{1,32};)
    |(?<=\d)(?:<[^<>\n]{0,80}>)+(?=[\d.,%]) | </?[a-zA-Z]{1,8}/?>
    |\]\([^()\s]*\) | [*`\[\]] | ~~ | (?<![^\W\d])_+ | _+(?!\w)
    |(?P<other>[^\n -~])""",
    re.VERBOSE | re.MULTILINE,
)
_ASCII_FORMS = {"−": "-", "\u2011": "-", "⁄": "/", "٫": ".", "٬": ",", "٪": "%", "’": "'"}
_ASCII_FORMS |= {"ß": "ss", "，": ", ", "；": "; ", "：": ": "}

RULE = re.compile(r"[ |:]*-[-:| ]*$", re.MULTILINE)
# A stop after an initial, a day's number or a common abbreviation ends nothing.
_SENTENCE = re.compile(
    r"\S.*?(?:(?:(?<!\b[A-Z])(?<!\.)(?<!\b(?:vs|ca|St|Mr|Ms|Dr|No))(?<!\b(?:Mio|Mrd|bzw|Tsd))"
    r"(?<!(?:am|im|om|um|is|as|em) \d)(?<!(?:am|om|um|is|em) \d\d)\.|[!?])"
    r"[\"')]*(?= +[^a-z ])|。|$)"
)


@dataclass(frozen=True)
class VisibleText:
    source: str
    text: str
    origins: list[tuple[int, int]]  # the span of the source behind each character of the text

    @classmethod
    def of(cls, source: str) -> "VisibleText":
        pieces: list[str] = []
        origins: list[tuple[int, int]] = []
        done = item = 0
        for match in _MARKUP.finditer(source):
            seen = plain(match["escaped"] or match["other"] or html.unescape(match["entity"] or ""))
            if match["marker"]:  # "42. That is the answer" is no list
                number = int(match["marker"].strip(" \t>.)"))
                if number > item + 1:
                    continue
                item = number
            pieces += source[done : match.start()], seen
            origins += [(n, n + 1) for n in range(done, match.start())] + [match.span()] * len(seen)
            done = match.end()
        origins += [(n, n + 1) for n in range(done, len(source))]
        return cls(source, "".join(pieces) + source[done:], origins)

    def in_source(self, start: int, end: int) -> tuple[int, int]:
        return self.origins[start][0], self.origins[end - 1][1]


def plain(text: str) -> str:
    """The text without accents or invisible characters, and with ASCII digits and spaces."""
    return text if text.isascii() else "".join(map(_plain_character, text))


def _plain_character(character: str) -> str:
    kind = unicodedata.category(character)
    if character.isspace():
        return "\n" if character == "\n" else " "
    if kind in ("Cf", "Cc", "Mn", "Me"):
        return ""
    if kind == "Nd":
        return str(unicodedata.digit(character))
    if kind in ("No", "Nl"):
        return f"{unicodedata.numeric(character):.10g}"
    parts = _ASCII_FORMS.get(character) or unicodedata.normalize("NFKD", character)
    return "".join(each for each in parts if not unicodedata.combining(each))


@dataclass(frozen=True)
class Sentence:
    """A sentence, or a row of a table."""

    start: int
    end: int
    lead: "Sentence | None" = None  # the table's header, or the line or heading that introduces it
    previous: "Sentence | None" = None  # in running text
    is_row: bool = False


def sentences_in(text: str) -> list[Sentence]:
    sentences: list[Sentence] = []
    heading = lead = header = previous = None
    was_item = False
    for line in re.finditer(r"[^\n]*\S[^\n]*", text):
        if RULE.fullmatch(line[0]):
            continue
        if "|" in line[0] and (header or RULE.match(text, line.end() + 1)):
            sentences.append(Sentence(*line.span(), header or lead or heading, is_row=True))
            header = header or sentences[-1]
            continue
        is_item = bool(re.match(r"\s*[-+•]? ", line[0]))
        lead, header = lead if is_item else None, None
        previous = None if is_item or was_item else previous
        was_item = is_item
        for found in _SENTENCE.finditer(text, *line.span()):
            previous = Sentence(*found.span(), lead or heading, previous)
            sentences.append(previous)
        if line[0].startswith("#"):
            heading = sentences[-1] = Sentence(sentences[-1].start, sentences[-1].end)
        elif not is_item or line[0].rstrip().endswith(":"):
            lead = previous if not is_item else Sentence(*line.span(), heading)
    return sentences
