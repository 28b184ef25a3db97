"""Indexes the spellings by which a question may name each metric and field."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache

from inflection import singularize

from greenbook.data.english.nouns import (
    BUYERS,
    FIELD_SYNONYMS,
    GOODS,
    METRIC_SYNONYMS,
    ORDERS,
)
from greenbook.data.english.words import Key, name_key
from greenbook.metrics import Dimension, SpecCache

_SAME_WORD = {"avg": "average", "mean": "average", "pct": "percent", "percentage": "percent"}
_SAME_WORD |= {"%": "percent", "canceled": "cancelled", "salespeople": "salesperson"}
# A name may be said without these: `total_revenue` is "revenue", and `customer_name` "customer".
_OPTIONAL_IN_METRICS = {"total", "sum", "count", "number", "num", "n", "of", "amount", "usd"}
_OPTIONAL_IN_METRICS |= {"distinct", "unique", "id"}
_OPTIONAL_IN_FIELDS = {"name", "title", "label", "full", "latest"}
_TIME_FIELDS = {
    "day_of_week": ("day of week", "day of the week", "days of the week", "weekday"),
    "month_of_year": ("month of year", "month of the year", "months of the year"),
    "hour_of_day": ("hour of day", "hour of the day", "hours of the day", "time of day"),
}
_COUNTED = {(singularize(each),) for each in (*ORDERS, *BUYERS, *GOODS, "booking", "line")}
_UNITS = {("km",), ("miles",), ("kg",), ("tonnes",), ("litres",)}
_DOUBTFUL_COST = 3


@dataclass(frozen=True)
class Spelling:
    """`cost` is 0 for a name or an alias, and more for a looser way to say it."""

    name: str
    cost: int = 0
    # Whether it is from a spec's `wordings`, which lose to another spec's own name.
    is_wording: bool = False

    @property
    def is_doubtful(self) -> bool:
        return self.cost >= _DOUBTFUL_COST


class Names:
    def __init__(self, spellings: Iterable[tuple[Key, Spelling]]) -> None:
        self._by_key: dict[str, list[tuple[Key, Spelling]]] = defaultdict(list)
        self.keys: dict[Key, str] = {}
        for key, spelling in spellings:
            if key:
                self._by_key["".join(stems(key))].append((key, spelling))
                self.keys |= {} if spelling.cost else {key: spelling.name}

    def called(self, key: Key) -> list[Spelling]:
        """Gives only the closest matches, so `sale` and `sales` each find their own metric."""
        found = self._by_key.get("".join(stems(key)), [])
        closest = min(((each.cost, spelt != key) for spelt, each in found), default=None)
        return list(dict.fromkeys(e for spelt, e in found if (e.cost, spelt != key) == closest))


@lru_cache(50_000)
def stem(word: str) -> str:
    word = _SAME_WORD.get(word, word)
    return singularize(word) if len(word) > 3 else word


@lru_cache(50_000)
def root(word: str) -> str:
    """The word without its ending: "shipped" matches "shipping", and "paid" matches "payment"."""
    word = singularize(word) if len(word) == 3 else stem(word.replace("paid", "pay"))
    word = re.sub(r"(?<=\w{3})(?:ations?|ments?|ing|ed)$|(?<=\w{4})e$", "", word)
    return re.sub(r"(\w)\1$", r"\1", word)


def stems(key: Key) -> Key:
    return tuple(map(stem, key))


def metric_names(specs: SpecCache) -> Names:
    return Names(_metric_spellings(specs))


def field_names(specs: SpecCache, dimensions: Sequence[Dimension]) -> Names:
    """`dimensions` supplies the entities, and each join path of a field that has several."""
    said: dict[str, list[str]] = {}
    for spec in (*specs.segments.values(), *specs.slices.values()):
        ways = [each for each in dimensions if each.name == spec.name and each.via]
        for way in ways or [Dimension(spec.name)]:
            names = (spec.name, *spec.aliases)
            said[str(way)] = [*names, *(f"{' '.join(way.via)} {name}" for name in names)]
    entities = [each.name for each in dimensions if each.kind == "entity"]
    said |= {name: [name] for name in entities if not specs.find("slice", name)} | {
        name: list(spellings) for name, spellings in _TIME_FIELDS.items() if name not in said
    }
    worded = _field_spellings({name: spec.wordings for name, spec in specs.slices.items()})
    # "Team" is closer to `team_name` than to `team_id`, but only if the metrics can use it.
    unusable = set(specs.slices) - {each.name for each in dimensions} if dimensions else set()
    spellings = [
        (key, replace(each, cost=2) if each.cost == 1 and each.name in unusable else each)
        for key, each in _field_spellings(said)
    ]
    return Names([*spellings, *((k, replace(e, is_wording=True)) for k, e in worded)])


def _metric_spellings(specs: SpecCache) -> Iterator[tuple[Key, Spelling]]:
    for name, spec in specs.metrics.items():
        for key in map(name_key, (name, *spec.aliases)):
            yield key, Spelling(name)
            short = tuple(word for word in key if word not in _OPTIONAL_IN_METRICS)
            if stems(short) in _COUNTED and key[-1] in ("total", "amount", "sum", "usd"):
                continue  # `order_total` is not "orders"
            yield short, Spelling(name, 1)
            yield from ((each, Spelling(name, 2)) for each in _synonyms(short, METRIC_SYNONYMS))
            if short[1:] == ("sold",) and stems(short[:1]) not in _COUNTED:
                yield short[:1], Spelling(name, 2)  # "cases" for `cases_sold`
            if stems(short[:1]) == ("average",) or short[1:] in _UNITS:
                yield short[1:], Spelling(name, 2)
            elif len(short) > 1:  # "revenue" may or may not be `net_revenue`
                yield short[1:], Spelling(name, _DOUBTFUL_COST)
        yield from ((name_key(each), Spelling(name, 1)) for each in spec.wordings)
        yield from ((key, Spelling(name, 1)) for key in _ratio_spellings(spec.expression, specs))


def _ratio_spellings(expression: str | None, specs: SpecCache) -> Iterator[Key]:
    """`revenue / orders` is "average revenue per order"."""
    found = re.fullmatch(r"\s*(\w+)\s*/\s*(\w+)\s*", expression or "")
    upper, lower = (specs.find("metric", name) for name in found.groups()) if found else (None,) * 2
    if not (upper and lower):
        return
    for each in (lower.name, *lower.aliases):
        for key in (name_key(f"{name} per {each}") for name in (upper.name, *upper.aliases)):
            yield ("average", *key)
            if not specs.find("slice", singularize(each)):  # or else it is a breakdown
                yield key


def _field_spellings(said: Mapping[str, Sequence[str]]) -> Iterator[tuple[Key, Spelling]]:
    for field, names in said.items():
        for key in map(name_key, names):
            yield key, Spelling(field, int(key == ("weekday",) and field in _TIME_FIELDS))
            if field in _TIME_FIELDS:
                continue
            short = tuple(word for word in key if word not in _OPTIONAL_IN_FIELDS)
            yield short, Spelling(field, 1)
            yield from ((each, Spelling(field, 2)) for each in _synonyms(short, FIELD_SYNONYMS))
            if short[-1:] in (("id",), ("code",), ("key",), ("method",), ("mode",)):
                yield short[:-1], Spelling(field, 2)
            elif len(short) > 1:  # "country" for `billing_country`
                tails = [short[1:], *_synonyms(short[1:], FIELD_SYNONYMS)]
                yield from ((each, Spelling(field, 2)) for each in tails)


def _synonyms(key: Key, groups: tuple[tuple[str, ...], ...]) -> list[Key]:
    return _by_stems(groups).get(stems(key), [])


@cache
def _by_stems(groups: tuple[tuple[str, ...], ...]) -> dict[Key, list[Key]]:
    """A phrase that is in two groups belongs to the first."""
    keyed = [[tuple(each.split()) for each in group] for group in reversed(groups)]
    return {stems(key): keys for keys in keyed for key in keys}
