"""The words that tell what a figure is: a change, a total, a bound, a rough value."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cache
from typing import Any

from greenbook.data.english import comparisons as words

_VERBS = "make made makes making add adds sign signed picked racked ended"  # that take an "up"
_IDIOMS = {
    "up": "".join(f"(?<!{verb} )" for verb in _VERBS.split()) + "(?<!-)up",
    "down": "(?<!break )(?<!breaks )(?<!broken )down",
    "most": "(?<!at )most",
    "least": "(?<!at )least",
}


def _both(
    plain: Mapping[str, str], prose: Mapping[Any, tuple[str, str]], *meanings: str
) -> tuple[str, str]:
    english = [_IDIOMS.get(each, each) for each, meaning in plain.items() if meaning in meanings]
    english += (prose[meaning][0] for meaning in meanings)
    return "|".join(english), "|".join(prose[meaning][1] for meaning in meanings)


class Cue(Enum):
    """Each is a pattern for English, and one that is added for a reply in another language."""

    up = _both(words.CHANGES, words.PROSE_CHANGES, "up")
    down = _both(words.CHANGES, words.PROSE_CHANGES, "down")
    over = _both(words.TESTS, words.PROSE_TESTS, ">", ">=")
    under = _both(words.TESTS, words.PROSE_TESTS, "<", "<=")
    highest = _both(words.ENDS, words.PROSE_ENDS, "highest")
    lowest = _both(words.ENDS, words.PROSE_ENDS, "lowest")
    gap = (
        "chang(?:es?|ed)|differen(?:ce|t by)|gap|apart|separates?|contribut\\w+"
        "|yoy|mom|swing|delta|δ",
        r"\w*anderung|differenz|unterschied|abstand|ecart|evolution|varia\w+|diferen\w+|cambio|同比|环比|差|比",
    )
    rough = (
        "about|around|roughly|approx(?:imately|\\.)?|nearly|almost|close to|some|just|~|≈",
        "rund|etwa|ca\\.|knapp|gut|fast|environ|pres de|presque|unos|cerca de|casi|alrededor de"
        "|aproximadamente|quase|circa|ongeveer|около|约|約",
    )
    filler = (
        "the|an?|only|its|their|your|our|another|still|well|slightly",
        "de[rmn]|die|das|l[ea]s?|l'|el|los|[oa]s?|une?|nur",
    )
    joint = ("and|or|&|plus", "und|oder|et|ou|y|e|en|и|和|与|と|、")
    by = ("by|of|an? \\w+ of", "um|von|de|del|di|met|на|了")
    since = ("from|since|between", "von|seit|zwischen|de|depuis|desde|entre|da[l]?|van|с|从")
    to = (
        "to|reach(?:ing)?|through|until|till|as of|ending|→|->|-|–",
        "auf|bis|a|au|al|hasta|ate|para|naar|tot|до|至|到|から",
    )
    at = (
        "in|for|on|at|during|from|via|through|by",
        "im|fur|aus|en|pour|aux?|para|em|n[oa]|nel|per|a|в",
    )
    of = ("of", "von|der|des|sur|de|dos|das|su|van|из")
    against = (
        "than|vs\\.?|versus|against|compared (?:with|to)|relative to|ahead of|behind|after"
        "|over|above|below|beat|beats|missed|exceeded|trail(?:s|ed)|leads|outsold"
        "|(?:much|many|same|high|large) as|that of|short of|times|twice"
        "|excluding|without|except|outside",
        "als|gegenuber|nach|vergleich zum?|verglichen mit|vor|hinter|que|contre|rapport a|devant"
        "|frente al?|respecto al?|contra|ante|rispetto al?|tegen|против|比|较",
    )
    earlier = (
        "previous(?:ly)?|prior|earlier|before|ago|last (?:year|quarter|month|week)",
        r"vor(?:jahr|monat|quartal)\w*|zuvor|precedente?|plus tot|anterior|antes"
        "|上年|去年|前年|上月|前月",
    )
    whole = (
        "total(?:s|l?ing|l?ed)?|overall|all|altogether|across|whole|entire|both|average|company|annual|year's|full.year",
        r"\w*gesamt\w*|alle[nr]?|totale?|ensemble|global|tod[oa]s|totaal|всего|总|合计|全|合計",
    )
    together = (
        "together|combined|those|these|they|their|them|both|total|that",
        "zusammen|beiden?|ensemble|eux|junt[oa]s|ambos|insieme|samen|合计|合わせて",
    )
    rest = (
        "rest|others?|remain\\w+|leav(?:es|ing)|else|excluding|without|except|outside|non|never",
        r"ubrigen?|restlichen?|anderen|reste|autres|resto|demas|restantes?|其余|其他|残り",
    )
    mean = (
        "per|averag\\w+|avg|mean|each|typical\\w*|rate|ratio"
        "|an? (?:day|week|month|quarter|year)|(?<=\\d )an? [a-z]+|/",
        r"pro|je|\w*schnitt\w*|par|moyen\w*|por|promedio|medi[oa]|gemiddeld\w*|平均|每|あたり",
    )
    spread = (
        "rang\\w+|between|var(?:y|ies|ied)|each|every|all|spread|no \\w+",
        "zwischen|jede[nmrs]?|entre|chaque|cada|tra|tussen",
    )
    first = ("first|beg[aiu]n\\w*|start\\w*|open\\w+", "anfang|debut|inicio")
    last = (
        "last|latest|now|end(?:ed|s|ing)?|recent\\w*|clos(?:ed|ing)|finish\\w*",
        "zuletzt|ende|fin",
    )
    picked = (
        "top|bottom|first|last|past|next|other|remaining|these|those|all|the|best|latest|your",
        "die|den|ersten|letzten|alle|les|ces|los|las|os|i|前",
    )
    copula = (
        "is|are|was|were|made|earned|came to|totall?ed|reached|hit|brought in|spent|yes,",
        "betrug|betragt|war|bei|etait|est de|fue(?: de)?|foi(?: de)?|为|是",
    )
    denial = (
        "no|not|never|cannot|\\w+n't|rather than|instead of",
        r"nicht|kein\w*|pas|nao|non|不是",
    )
    qualified = (
        "second|third|fourth|fifth|next|\\d+(?:nd|rd|th)|among|one of|after|behind|apart|other|also"
        "|followed|then|if|would|led to|leads to|at (?:least|most)|most (?:of|likely|recent\\w*)",
        r"zweit\w+|dritt\w+|nach|deuxieme|apres|segund[oa]|tras|第",
    )
    target = (
        "target|goal|budget|forecast|quota|threshold|benchmark",
        r"\w*ziel|objectif|objetivo|meta|目标|目標",
    )


@cache
def pattern(cue: Cue, is_english: bool) -> str:
    choices = cue.value[0] if is_english else "|".join(cue.value)
    # Only an end that is a letter needs a boundary.
    return rf"(?:(?<![a-zа-я])|(?![a-zа-я]))(?:{choices})(?:(?![a-zа-я])|(?<![a-zа-я]))"


@cache
def _compiled(template: str, is_english: bool) -> re.Pattern[str]:
    return re.compile(
        re.sub(r"<([a-z]+)>", lambda m: f"(?:{pattern(Cue[m[1]], is_english)})", template)
    )


@dataclass(frozen=True)
class Phrase:
    """Some words of a reply, in lower case. In a template, `<up>` stands for `Cue.up`."""

    text: str
    is_english: bool

    def __getitem__(self, part: slice) -> "Phrase":
        return Phrase(self.text[part], self.is_english)

    def __add__(self, other: "Phrase") -> "Phrase":
        return Phrase(f"{self.text} {other.text}", self.is_english)

    def finds(self, template: str) -> list[re.Match[str]]:
        return list(_compiled(template, self.is_english).finditer(self.text))

    def has(self, template: str) -> bool:
        return bool(_compiled(template, self.is_english).search(self.text))

    def is_just(self, template: str) -> bool:
        return self.has(rf"^ *(?:{template}) *(?:<filler> *)*$")

    def ends(self, template: str) -> bool:
        """Words such as "the" and "about" may follow."""
        return self[-80:].has(rf"(?:{template}) *(?:(?:<filler>|<rough>) *){{0,3}}$")

    def starts(self, template: str) -> bool:
        return self.has(rf"^ *(?:{template})")


def is_english(text: str) -> bool:
    english = r"\b(?:the|and|is|was|were|with|of|for|from|by|at|to|it|had|made)\b"
    other = (
        r"\b(?:der|die|das|und|im|mit|von|bei|le|les|la|et|de|du|des|en|est|el|los|con|y|fue|em|com"
        r"|foi|il|di|het|van)\b|[а-я]{4}|[\u3040-\u9fff]{2}"
    )
    return len(re.findall(english, text)) >= len(re.findall(other, text))
