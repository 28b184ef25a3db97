"""Compares a model's answer with the question: what stands behind it, and what went unused."""

import calendar
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from itertools import chain

from inflection import singularize

from greenbook.bots.query.figures import Fault
from greenbook.bots.query.plain import spelling
from greenbook.bots.query.plain.mentions import Mention, Sentence, covered, longest, names_in
from greenbook.bots.query.plain.names import field_names
from greenbook.bots.query.plain.vocabulary import Vocabulary
from greenbook.data.ad_hoc import AdHocResult
from greenbook.data.catalog import Catalog
from greenbook.data.english.places import is_place, other_names
from greenbook.data.result import QueryResult, Result
from greenbook.metrics import QueryError

_CALENDAR = " ".join([*calendar.month_name, *calendar.month_abbr, *calendar.day_name])
_A_FINDING = re.compile(r"\d|\b(highest|lowest|most|least|best|worst|top|largest|biggest|leads)\b")
_IS_RANKED = re.compile(
    r" (leads|led|tops|(ha[sd]|is|was|sold|made) the (most|highest|top|best))\b"
)
_PRONOUNS = ("This", "That", "She", "None", "Neither", "Nobody", "Each")
_OF_THE_DATA = ("end", "merit", "way", "test", "days", "value")
# The notes give the days covered, and the number check holds a reply to them.
_OF_THE_BOT = re.compile(
    r"(?i)^(who|what) are you\W*$|\b(dates|period|range)\b.*\b(data|covered)\b"
)
_OF_THE_CATALOG = re.compile(
    r"\b(means?|meaning|defin|calculat|comput|measur|formula|differ|includ|count(s|ed)\b|metric"
    r"|slice|dimension|catalog|explain|describe|stands? for|can (i|we)|is an? |ask\b|help"
    r"|(data|tables?|columns?|fields?)\b|available|(are|do) you|you (do|answer))",
    re.IGNORECASE,
)


def asks_about_data(question: str, mentions: Sequence[Mention]) -> bool:
    """Whether it has a rank, a change, days or a value, or no word for the catalog itself."""
    if any(each.kind in _OF_THE_DATA and not each.is_doubtful for each in mentions):
        return True
    names_a_spec = any(each.kind in ("metric", "field") for each in mentions)
    return (names_a_spec or _is_english(question)) and not _OF_THE_CATALOG.search(question)


def invented_names(reply: str, known: str, *, has_results: bool) -> Iterator[Fault]:
    """Names that the model was never told, in a clause that has no name that it was told.

    Beside results, only a clause with a figure or a rank counts: others may speak of Christmas.
    """
    if not _is_english(reply):  # other languages have other uses for capitals
        return
    told = " ".join(["", *re.findall(r"[^\W\d_]+", f"{known} {_CALENDAR}".casefold()), ""])
    for clause in re.finditer(r"[^.!?:;,|\n]+", reply):
        words = list(re.finditer(r"[^\W\d_]+", clause[0]))
        names = [
            each
            for each in words
            if each[0].istitle() and len(each[0]) > 2
            if each is not words[0]
            or not spelling.is_english(each[0].casefold())
            or (_IS_RANKED.match(clause[0], each.end()) and each[0] not in _PRONOUNS)
        ]
        if not names or (has_results and not _A_FINDING.search(clause[0])):
            continue
        start, end = (clause.start() + n for n in (names[0].start(), names[-1].end()))
        said = [each[0] for each in names]
        places = [e for text in (reply[start:end], *said) for e in chain(*other_names(text))]
        forms = [*map(singularize, said), *said, *(e for e in places if len(e) > 2)]
        is_told = any(f" {each.casefold()} " in told for each in forms)
        if not (is_told or any(re.search(rf"\b{each}\b", known) for each in places)):
            yield Fault(reply[start:end], start, end, "No result or spec has this name.")


def _is_english(text: str) -> bool:
    words = re.findall(r"\b[^\W\d_A-Z]{2,}\b", text)
    return sum(map(spelling.is_common, words)) > 0.7 * len(words)


def is_small_talk(question: str, mentions: Sequence[Mention]) -> bool:
    skipped = covered(each for each in mentions if each.kind == "skip")
    return bool(_OF_THE_BOT.search(question)) or len(skipped) == len(Sentence(question).words)


def is_about_the_catalog(reply: str, vocabulary: Vocabulary, known: str) -> bool:
    """Whether it names one of the specs, and quotes no name that is not in the `known` text."""
    quoted = re.findall(r"""["“«„]([A-Z][^"”»“\s]*(?: [^"”»“\s]+){0,2})(?<!\?)["”»“]""", reply)
    if any(each.rstrip(".,").casefold() not in known.casefold() for each in quoted):
        return False
    sentence, fields = Sentence(reply[:2000]), field_names(vocabulary.catalog.specs, [])
    return any(any(names_in(sentence, "name", each)) for each in (vocabulary.metrics, fields))


def unused(mentions: Sequence[Mention], every: Sequence[Result], catalog: Catalog) -> list[str]:
    """The values and days of the question that are in no query, as the user wrote them."""
    results = [each for each in every if isinstance(each, QueryResult)]
    sql = " ".join(e.facts.statement for e in every if isinstance(e, AdHocResult)).casefold()
    sure = longest([each for each in mentions if not each.is_doubtful])
    own = [each for each in sure if each.kind not in ("value", "skip", "amount", "count")]
    labels = {label for result in results for label in _labels(result)}
    values = [e for e in sure if e.kind == "value" and not e.indexes <= covered(own)]
    values = [each for each in values if not each.is_assumed or is_place(each.text)]
    used = [each for each in values if labels.intersection(each.values)]
    days = [each for each in sure if each.kind == "days"]
    used += [each for each in days if _are_used(each, results, catalog)]
    if sql:  # which may write a value in part, and days in any form
        used += [e for e in values if any(v.casefold() in sql for v in (e.text, *e.values))]
        used += days if re.search(r"(?:19|20)\d\d|interval|current_|today|now\(", sql) else []
    # "From 2023 to 2024" is used if its two ends are, as in a comparison.
    used += [each for each in days if sum(map(each.covers, used)) > 1]
    left = [e for e in (*values, *days) if not any(u.covers(e) or u.text == e.text for u in used)]
    return list(dict.fromkeys(e.text for e in left if not any(other.covers(e) for other in left)))


def _labels(result: QueryResult) -> Iterator[str]:
    request = result.facts.request
    yield from (value for each in (*request.filters, *request.share_of) for value in each.values)
    yield from (label for row in result.details for label in result.labels_of(row).values())


def _are_used(days: Mention, results: Sequence[QueryResult], catalog: Catalog) -> bool:
    """Whether a query has these days or a part of them, or has periods and covers them."""
    for facts in (each.facts for each in results):
        with suppress(QueryError):
            start, end = catalog.days(days.meaning, facts.request.metrics)
            first = str(start.date()) if start else None
            last = str((end - timedelta(1)).date()) if end else None
            own = facts.days if facts.time_window else None
            if not (start or end) or (own and (first or "") <= own[0] and own[1] <= (last or "~")):
                return True
            if facts.time_window == (first, end and str(end.date())):
                return True
            if facts.earlier_days and facts.earlier_days[0] == first:
                return True
            is_within = (
                facts.days and (first or "") <= facts.days[1] and facts.days[0] <= (last or "~")
            )
            if is_within and facts.request.period != "all_time":
                return True
            if any({*days.text.split()} & {*each.values} for each in facts.request.filters):
                return True  # a slice of years
    return False
