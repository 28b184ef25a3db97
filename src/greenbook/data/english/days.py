"""Parses words such as "last month" or "Q3 2024" into a window whose end is excluded."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cache
from typing import cast

from greenbook.core.text.months import SHORT_MONTH_NAMES
from greenbook.data.english.numbers import NUMBERS
from greenbook.data.english.words import folded
from greenbook.metrics import MONTH_NAMES, Calendar, QueryError, Range, Unit, moved

Window = tuple[datetime | None, datetime | None]

_EXAMPLES = (
    "Write days as in '2024-03-05', 'March 2024', 'Q3 2024', 'FY2024', 'last month', "
    "'last 7 days', 'year to date', 'since March' or '2024-01-15 to 2024-02-14'."
)
_MONTHS = {
    spelling: number for number, name in enumerate(MONTH_NAMES, 1) for spelling in (name, name[:3])
} | {"sept": 9}
_ORDINALS = {
    "first": 1,
    "second": 2,
    "third": 3,
    "fourth": 4,
    "1st": 1,
    "2nd": 2,
    "3rd": 3,
    "4th": 4,
}

_MONTH = f"(?P<month>{'|'.join(_MONTHS)})"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_OF_YEAR = rf"(?: (?:of )?{_YEAR})?"
_BASIS = r"(?:(?P<basis>fiscal|calendar) )?"
_UNIT = r"(?P<unit>day|week|month|quarter|year)"
_PART = r"(?P<part>q[1-4]|h[12])"
_NAMED_YEAR = r"(?:(?P<named>fy|fiscal|calendar)(?: year)? ?|year )?(?P<year>(?:19|20)\d\d)"
_DATES = (
    _YEAR + r"[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)",
    _YEAR + r"-(?P<month>\d\d)",
    f"{_MONTH}(?: {_DAY})?{_OF_YEAR}",
    f"{_DAY} (?:of )?{_MONTH}{_OF_YEAR}",
)
_PARTS = (
    f"{_BASIS}{_PART}(?: (?:of )?{_NAMED_YEAR})?",
    f"{_BASIS}{_NAMED_YEAR}(?: ?{_PART})?",
)
_RANGES = (
    r"between (.+) and (.+)",
    r"(?:from )?(.+?) (?:to|until|till|through|thru|-) (.+)",
)
_MAY_BE_DAYS = re.compile(
    r"\d|day|week|month|quarter|year|half|td\b|time|" + "|".join(SHORT_MONTH_NAMES)
)
_TO_DATE = {"w": "week", "m": "month", "q": "quarter", "y": "year"}
_ONE_DAY = timedelta(1)


class NotDaysError(QueryError):
    """The words are not about days at all. Wrong or ambiguous days raise a plain QueryError."""


def resolve_days(
    text: str,
    calendar: Calendar,
    today: date,
    last_day: Callable[[], date | None] = lambda: None,
    *,
    strict: bool = False,
) -> Window:
    """The window that the text means.

    `last_day` gives the data's last day, and is called only if the text has no year. `strict`
    refuses a quarter that could be either the fiscal or the calendar one.
    """
    parser = _DaysParser(text, calendar, datetime.combine(today, time()), last_day, strict)
    try:
        start, end = parser.window(_with_year(_tidy(text), today.year))
    except QueryError:  # which is a ValueError too
        raise
    except (ValueError, OverflowError):
        raise QueryError(f"'{text}' names a day that does not exist. {_EXAMPLES}") from None
    if start and end and start >= end:
        raise QueryError(f"'{text}' ends before it starts. Put the earlier day first.")
    return start, end


def are_days(text: str, calendar: Calendar, today: date) -> bool:
    """Whether the whole text is a date expression, even a wrong or ambiguous one."""
    words = text.casefold().removesuffix("'s").split()
    if not _MAY_BE_DAYS.search(" ".join(words)) or words[-2:] == ["last", "day"]:
        return False
    is_lead = words[0] in ("in", "on", "for", "during", "the", ",", "over")
    if is_lead or words[-1] == "the" or not words[-1][-1].isalnum():
        return False
    if "previous" in words:  # which may count back from the last answer
        return False
    if words[0] == "from" and are_days(" ".join(words[1:]), calendar, today):
        return ends_of(text) is not None
    try:
        resolve_days(" ".join(words), calendar, today)
    except NotDaysError:
        return False
    except QueryError:  # it is raised again if a reading uses these words
        pass
    return True


def ends_of(text: str) -> tuple[str, str] | None:
    """The two ends of a range, as in "from 2023 to 2024"."""
    for pattern in _RANGES:
        if found := re.fullmatch(pattern, " ".join(text.split()), re.IGNORECASE):
            return found[1], found[2]
    return None


def _with_year(words: str, this_year: int) -> str:
    """Rewrites "March last year" and "first 3 months of 2024" with explicit years and months."""
    words = re.sub(
        rf"\b({'|'.join(_MONTHS)}|q[1-4]|h[12]|months) (?:of )?(this|last) year\b",
        lambda found: f"{found[1]} {this_year - (found[2] == 'last')}",
        words,
    )
    found = re.fullmatch(rf"(first|last) (\d\d?|{'|'.join(NUMBERS)}) months (?:of )?{_YEAR}", words)
    if not found or not 0 < (count := NUMBERS.get(found[2]) or int(found[2])) <= 12:
        return words
    first, last = (1, count) if found[1] == "first" else (13 - count, 12)
    return f"{found['year']}-{first:02} to {found['year']}-{last:02}"


def _tidy(text: str) -> str:
    text = re.sub(r"\s*(?:\.\.|[\u2013\u2014])\s*", " - ", text.casefold())
    text = re.sub(r"(?<=[a-z])-(?=to\b)|(?<=\bto)-|[,_]|\bthe\b", " ", text)
    text = re.sub(r"\b(\d{4})-(?=[qh]\d)|\b([qh]\d)-(?=\d{4})", r"\1\2 ", text)
    text = re.sub(r"(?<=[a-z])-(?=[a-z])|(?<=q\d)-(?=q)|(?<=\d{4})-(?=\d{4})", " - ", text)
    text = re.sub(r"\bfy ?(\d\d)\b", r"fy20\1", " ".join(text.split()))
    text = re.sub(r"(?<=\w) ?'(\d\d)\b", r" 20\1", text)
    text = re.sub(r"^so far (this \w+)$", r"\1 so far", text)
    text = re.sub(r"\b(?:last|final) quarter (?=of |\d{4})", "q4 ", text)
    text = re.sub(r"^since (?:start|beginning) of ", "since ", text)
    text = re.sub(
        rf"\b({'|'.join(_ORDINALS)}) (fiscal |calendar )?(quarter|half)\b",
        lambda found: f"{found[2] or ''}{found[3][0]}{_ORDINALS[found[1]]}",
        text,
    )
    return re.sub(r"\b([wmqy])td\b", lambda found: f"{_TO_DATE[found[1]]} to date", text)


@dataclass(frozen=True)
class _DaysParser:
    text: str
    calendar: Calendar
    today: datetime
    last_day: Callable[[], date | None]
    strict: bool

    def window(self, words: str) -> Window:
        words = re.sub(r"^(?:in|on|during|for|over(?= [lp]ast| previous)) ", "", words)
        if words in ("all time", "all data"):
            return None, None
        if span := self._span(words):
            return span
        for pattern in _RANGES:
            if (found := re.fullmatch(pattern, words)) and (span := self._range(*found.groups())):
                return span
        words = re.sub(r"^from (.+) on(?:wards?)?$", r"since \1", words)
        found = re.fullmatch(r"(since|after|before|until|till|through|up to) (.+)", words)
        if found and (span := self._span(found[2])):
            open_ended: dict[str, Window] = {
                "since": (span.start, None),
                "after": (span.end, None),
                "before": (None, span.start),
            }
            return open_ended.get(found[1], (None, span.end))
        if words.startswith("from ") and self._span(words[5:]):
            raise QueryError(f"'{self.text}' has two readings. Say 'in' or 'since' for 'from'.")
        raise NotDaysError(f"'{self.text}' could not be read as days. {_EXAMPLES}")

    def _range(self, first: str, second: str) -> Range | None:
        """An end with no year takes it from the other end."""
        if not (end := self._span("today" if second in ("now", "date") else second)):
            return None
        if not (start := self._span(first, latest=end.end - _ONE_DAY)):
            return None
        if not lacks_year(first) and lacks_year(second):
            end = self._span(second, latest=moved(start.start, 1, "year") - _ONE_DAY) or end
        elif lacks_year(first) and lacks_year(second):  # the latest such range that has begun
            start = self._span(first) or start
            end = self._span(second, latest=moved(start.start, 1, "year") - _ONE_DAY) or end
        return Range(start.start, end.end)

    def _span(self, words: str, latest: datetime | None = None) -> Range | None:
        if span := self._relative(words) or self._numeric_date(words):
            return span
        for patterns, make in ((_DATES, self._date), (_PARTS, self._part)):
            for pattern in patterns:
                if found := re.fullmatch(pattern, words):
                    parts = {key: value for key, value in found.groupdict().items() if value}
                    if "year" in parts:
                        return make(parts, int(parts["year"]))
                    return self._latest(make, parts, latest)
        return None

    def _latest(
        self,
        make: Callable[[dict[str, str], int], Range],
        parts: dict[str, str],
        latest: datetime | None,
    ) -> Range:
        """For words with no year, the most recent such span that starts by `latest`."""
        if latest is None:
            latest = min(self.today, datetime.combine(self.last_day() or self.today, time()))
        for year in range(latest.year + 1, latest.year - 9, -1):  # far enough for 29 February
            try:
                if (span := make(parts, year)).start <= latest:
                    return span
            except QueryError:
                raise
            except ValueError:
                continue
        raise ValueError(parts)

    def _date(self, parts: dict[str, str], year: int) -> Range:
        month = _MONTHS.get(parts["month"]) or int(parts["month"])
        start = datetime(year, month, int(parts.get("day", 1)))
        return Range(start, moved(start, 1, "day" if "day" in parts else "month"))

    def _part(self, parts: dict[str, str], year: int) -> Range:
        """A year, a half or a quarter. A fiscal year is named for the year in which it ends."""
        basis, part = parts.get("basis") or parts.get("named"), parts.get("part")
        first_month = self.calendar.fiscal_year_start
        if part and not basis and first_month != 1 and self.strict:
            raise QueryError(
                f"'{self.text}' has two readings, since the fiscal year starts in "
                f"{MONTH_NAMES[first_month - 1].title()}. Put 'fiscal' or 'calendar' before it."
            )
        start = datetime(year, 1, 1)
        if first_month != 1 and basis != "calendar" and (basis or part):
            start = datetime(year - 1, first_month, 1)
        months = {"q": 3, "h": 6}[part[0]] if part else 12
        start = moved(start, months * (int(part[1]) - 1) if part else 0, "month")
        return Range(start, moved(start, months, "month"))

    def _numeric_date(self, words: str) -> Range | None:
        if not (found := re.fullmatch(r"(\d\d?)[/.-](\d\d?)[/.-](\d{4})", words)):
            return None
        month, day = sorted((int(found[1]), int(found[2])))
        if month != day and day <= 12:
            raise QueryError(
                f"'{words}' is ambiguous: the day or the month could come first. Write it as "
                f"{found[3]}-{month:02}-{day:02} or {found[3]}-{day:02}-{month:02}."
            )
        start = datetime(int(found[3]), month, day)
        return Range(start, start + _ONE_DAY)

    def _relative(self, words: str) -> Range | None:
        words = {"today": "this day", "yesterday": "last day"}.get(words, words)
        counted = rf"(?:last|past|previous) (?P<count>\d{{1,5}}|{'|'.join(NUMBERS)})"
        found = re.fullmatch(
            rf"(?:(?P<which>this|current|last|past|previous) |{counted} )?{_BASIS}{_UNIT}"
            r"(?P<many>s)?(?P<so_far> to date| so far)?",
            words,
        )
        if not found or (found["many"] and not found["count"]):
            return None
        unit = cast("Unit", found["unit"])
        calendar = self.calendar
        if found["basis"] == "calendar":
            calendar = calendar.changed(fiscal_year_start=1)
        now = calendar.period_of(self.today, unit)
        if found["count"] or found["which"] in ("last", "past", "previous"):
            count = NUMBERS.get(found["count"]) or int(found["count"] or 1)
            return None if found["so_far"] else Range(moved(now.start, -count, unit), now.start)
        if found["so_far"]:
            return Range(now.start, self.today + _ONE_DAY)
        return now if found["which"] else None


def lacks_year(text: str) -> bool:
    """Whether it names a month, a quarter or a half, and no year."""
    words = _tidy(text)
    is_named = re.search(rf"\b(?:{_MONTH}|{_PART})\b", words)
    return bool(is_named) and not re.search(r"\d{4}", words)


LANGUAGES = ("de", "fr", "es", "pt", "it", "nl", "ru", "zh", "ja")
"""Those besides English whose names for months, weekdays and countries are known in prose."""

_Y = r"(?P<y>(?:19|20)\d\d)"
_PROSE_YEAR = rf"(?:(?:,? |-)(?:of |del? )?(?:(?P<fy>fy ?)?{_Y})|(?P<short> ?'\d\d))?"
_PROSE_DAY = r"(?P<d>[0-3]?\d)(?:st|nd|rd|th|er)?"
_NTH = {
    1: "first|1st|erste[nms]?|premier|1er|prim(?:er|eiro|o)",
    2: "second|2nd|zweite[nms]?|deuxieme|segundo|secondo",
    3: "third|3rd|dritte[nms]?|troisieme|tercer|terceiro|terzo",
    4: "fourth|4th|final|vierte[nms]?|quatrieme|[cq]uarto",
}
_PROSE_DATES = (
    _Y + r"[-/](?P<m>[01]?\d)(?:[-/](?P<d>\d\d?))?(?:[ t]\d\d:\d\d(?::\d\d)?)?",
    r"(?P<either>\d\d?[/.-]\d\d?)[/.-]" + _Y,
    r"(?P<m>[01]\d)/" + _Y,
    rf"(?:{_Y} ?年 ?)?(?:(?P<m>\d\d?) ?月(?: ?(?P<d>\d\d?) ?日)?"
    "|第?(?P<q>[1-4一二三四])(?:季度|四半期))",
    _Y + r"[ -]?(?:q(?P<q>[1-4])|h(?P<h>[12]))",
    r"(?:[qt](?P<q>[1-4])|h(?P<h>[12]))" + _PROSE_YEAR,
    rf"(?P<nth>{'|'.join(_NTH.values())}|[1-4][.eo]+)[ -]"
    r"(?:quarter|quartals?|trimestre|(?P<half>half|halbjahr|semestre))" + _PROSE_YEAR,
    r"(?P<d>[0-3]?\d)(?=(?: ?[-–] ?| to | and )\d\d? (?P<name>MONTH)" + _PROSE_YEAR + ")",
    _PROSE_DAY + r"\.? (?:of |de )?(?P<name>MONTH)" + _PROSE_YEAR,
    r"(?P<name>MONTH)(?:\.? "
    + _PROSE_DAY
    + r"(?![.,]?\d| ?%| (?!and|to|was|at|with|had)[a-z]))?"
    + _PROSE_YEAR,
    r"(?P<fy>fy ?|fiscal (?:year )?)?" + _Y + "(?: ?年)?",
)


@dataclass(frozen=True)
class StatedDate:
    """A date in prose. `spellings` are its readings, in the words that `resolve_days` takes."""

    start: int
    end: int
    spellings: tuple[str, ...]
    year: int | None

    def spans(self, calendar: Calendar, years: Iterable[int]) -> Iterator[Range]:
        """What it may mean. If it has no year, it may be in any of `years`."""
        for year in [self.year] if self.year else years:
            for spelling in self.spellings:
                with suppress(QueryError):
                    start, end = resolve_days(spelling.format(year), calendar, date.max)
                    if start and end:
                        yield Range(start, end)


def dates_in(text: str, *, is_english: bool = True) -> list[StatedDate]:
    """Every date in prose, which must be without accents. Relative ones are not looked for."""
    months, rest, dates = _months(is_english), text.lower(), []
    names = f"(?:{'|'.join(map(re.escape, months))})(?![a-zа-я])"
    for pattern in _PROSE_DATES:
        whole = rf"(?<![a-zа-я\d$€£#])(?<!\d[.,]){pattern}(?![a-z\d]|[.,]\d| ?[%€](?!\d))"
        for found in re.finditer(whole.replace("MONTH", names), rest):
            parts = {key: value for key, value in found.groupdict().items() if value}
            # "may" is a verb, and "mar" or "set" a word, unless a capital or a number says not.
            is_short = set(parts) == {"name"} and len(found[0]) <= 3 and found[0] != "mai"
            if is_short and (text[found.start()].islower() or rest[found.end() :][:3] == " i "):
                continue
            year = parts.get("y") or ("short" in parts and "20" + parts["short"][-2:])
            spellings = _spellings(parts, months)
            dates.append(StatedDate(*found.span(), spellings, int(year) if year else None))
            rest = rest[: found.start()] + "\0" * len(found[0]) + rest[found.end() :]
    return sorted(dates, key=lambda each: each.start)


def _spellings(parts: dict[str, str], months: dict[str, int]) -> tuple[str, ...]:
    year = "fy{}" if "fy" in parts else "{}"
    if "either" in parts:
        first, second = re.split(r"\D", parts["either"])
        return f"{{}}-{first}-{second}", f"{{}}-{second}-{first}"
    if month := months.get(parts.get("name", "")) or parts.get("m"):
        return (f"{{}}-{int(month):02}" + (f"-{parts['d']}" if "d" in parts else ""),)
    if nth := parts.get("nth"):
        number = next((n for n, words in _NTH.items() if re.fullmatch(words, nth)), nth[0])
        return (f"{'h' if 'half' in parts else 'q'}{number} {year}",)
    if part := parts.get("q") or parts.get("h"):
        return (f"{'q' if 'q' in parts else 'h'}{'一二三四'.find(part) + 1 or part} {year}",)
    return (year,)


@cache
def _months(is_english: bool) -> dict[str, int]:
    from babel.dates import get_month_names  # here, since a plain question never needs it

    return {
        folded(name): number
        for language in (() if is_english else LANGUAGES)
        for context in ("format", "stand-alone")
        for number, name in get_month_names("wide", context, language).items()
        if name.isalpha()
    } | _MONTHS
