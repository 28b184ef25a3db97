"""The numbers of clauses and lists, which a file does not store: they are counted as Word does."""

import re
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from greenbook.core.documents.readers.office.package import attribute, is_on
from greenbook.core.documents.readers.office.symbols import bullet

_LEVELS = 9
_MAX_LABEL = 200
_ROMAN = {
    "m": 1000,
    "cm": 900,
    "d": 500,
    "cd": 400,
    "c": 100,
    "xc": 90,
    "l": 50,
    "xl": 40,
    "x": 10,
    "ix": 9,
    "v": 5,
    "iv": 4,
    "i": 1,
}
_ALPHABETS = {
    "lowerLetter": "abcdefghijklmnopqrstuvwxyz",
    "upperLetter": "ABCDEFGHIJKLMNOPQRSTUVWXYZ",
    "russianLower": "абвгдежзиклмнопрстуфхцчшщыэюя",
    "russianUpper": "АБВГДЕЖЗИКЛМНОПРСТУФХЦЧШЩЫЭЮЯ",
    "chicago": "*†‡§",
}
_COUNTED_IN_HAN = ("chineseCounting", "japaneseCounting", "taiwaneseCounting")


def numeral(number: int, form: str) -> str:
    """A form that is not known, such as words, gives the same number in digits."""
    if form == "none":
        return ""
    if not 0 < number < 4000:
        return str(number)
    if letters := _ALPHABETS.get(form):
        rounds, place = divmod(number - 1, len(letters))
        return letters[place] * (rounds + 1)
    if form.endswith("Roman"):
        text = ""
        for sign, worth in _ROMAN.items():
            times, number = divmod(number, worth)
            text += sign * times
        return text.upper() if form == "upperRoman" else text
    if form.startswith(_COUNTED_IN_HAN) and number < 100:
        tens, ones = (" 一二三四五六七八九"[digit].strip() for digit in divmod(number, 10))
        return (tens and f"{tens.strip('一')}十") + ones
    if form.startswith("decimalEnclosedCircle") and number <= 20:
        return chr(ord("①") + number - 1)
    return f"{number:02}" if form == "decimalZero" else str(number)


@dataclass(frozen=True)
class _List:
    levels: dict[int, Element]
    starts: dict[int, int]  # where this list says to start again, by level
    counts: dict[int, int]  # shared by all lists that have the same definition


class Numbering:
    def __init__(self, root: Element) -> None:
        found = root.findall("abstractNum")
        styled = {attribute(each, "styleLink"): each for each in found}
        shared = {each: _List(_levels(each.findall("lvl")), {}, {}) for each in found}
        definitions = {}
        for each in found:
            style = attribute(each, "numStyleLink")
            definitions[each.get("abstractNumId")] = shared[styled.get(style or "-", each)]
        self._lists: dict[str | None, _List] = {}
        for listed in root.findall("num"):
            if base := definitions.get(attribute(listed, "abstractNumId")):
                starts = {
                    int(each.get("ilvl", 0)): int(start)
                    for each in listed.findall("lvlOverride")
                    if (start := attribute(each, "startOverride"))
                }
                levels = base.levels | _levels(listed.findall("lvlOverride/lvl"))
                self._lists[listed.get("numId")] = _List(levels, starts, base.counts)
        self._started: set[tuple[str, int]] = set()

    def next_label(self, list_id: str, stated_level: str, styles: list[str]) -> str:
        """Count one more paragraph, and return its number or bullet with an indent."""
        if (listed := self._lists.get(list_id)) is None:
            return ""
        levels, starts, counts = listed.levels, listed.starts, listed.counts
        by_style = {attribute(each, "pStyle"): depth for depth, each in levels.items()}
        depth = int(stated_level or next((by_style[s] for s in styles if s in by_style), 0))
        if depth not in levels:
            return ""
        for each, level in levels.items():
            if each > depth:
                if depth < int(attribute(level, "lvlRestart") or each):
                    counts.pop(each, None)
                continue
            is_restarted = each in starts and (list_id, each) not in self._started
            if each not in counts or (is_restarted and each == depth):
                counts[each] = starts.get(each, int(attribute(level, "start") or 0))
                self._started.add((list_id, each))
            elif each == depth:
                counts[each] += 1
        label = _label(levels, depth, counts)
        return label and f"{'  ' * depth}{label} "


def _levels(found: list[Element]) -> dict[int, Element]:
    return {depth: each for each in found if 0 <= (depth := int(each.get("ilvl", 0))) < _LEVELS}


def _label(levels: dict[int, Element], depth: int, counts: dict[int, int]) -> str:
    level = levels[depth]
    pattern = attribute(level, "lvlText")[:_MAX_LABEL]
    if attribute(level, "numFmt") == "bullet":
        return bullet(pattern, attribute(level, "rPr/rFonts", "ascii"))

    def number(match: re.Match[str]) -> str:
        if (each := int(match[1]) - 1) not in counts or each not in levels:
            return ""
        form = attribute(levels[each], ".//numFmt")
        is_in_digits = is_on(level, "isLgl") and form != "decimalZero"
        return numeral(counts[each], "decimal" if is_in_digits else form)

    return re.sub(r"%(\d)", number, pattern)[:_MAX_LABEL].strip()
