"""The rewrites that a local model may give for one question, in llama.cpp's GBNF.

A small model drops and invents filters, dates, numbers and breakdowns. So it must use the values
and days that code found in the question, and keep to the names that it found, if there are any.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import permutations

from inflection import pluralize

from greenbook.bots.query.plain.mentions import Mention, covered, longest
from greenbook.bots.query.plain.question import in_days
from greenbook.data.english.days import ends_of, lacks_year
from greenbook.data.narration.cells import listed, spoken
from greenbook.data.request import QueryRequest
from greenbook.metrics import PERIOD_UNITS

_NEGATION = r"(?:\b(?:not|non|no|but|ex\w*|without|outside|ignor\w+|out|apart|other)|n't)\W+"
_SHARE = r"share|proportion|portion|fraction|percent(?!\w* (?:growth|change))|% of"
_RANK = r"\w{2}est\b|\b(?:which|who|where|when|top|bottom|most|least|worst|rank)|[^ -~€£]"
_TESTS = '(" over " | " under " | " at least " | " at most ")'


def grammar(
    question: str,
    mentions: Sequence[Mention],
    last: QueryRequest | None,
    metrics: Sequence[str],
    fields: Sequence[str],
    values: Mapping[str, Sequence[str]],
) -> str:
    found = longest(mentions)
    sure = [each for each in found if not each.is_doubtful]
    taken = covered(each for each in sure if each.kind in ("metric", "field", "days"))
    said: dict[str, list[str]] = defaultdict(list)
    for each in sure:
        if each.kind == "value" and not each.indexes <= taken:
            said[each.meaning] += each.values
            taken |= each.indexes

    def meanings(*kinds: str) -> list[str]:
        dated = covered(each for each in found if each.kind == "days")
        return [each.meaning for each in sure if each.kind in kinds and not each.indexes <= dated]

    def numbers(kind: str) -> list[str]:
        return [each.text for each in found if each.kind == kind and not each.indexes <= taken]

    periods = [*meanings("unit", "period"), last.period if last else "all_time"]
    named = [*meanings("field"), *filter(None, map(PERIOD_UNITS.__getitem__, periods))]
    compared = [name for name, labels in said.items() if len(labels) > 1]
    every = [*fields, "day_of_week", "day", "week", "month", "quarter", "year"]
    groups = [*(named or every), *compared, *(last.breakdowns if last else ())]
    groups = [spoken(each) for each in groups if len(said.get(each, ())) != 1] or ["month"]
    days, others = _days(found, last)
    lists = {name: _one_of([listed(labels)]) for name, labels in said.items()}
    negated = {
        each.meaning
        for each in sure
        if re.search(rf"(?i){_NEGATION}(?:\w+ ){{0,3}}{re.escape(each.text)}", question)
    }
    filters = {
        name: f"""{'" excluding "' if name in negated else "kept"} {each}"""
        for name, each in lists.items()
    }
    unnamed = {name: list(labels) for name, labels in values.items() if not said}
    for field, labels in (
        *((each.meaning, each.values) for each in found if each.values),
        *((each.field, each.values) for each in (last.filters if last else ())),
    ):
        unnamed[field] = [*unnamed.get(field, ()), *labels]
    more = (
        f'({_one_of(v)}) (" and " ({_one_of(v)}))?' for f, v in unnamed.items() if f not in said
    )
    extra = " | ".join(more)
    by = '" by " group (" and " group)?'
    is_split = meanings("period") or (named and re.search(r"(?i)\b(?:by|each|per)\b", question))
    is_split = is_split or (compared and re.search(r"(?i)compar|\bvs?\b|versus", question))
    heads = [f'metric (" and " metric)? ({by}){"" if is_split else "?"}']
    heads += ['"running total of " metric " by " group', '"average " metric " per " group']
    if re.search(_RANK, question, re.IGNORECASE):
        growth = '"growth in "' + "?" * (not meanings("way"))
        heads.append(f'("top " | "bottom ") ranked " by " {growth} metric (" in each " group)?')
    if amounts := numbers("amount"):
        heads.append(f'"how many "? groups " with " metric {_TESTS} ({_one_of(amounts)})')
    counts = numbers("count")
    roots = ['"none"', f"head {' '.join(filters.values())} extra when"]
    if re.search(_SHARE, question, re.IGNORECASE):
        heads = ['"share of " metric " by " group']
        roots = roots if named or not said else roots[:1]
    for name, part in (lists or ({"": f"({extra})"} if extra else {})).items():
        rest = " ".join(each for other, each in filters.items() if other != name)
        roots.append(f'"share of " metric {rest} when " that comes from " {part}')
    own = [*meanings("metric"), *(last.metrics if last and meanings("metric") else ())]
    rules = {
        "root": " | ".join(roots),
        "head": " | ".join(heads),
        "metric": _one_of(map(spoken, own or metrics)),
        "group": _one_of(groups),
        "groups": _one_of(each if " of " in each else pluralize(each) for each in groups),
        "ranked": f'({_one_of(counts)}) " " groups | group' if counts else "group | groups",
        "kept": '" for " | " excluding "',
        "extra": f"(kept ({extra}))?" if extra else '""',
        "when": f'({_one_of(days)}) (" vs " ({_one_of(others)}))?',
    }
    return "\n".join(f"{name} ::= {rule}" for name, rule in rules.items())


def _days(found: Sequence[Mention], last: QueryRequest | None) -> tuple[list[str], list[str]]:
    """The days that the query may be for, and those that it may be compared with."""
    dated = [each for each in found if each.kind == "days"]
    said = [each.meaning for each in dated if not any(other.covers(each) for other in dated)]
    whole = [f"{a} {b}" for a, b in permutations(said, 2) if lacks_year(a) and b.isdecimal()]
    said += [end for each in said for end in ends_of(each) or ()]
    earlier = [last.days] if last and last.days else []
    days = [f" {in_days(each)}" for each in (*whole, *(said or earlier))] + [""] * (not said)
    others = [*said, *earlier] if len({*said, *earlier}) > 1 else []
    return days, ["the previous period", "a year earlier", *others]


def _one_of(texts: Iterable[str]) -> str:
    return " | ".join(json.dumps(each, ensure_ascii=False) for each in dict.fromkeys(texts))
