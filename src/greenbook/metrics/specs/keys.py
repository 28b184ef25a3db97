"""The keys of a spec file, and how a mistyped key is told from an extra one such as `owner`."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from difflib import get_close_matches
from functools import lru_cache

from greenbook.metrics.errors import Origin, SpecProblem, suggestion

OWN_PREFIX = "x-"
"""Marks a key as the user's own, which is ignored with no warning."""

_COMMON = ("name", "description", "aliases")
KEYS = {
    "metric": (
        *_COMMON,
        *("source", "numerator", "denominator", "expression", "timestamp_col", "entities"),
        *("format", "where", "running", "rolling", "shift", "table", "closing"),
    ),
    "slice": (*_COMMON, "values", "where", "cross_product", "table", "label"),
    "segment": (*_COMMON, "source", "entity_id", "join_keys", "values", "where"),
    "table": (*_COMMON, "source", "sql", "key", "joins", "columns", "access"),
    "settings": ("week_start", "fiscal_year_start", "time_zone"),
}
JOIN_KEYS = ("to", "by", "as")
VALUE_KEYS = ("name", "where", "description")

# Other tools' words for keys that change a number. To ignore one would give a wrong answer.
_SYNONYMS = {
    **dict.fromkeys(("filter", "filters", "condition", "conditions", "having", "when"), "where"),
    **dict.fromkeys(("divisor", "divide_by"), "denominator"),
    **dict.fromkeys(("date_col", "date_column", "time_col", "time_column"), "timestamp_col"),
    **dict.fromkeys(("lag", "offset"), "shift"),
    "cumulative": "running",
    "formula": "expression",
    "foreign_key": "join_keys",
    "window": "rolling",
    "tz": "time_zone",
}
_REAL = {key: key for key in (*KEYS, *(key for keys in KEYS.values() for key in keys))} | _SYNONYMS
# These are common extra keys, and a spec that needs one fails without it.
del _REAL["label"], _REAL["key"], _REAL["columns"]
_SIMILARITY = 0.75  # two letters swapped in a key of four
_CHANGES_NUMBERS = ("where", "denominator", "rolling", "running", "shift", "filter", "filters")


def is_mistake(key: str) -> bool:
    """Whether an unknown key is a real one that is misspelt, or is in the wrong place."""
    return not key.startswith(OWN_PREFIX) and _intended_key(key) is not None


def advice(key: str, known: Collection[str]) -> str:
    """A sentence, with a leading space, on how to correct an unknown key."""
    intended = _intended_key(key)
    if intended in known:
        return f" Did you mean '{intended}'?"
    if intended == key:
        return f" Check its indentation. The keys here are: {', '.join(known)}."
    return suggestion(key, known)


def ignored_key_warnings(origins: Iterable[Origin]) -> list[SpecProblem]:
    """One warning for each extra key, however many specs have it."""
    by_key: dict[str, list[SpecProblem]] = {}
    for origin in origins:
        for problem in origin.ignored:
            by_key.setdefault(problem.field.rpartition("].")[2], []).append(problem)
    return [
        replace(first, message=f"{first.message} It is on {len(others) + 1:,} lines.")
        if others
        else first
        for first, *others in by_key.values()
    ]


@lru_cache(1024)
def _intended_key(key: str) -> str | None:
    words = re.findall(r"[^\W_]+", key.casefold())
    plain = "_".join(words)
    candidates = [
        *get_close_matches(plain, _REAL, cutoff=0.9),
        *get_close_matches(plain, set(_REAL.values()) | {"filter"}, cutoff=_SIMILARITY),
        *(real for real in _REAL.values() if len(plain) > 2 and real.startswith(plain)),  # denom
        *(word for word in words if word in _CHANGES_NUMBERS),  # where_clause
    ]
    return _REAL[candidates[0]] if candidates else None
