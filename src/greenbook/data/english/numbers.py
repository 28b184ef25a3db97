"""Parses counts and amounts, such as "five", "$1,200", "2.5k", "20%" and "1.234,50 €"."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Literal

_SPELT = "one two three four five six seven eight nine ten eleven twelve"
NUMBERS = {word: number for number, word in enumerate(_SPELT.split(), 1)}
NUMBERS |= {"fifteen": 15, "twenty": 20, "thirty": 30, "fifty": 50}
"""The numbers that a question may spell out."""


def _counted(words: str, first: int, step: int = 1) -> dict[str, int]:
    return {word: first + n * step for n, word in enumerate(words.split())}


_WORDS = NUMBERS | _counted("thirteen fourteen fifteen sixteen seventeen eighteen nineteen", 13)
_WORDS |= _counted("twenty thirty forty fifty sixty seventy eighty ninety", 20, 10)
_WORDS |= _counted("zwei drei vier funf sechs sieben acht neun zehn", 2)
_WORDS |= _counted("deux trois quatre cinq six sept huit neuf dix", 2)
_WORDS |= _counted("tres cuatro cinco seis siete ocho nueve diez", 3)
_CHINESE = _counted("零 一 二 三 四 五 六 七 八 九", 0) | {"两": 2}
_SCALES = {
    word: scale
    for scale, words in {
        10: "十",
        1e2: "hundred 百",
        1e3: "k thousand tsd tausend mille mil mila тыс 千",
        1e4: "万 萬",
        1e5: "lakh",
        1e6: "m mn mm million millions millionen mio millon millones milhao milhoes milioni "
        "milione miljoen mln млн",
        1e7: "crore",
        1e8: "亿 億",
        1e9: "b bn billion mrd md milliard milliards milliarde milliarden miliardi млрд",
        1e12: "trillion",
    }.items()
    for word in words.split()
}
_CURRENCIES = {
    word: code
    for code, words in {
        "USD": "$ us$ usd dollar dollars dolares 美元",
        "EUR": "€ eur euro euros 欧元 ユーロ",
        "GBP": "£ gbp pounds pfund livres libras 英镑",
        "JPY": "¥ jpy yen 円",
        "INR": "₹ inr rupees",
        "BRL": "r$ brl",
        "CHF": "chf",
    }.items()
    for word in words.split()
}
# Each is a value and its precision.
_MULTIPLES = {
    r"twice|doubl(?:ed|ing)|double(?= th| what)|doppelt|verdoppelt|el doble": (2, 0.4),
    r"tripl(?:ed|ing)|triple(?= th| what)|verdreifacht": (3, 0.5),
    r"quadrupled": (4, 0.6),
    r"halved|halbiert|half(?= as )": (0.5, 0.1),
}
_FRACTIONS = {"half": 2, "third": 3, "quarter": 4, "fifth": 5, "sixth": 6, "tenth": 10}


def _any_of(words: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(words, key=len, reverse=True)))


_END = r"(?![a-zа-я])"
_DIGITS = r"\d{1,3}(?:[ ']\d{3})+(?!\d)(?:[.,]\d+)?|\d+(?:[.,]\d+)*|(?<![\w.])\.\d+"
_WORD, _SCALE = f"(?:{_any_of(_WORDS)}){_END}", f"(?:{_any_of(_SCALES)}){_END}"
_NUMERAL = f"[{''.join(_CHINESE)}]"
_AMOUNT = rf"""(?<![a-z])(?:
        (?P<multiple>{"|".join(_MULTIPLES).replace(" ", "[ ]")})
        |(?P<some>\d|{_WORD})[ ](?:in|out[ ]of)[ ](?:every[ ])?(?P<every>10|\d|{_WORD})(?![.,]?\d)
        |(?:(?P<parts>a|{_WORD})[ -]|(?<!first[ ])(?<!second[ ])(?<!-)(?=half(?![ ]a[ ]|-)))
            (?P<fraction>half|(?:{_any_of(_FRACTIONS)})s?(?=[ ]of[ ](?!\d{{4}})))
    ){_END}
    |(?P<sign>(?<![\w%)€])[-+–](?=\S)|(?<=[^\x00-\x7f€])[-+])?
    (?:(?<![a-z])(?P<before>{_any_of(_CURRENCIES)})[ ]?(?P<inner>-)?|(?P<hundredths>百分之))?
    (?P<body>(?:(?:[\d.,]*\d|{_NUMERAL}|(?=十{_NUMERAL}))[十百千万萬亿億]+零?)+(?:\d+|{_NUMERAL})?
        |(?:{_DIGITS}|(?<![a-z])(?:(?:half[ ])?a(?=[ ]{_SCALE})|{_WORD}(?:(?<=ty)[ -]{_WORD})?))
        (?:[ ]?{_SCALE}(?:(?<=hundred)[ ](?:and[ ])?{_WORD}(?:-{_WORD})?)?)*)
    (?:[ -]?(?:
        (?P<points>(?:percentage[ -]|%[ ]?)?(?:points?|pts?)|pp|p\.p\.
            |prozentpunkten?|puntos?|个百分点)
        |(?P<percent>%|per[ ]?cent|prozent|pour[ ]cent|por[ ]ciento)
        |(?P<times>x|×|times|fold|mal|fache?|fois|veces|vezes|volte|倍)
        |(?P<ordinal>(?<=\d)(?:st|nd|rd|th))
        |(?:(?<=[a-z])\.[ ]|de[ ]|d')?(?P<after>{_any_of(_CURRENCIES)})(?!\d)
    )(?:(?<![a-z])|{_END}))?"""
# A question gets no foreign reading, since nothing confirms it.
_ASKED = re.compile(
    r"(?:[$€£] ?)?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)? ?(?:[kmb%]|thousand|[mb]illion|percent)?"
)

Form = Literal["plain", "percent", "points", "times", "ordinal"]


@dataclass(frozen=True)
class StatedAmount:
    """A number in a text. `step` is its precision: one unit of its last digit."""

    value: float  # without its sign. It is NaN if the digits are grouped in no known way.
    step: float = 1
    currency: str = ""
    form: Form = "plain"
    sign: int = 0  # 1 or -1, if one is written
    start: int = field(default=0, compare=False)
    end: int = field(default=0, compare=False)

    @property
    def is_percent(self) -> bool:
        return self.form == "percent"

    @property
    def is_whole(self) -> bool:
        """Whether it is a whole number with no unit or sign."""
        return self.step == 1 and self.form == "plain" and not (self.currency or self.sign)

    @property
    def count(self) -> int | None:
        """The value as a count, as in "top 5", or None. In "top 2024 customers" it is a year."""
        is_count = self.is_whole and 0 < self.value < math.inf and not 1900 <= self.value < 2100
        return int(self.value) if is_count else None


def amount_of(text: str) -> StatedAmount | None:
    """The amount that a question's words are, in English notation only."""
    text = text.casefold()
    return amounts_in(text)[0] if text in NUMBERS or _ASKED.fullmatch(text) else None


def amounts_in(text: str, *, is_english: bool = True) -> list[StatedAmount]:
    """Every amount in prose, which must be in lower case and without accents.

    In another language "1.234" is a thousand and more, unless the text has decimal points.
    """
    marks = set(re.findall(r"\d([.,])\d\d?(?![.,]?\d)", text))
    decimal = "." if is_english else marks.pop() if len(marks) == 1 else ""
    amounts = [_amount(found, decimal) for found in re.finditer(_AMOUNT, text, re.VERBOSE)]
    for n, (low, high) in enumerate(pairwise(amounts)):
        if text[low.end : high.start] in ("-", "–", "~"):  # the ends of a range share their unit
            currency = low.currency or high.currency
            amounts[n + 1] = replace(high, currency=currency)
            suffix = re.sub(r"^\D*[\d.,]+", "", text[high.start : high.end])
            if text[low.end - 1].isdigit():
                whole = amounts_in(text[low.start : low.end] + suffix, is_english=is_english)[0]
                amounts[n] = replace(whole, currency=currency, start=low.start, end=low.end)
    return amounts


def _amount(found: re.Match[str], decimal: str) -> StatedAmount:
    forms: tuple[Form, ...] = ("percent", "points", "times", "ordinal")
    form: Form = next((each for each in forms if found[each]), "plain")
    value: float
    if found["multiple"]:
        form = "times"
        value, step = next(
            v for k, v in _MULTIPLES.items() if re.match(k, found.string[found.start() :])
        )
    elif found["every"] or found["fraction"]:
        part = found["some"] or found["parts"] or "one"
        whole = found["every"] or str(_FRACTIONS[found["fraction"].removesuffix("s")])
        value = _sum_of(part, decimal)[0] / (_sum_of(whole, decimal)[0] or math.nan)
        form, step = "percent", min(value / 5, 0.08) or 0.01
    else:
        value, step = _sum_of(found["body"], decimal)
        form = "percent" if found["hundredths"] else form
        if form in ("percent", "points"):
            value, step = value / 100, step / 100
    sign = {"+": 1, None: 0}.get(found["sign"] or found["inner"], -1)
    currency = _CURRENCIES.get(found["before"] or found["after"], "")
    return StatedAmount(float(f"{value:.15g}"), step, currency, form, sign, *found.span())


def _sum_of(body: str, decimal: str) -> tuple[float, float]:
    """The value and the precision of "1.2 million", "twenty-one" or "12万3456"."""
    terms: list[float] = []
    step = 1.0
    for token in re.findall(rf"{_DIGITS}|half a|[a-zа-я]+|[^\s-]", body):
        if scale := _SCALES.get(token):
            smaller = [each for each in terms if each < scale or len(terms) == 1]
            terms = [*terms[: len(terms) - len(smaller)], (sum(smaller) if terms else 1) * scale]
            step *= scale
        elif token[-1].isdigit():
            value, step = _digits(token, decimal)
            terms.append(value)
        elif token != "and":
            terms.append(0.5 if token == "half a" else _WORDS.get(token, _CHINESE.get(token, 1)))
            step = 0.1 if token == "half a" else 1
    return sum(terms), step


def _digits(text: str, decimal: str) -> tuple[float, float]:
    whole, fraction = text, ""
    if found := re.fullmatch(r"(.*)([.,])(\d+)", text):
        could_group = len(found[3]) == 3 and re.fullmatch(r"[1-9]\d{0,2}", found[1])
        if found[2] not in found[1] and (found[2] == decimal or not could_group):
            whole, fraction = found[1], found[3]
    if not re.fullmatch(r"\d*|\d{1,3}(?:\D\d{2,3})*\D\d{3}", whole):
        return math.nan, 1
    return float(re.sub(r"\D", "", whole) + f".{fraction}0"), 10.0 ** -len(fraction)
