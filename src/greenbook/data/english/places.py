"""Other names for countries and US states: "the US" for USA, "German" for DE."""

from collections.abc import Sequence
from functools import cache

import pytz

from greenbook.data.english.words import value_key

# Added to the names and two-letter codes of the time zone database.
_COUNTRIES = {
    "US": "USA|United States of America|America|the States|American",
    "GB": "UK|United Kingdom|Great Britain|Britain|British",
    "AE": "UAE",
    "AR": "Argentinian|Argentine",
    "AT": "Austrian",
    "AU": "Australian",
    "BE": "Belgian",
    "BR": "Brasil|Brazilian",
    "CA": "Canadian",
    "CH": "Swiss",
    "CL": "Chilean",
    "CN": "Chinese",
    "CZ": "Czech Republic|Czechia|Czech",
    "DE": "German|Deutschland",
    "DK": "Danish",
    "ES": "Spanish",
    "FI": "Finnish",
    "FR": "French",
    "GR": "Greek",
    "HU": "Hungarian",
    "IE": "Irish|Eire",
    "IN": "Indian",
    "IT": "Italian",
    "JP": "Japanese",
    "KR": "South Korea|Korea|Korean",
    "MX": "Mexican",
    "NL": "The Netherlands|Holland|Dutch",
    "NO": "Norwegian",
    "PL": "Polish",
    "PT": "Portuguese",
    "SE": "Swedish",
    "TR": "Turkey|Türkiye|Turkish",
}
_STATES = (
    "AL Alabama|AK Alaska|AZ Arizona|AR Arkansas|CA California|CO Colorado|CT Connecticut"
    "|DE Delaware|DC District of Columbia|FL Florida|GA Georgia|HI Hawaii|ID Idaho|IL Illinois"
    "|IN Indiana|IA Iowa|KS Kansas|KY Kentucky|LA Louisiana|ME Maine|MD Maryland|MA Massachusetts"
    "|MI Michigan|MN Minnesota|MS Mississippi|MO Missouri|MT Montana|NE Nebraska|NV Nevada"
    "|NH New Hampshire|NJ New Jersey|NM New Mexico|NY New York|NC North Carolina|ND North Dakota"
    "|OH Ohio|OK Oklahoma|OR Oregon|PA Pennsylvania|RI Rhode Island|SC South Carolina"
    "|SD South Dakota|TN Tennessee|TX Texas|UT Utah|VT Vermont|VA Virginia|WA Washington"
    "|WV West Virginia|WI Wisconsin|WY Wyoming"
)


def is_place(text: str) -> bool:
    return any(other_names(text))


def other_names(text: str) -> tuple[list[str], list[str]]:
    """The names of the country, and those of the state, that the text may be."""
    return _lookup(_countries(), text), _lookup(_states(), text)


def kind_of(labels: Sequence[str]) -> int | None:
    """Which of `other_names` most of the labels have, since CA is Canada or California."""
    counts = [sum(map(bool, each)) for each in zip(*map(other_names, labels), strict=True)]
    return counts.index(max(counts)) if counts and max(counts) * 2 >= len(labels) else None


def _lookup(places: dict[str, list[str]], text: str) -> list[str]:
    """A code counts only in capitals, since "in" and "it" are codes too."""
    key = value_key(text)
    is_word = len(key) == 2 and not text.isupper() and key not in ("us", "uk")
    return [] if is_word else places.get(key, [])


@cache
def _countries() -> dict[str, list[str]]:
    return _by_key(
        [
            [code, name, *filter(None, _COUNTRIES.get(code, "").split("|"))]
            for code, name in pytz.country_names.items()
        ]
    )


@cache
def _states() -> dict[str, list[str]]:
    return _by_key([each.split(" ", 1) for each in _STATES.split("|")])


def _by_key(places: list[list[str]]) -> dict[str, list[str]]:
    return {value_key(name): names for names in places for name in names}
