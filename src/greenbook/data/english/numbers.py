"""Parses counts and amounts, such as "five", "$1,200", "2.5k" and "20%"."""

import re
from dataclasses import dataclass

_SPELT = "one two three four five six seven eight nine ten eleven twelve"
NUMBERS = {word: number for number, word in enumerate(_SPELT.split(), 1)}
NUMBERS |= {"fifteen": 15, "twenty": 20, "thirty": 30, "fifty": 50}

_SCALES = {"k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6, "b": 1e9, "billion": 1e9}
_SCALES |= {"%": 0.01, "percent": 0.01}
_CURRENCIES = {"$": "USD", "€": "EUR", "£": "GBP"}
_AMOUNT = re.compile(
    r"(?P<sign>[$€£])? ?(?P<digits>(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.(?P<decimals>\d+))?)"
    rf" ?(?P<scale>{'|'.join(_SCALES)})?"
)


@dataclass(frozen=True)
class StatedAmount:
    """A number in a question. `step` is its precision: one unit of its last digit."""

    value: float
    step: float = 1
    currency: str = ""
    is_percent: bool = False

    @property
    def count(self) -> int | None:
        """The value as a count, as in "top 5", or None. In "top 2024 customers" it is a year."""
        is_plain = self.step == 1 and not self.currency and not 1900 <= self.value < 2100
        return int(self.value) if is_plain and self.value > 0 else None


def amount_of(text: str) -> StatedAmount | None:
    text = text.casefold()
    if text in NUMBERS:
        return StatedAmount(NUMBERS[text])
    if not (found := _AMOUNT.fullmatch(text)):
        return None
    scale = _SCALES.get(found["scale"], 1)
    return StatedAmount(
        float(f"{float(found['digits'].replace(',', '')) * scale:.15g}"),
        scale / 10 ** len(found["decimals"] or ""),
        _CURRENCIES.get(found["sign"], ""),
        is_percent=scale < 1,
    )
