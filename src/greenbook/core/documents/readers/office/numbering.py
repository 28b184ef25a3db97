"""The numbers of clauses and lists, which a file does not store: they are counted as Word does."""

import re
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from greenbook.core.documents.readers.numerals import numeral
from greenbook.core.documents.readers.office.package import attribute, is_on
from greenbook.core.documents.readers.office.symbols import bullet

_LEVELS = 9
_MAX_LABEL = 200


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
