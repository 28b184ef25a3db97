"""Finds where a reply names a label, a date or a column."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache

from babel import Locale

from greenbook.bots.query.figures.cues import Phrase
from greenbook.bots.query.figures.grid import TOKEN, Grid, key_of
from greenbook.data.english.days import LANGUAGES, dates_in
from greenbook.data.english.words import name_key
from greenbook.metrics import Calendar, Range

TIME, COLUMN = "\0time", "\0column"  # the axes that are not dimensions
_Labels = dict[str, tuple[str, str]]
_FEW = 40  # labels. Among more, some are sure to be ordinary words, so their capitals must match.
_SHORT_NAMES = {
    "US": "USA|US|U.S.|U.S.A.|EE. UU.|EUA|Vereinigten Staaten|American",
    "GB": "UK|U.K.|Britain|Great Britain|Großbritannien|Vereinigten Königreich|British",
    "CZ": "Czech Republic|Czech",
    "FR": "French",
    "ES": "Spanish",
    "NL": "Dutch",
    "PT": "Portuguese",
}
_WORDS = "a an the of in on at to by for with and or is it no yes all other none per get total"
_ORDINARY = frozenset(_WORDS.split())


@dataclass(frozen=True)
class Mention:
    start: int
    end: int
    axis: str  # a dimension, TIME or COLUMN
    keys: frozenset[str] = frozenset()  # a label, or the names of the columns that it may mean
    spans: tuple[Range, ...] = ()  # the days that it may mean

    @property
    def is_label(self) -> bool:
        return self.axis not in (TIME, COLUMN)


def stems(text: str) -> list[str]:
    words = (re.sub(r"ie$", "y", re.sub(r"(?<=\w\w[^s])s$", "", each)) for each in name_key(text))
    return [each for each in words if each.isalpha() and each not in _ORDINARY]


@cache
def _translations(is_english: bool) -> tuple[list[set[str]], list[set[str]]]:
    """The keys of each country's names, and of each weekday's and each month's."""
    locales = [Locale(each) for each in ("en", *(() if is_english else LANGUAGES))]
    countries = [
        [each.territories.get(code) for each in locales] + _SHORT_NAMES.get(code, "").split("|")
        for code in filter(str.isalpha, map(str, locales[0].territories))
    ]
    days = [{each.days["format"]["wide"][n] for each in locales} for n in range(7)]
    days += ({each.months["format"]["wide"][n + 1] for each in locales} for n in range(12))
    return [set(map(key_of, filter(None, e))) for e in countries], [
        set(map(key_of, e)) for e in days
    ]


def _other_names(labels: _Labels, few: _Labels, is_english: bool) -> _Labels:
    """The key and dimension behind "Jane" for Jane Peacock, or "Deutschland" for Germany."""
    uses = Counter(word for key in few for word in key.split())
    pairs = ((word, key) for key in few if key.count(" ") == 1 for word in key.split())
    keys = {
        word: key for word, key in pairs if uses[word] == 1 and len(word) > 2 and word.isalpha()
    }
    countries, days = _translations(is_english) if labels else ([], [])
    places = [key for names in countries for key in names & labels.keys()]
    for key in places:
        ends = ("", "n", "ian", "ese")
        keys |= {key[:n] + end: key for n in (-1, len(key)) for end in ends}
    for names in (*countries, *days):
        keys |= {name: key for key in names & labels.keys() for name in names}
    # A country that no result has is a label all the same, so that it gets no other's figures.
    absent = {
        e: (min(names), labels[key][0]) for key in places[:1] for names in countries for e in names
    }
    return absent | {
        name: (key, labels[key][0]) for name, key in keys.items() if name not in _ORDINARY
    }


def labels_in(text: str, words: Phrase, grids: Sequence[Grid]) -> Iterator[Mention]:
    """`words` is the text in lower case."""
    labels = {key: each for grid in grids for key, each in grid.labels.items()}
    sizes = Counter(dimension for dimension, _ in labels.values())
    few = {key: each for key, each in labels.items() if sizes[each[0]] <= _FEW}
    others = _other_names(labels, few, words.is_english)
    cognates = {} if words.is_english else {key[:4]: key for key in few if key.isalpha()}
    # Plurals, and the start of a very long label, which is all that a model is shown.
    forms = {key + "s": key for key in few if len(key) > 2 and key + "s" not in labels}
    forms |= {key_of(e[:79]): key for key, (_, e) in labels.items() if len(e) > 80}

    def label(key: str, start: int, end: int) -> tuple[str, str] | None:
        is_lower = text[start].islower()
        if key in labels:
            dimension, spelling = labels[key]
            if key.replace(" ", "").isdigit():
                return (key, dimension) if _is_id(words, start, end, dimension, done) else None
            needs_case = key not in few or key in _ORDINARY or len(key) < 3
            return None if needs_case and spelling[0].isupper() and is_lower else (key, dimension)
        if key in others and not (is_lower and (words.is_english or len(key) < 5)):
            return others[key]
        like = cognates.get(key[:4]) if key.isalpha() else None
        return (like, labels[like][0]) if like and abs(len(key) - len(like)) <= 3 else None

    tokens, done = list(TOKEN.finditer(words.text)), 0
    for n, first in enumerate(tokens):
        for last in range(min(n + 24, len(tokens)), n, -1) if first.start() >= done else ():
            key = " ".join(each[0] for each in tokens[n:last])
            start, end = first.start(), tokens[last - 1].end()
            found = label(forms.get(key, key), start, end)
            if found and not re.search(r"[\n|]", text[start:end]):
                yield Mention(start, done := end, found[1], frozenset(found[:1]))
                break


def _is_id(words: Phrase, start: int, end: int, dimension: str, last_label: int) -> bool:
    """Whether a number is the label that it equals: "store 12", "#12", or first in its line."""
    if ":" in words.text[start:end]:  # an hour
        return True
    before = words[words.text.rfind("\n", 0, start) + 1 : start]
    if words[end:].has(r"^(?:[.,]\d|%)"):
        return False
    is_named = set(stems(before.text[-30:])[-1:]) & {*stems(dimension), "id"} and before.has(
        r"\w $"
    )
    is_listed = last_label and words[last_label:start].has(r"^[^\n|]{0,40}(?:,|,? <joint>) $")
    is_listed = is_listed or (before.has("[:;] $") and words[end:].has(r"^ \(?[$€£\d]"))
    in_cell = before.has(r"\| *$") and words[end:].starts(r"\|")
    if in_cell:
        header = re.split(r"\n(?!.*\|)", words.text[:start])[-1].strip().split("\n")
        cells = next(line for line in header if "|" in line).split("|")[before.text.count("|") :]
        in_cell = bool(cells) and stems(cells[0])[:1] in (stems(dimension)[:1], ["id"])
    return bool(is_named or is_listed or in_cell or before.has(r"#$|^[\s|+-]*$"))


def days_in(text: str, words: Phrase, grids: Sequence[Grid]) -> Iterator[Mention]:
    calendar = grids[0].table.calendar if grids else Calendar()
    edges = [edge.year for grid in grids for period in grid.periods for edge in period]
    known = [year for year in edges if 1900 <= year < 2100] or [2000]
    dates = dates_in(text, is_english=words.is_english)
    for n, date in enumerate(dates):
        years: Iterable[int] = range(min(known), max(known) + 2)
        # "January to March 2025" and "in 2025, March" say which year.
        for other in (*dates[n + 1 : n + 3], *dates[:n][::-1]):
            between = words[min(date.end, other.end) : max(date.start, other.start)]
            is_joined = other.start > date.start and between.is_just("<to>|<joint>")
            if other.year and (
                is_joined
                or (other.spellings == ("{}",) and not between.has(r"[.\n|]|<against>|<since>"))
            ):
                years = [other.year]
                break
        spans = list(date.spans(calendar, years))
        before = words[: date.start]
        if before.ends(
            r"week (?:of|starting|beginning|commencing)|woche vom|semaine du|semana del"
        ):
            spans = [Range(each.start, each.start + timedelta(7)) for each in spans]
        elif before.ends("since|seit|depuis|desde"):
            spans += [Range(each.start, datetime.max) for each in spans]
        elif before.ends(r"(?:through|until|up to|as of|ending|end of|to|bis|hasta)"):
            spans += [Range(datetime.min, each.end) for each in spans]
        yield Mention(date.start, date.end, TIME, spans=tuple(spans))


def columns_in(
    words: Phrase, grids: Sequence[Grid], metric_names: Iterable[str]
) -> Iterator[Mention]:
    """A run of words means the columns whose names have most of them."""
    metrics = {stem for name in metric_names for stem in stems(name)}
    names: dict[str, set[str]] = {}
    references = set()
    for grid in sorted(grids, key=lambda each: each.table.is_reference):
        for name in {each.name for each in grid.columns}:
            names[name] = set(stems(name))
            if grid.table.is_reference:
                references.add(name)
                names[name] = names[name] - metrics or names[name]
            else:
                metrics |= names[name]
    rates = {each.name for grid in grids for each in grid.columns if each.is_rate}
    targets = {each.start() for each in words.finds("<target>")}
    runs: list[list[re.Match[str]]] = []
    for token in TOKEN.finditer(words.text):
        stem = "".join(stems(token[0]))
        if token.start() in targets or any(stem in each for each in names.values()):
            if runs and words.text[runs[-1][-1].end() : token.start()] in (" ", "_", "-"):
                runs[-1].append(token)
            else:
                runs.append([token])
    for run in runs:
        start, end = run[0].start(), run[-1].end()
        said = set(stems(words.text[start:end]))
        is_target = any(each.start() in targets for each in run)
        scores = {name: len(said & names[name]) for name in (references if is_target else names)}
        if words.text[end - 1] == "s" and said in names.values():  # "visits" is no visit's length
            scores = {
                name: score
                for name, score in scores.items()
                if name not in rates or names[name] == said
            } or scores
        best = max(scores.values(), default=0)
        if not (said <= {"average", "avg", "rate"} or words[:start].has(r"(?:per|\d an?) $")):
            yield Mention(start, end, COLUMN, frozenset(k for k in scores if scores[k] == best))
