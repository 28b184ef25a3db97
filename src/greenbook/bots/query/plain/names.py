"""The spellings by which a question may name each metric and field."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from greenbook.data.english.words import Key, name_key, stem
from greenbook.metrics import Dimension, SpecCache

REVENUE = ("revenue", "revenues", "sales", "turnover", "takings", "money", "income")
QUANTITY = ("quantity", "units", "units sold", "qty", "items sold", "quantity sold")
BUYERS = ("customer", "client", "buyer", "shopper")
_METRIC_SYNONYMS = (
    REVENUE,
    QUANTITY,
    ("orders", "invoices", "purchases"),
    tuple(f"{each}s" for each in BUYERS),
    ("average order value", "aov"),
    ("bookings", "reservations"),
    ("salary", "payroll", "wages"),
)
_FIELD_SYNONYMS = (
    BUYERS,
    ("sales rep", "rep", "salesperson", "sales representative"),
    ("country", "nation"),
    ("product", "item"),
    ("track", "song"),
    ("artist", "band"),
    ("store", "shop"),
    ("supplier", "vendor"),
)
_TIME_FIELDS = {
    "day_of_week": ("day of week", "day of the week", "days of the week", "weekday"),
    "month_of_year": ("month of year", "month of the year", "months of the year"),
    "hour_of_day": ("hour of day", "hour of the day", "hours of the day"),
}


@dataclass(frozen=True)
class Spelling:
    name: str
    key: Key
    is_synonym: bool = False


class Names:
    def __init__(self, spellings: Iterable[Spelling]) -> None:
        self.all = [each for each in spellings if each.key]
        self._by_stems: dict[str, list[Spelling]] = defaultdict(list)
        for each in self.all:
            self._by_stems[_stems(each.key)].append(each)

    def called(self, key: Key) -> list[Spelling]:
        """Gives only the closest matches, so a catalog's own name beats another spec's synonym."""
        found = self._by_stems.get(_stems(key), [])
        closest = min(((each.is_synonym, each.key != key) for each in found), default=None)
        return [*{e.name: e for e in found if (e.is_synonym, e.key != key) == closest}.values()]


def metric_names(specs: SpecCache) -> Names:
    def spellings() -> Iterator[Spelling]:
        for name, spec in specs.metrics.items():
            for key in map(name_key, (name, *spec.aliases)):
                yield Spelling(name, key)
                short = key[1:] if key[:1] in (("total",), ("sum",)) else key
                for each in (short, *_synonyms(short, _METRIC_SYNONYMS)):
                    yield Spelling(name, each, is_synonym=True)
                if key[:2] == ("number", "of"):
                    yield Spelling(name, ("how", "many", *key[2:]))
                if key[-1:] == ("count",):  # `order_count` is "orders"
                    yield Spelling(name, key[:-1], is_synonym=True)
            yield from (Spelling(name, name_key(each), True) for each in spec.wordings)

    return Names(spellings())


def field_names(specs: SpecCache, dimensions: Sequence[Dimension]) -> Names:
    """`dimensions` supplies the entities, and each join path of a field that has several."""

    def spellings(field: str, names: Iterable[str]) -> Iterator[Spelling]:
        for key in map(name_key, names):
            yield Spelling(field, key)
            # `customer_name` is "customer", and `billing_country` is "country".
            short = key[:-1] if key[-1:] in (("name",), ("id",), ("latest",)) else key
            for each in (short, short[1:]):
                for synonym in (each, *_synonyms(each, _FIELD_SYNONYMS)):
                    yield Spelling(field, synonym, is_synonym=True)

    found: list[Spelling] = []
    for spec in (*specs.segments.values(), *specs.slices.values()):
        ways = [each for each in dimensions if each.name == spec.name]
        for way in ways or [Dimension(spec.name)]:
            names = (spec.name, *spec.aliases)
            found += spellings(str(way), [*names, *(f"{' '.join(way.via)} {e}" for e in names)])
            found += (Spelling(str(way), name_key(each), True) for each in spec.wordings)
    for each in dimensions:
        if each.kind == "entity" and not specs.find("slice", each.name):
            found += spellings(each.name, [each.name])
    for field, phrases in _TIME_FIELDS.items():
        found += (Spelling(field, name_key(each), each == "weekday") for each in phrases)
    return Names(found)


def has_word(name: str, words: Iterable[str]) -> bool:
    return not set(map(stem, name_key(name))).isdisjoint(map(stem, words))


def _stems(key: Key) -> str:
    return "".join(map(stem, key))


def _synonyms(key: Key, groups: Iterable[Sequence[str]]) -> list[Key]:
    said = " ".join(key)
    return [tuple(each.split()) for group in groups if said in group for each in group]
