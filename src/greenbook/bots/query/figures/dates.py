"""The dates of a text. One may leave parts out, as "March" and "Q3" do."""

import re
from dataclasses import dataclass

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\b"
)
_NO_AMOUNT = r"(?![\w%]|[.,]\d| (?:percent|thousand|million|billion))"
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?"
_YEAR = rf"(?P<year>(?:19|20)\d\d){_NO_AMOUNT}"
_PATTERNS = [
    re.compile(r"(?<![\w$€£¥])(?<!\d[.,])" + pattern)
    for pattern in (
        r"(?P<year>\d{4})[-/](?P<month>[01]\d)(?:[-/](?P<day>\d\d)"
        r"(?:[ T](?P<hour>\d\d):00(?::00)?)?)?(?!\d)",
        rf"{_DAY} (?:of )?(?P<name>{_MONTH})(?:,? {_YEAR})?",
        rf"(?P<name>{_MONTH})(?: {_DAY}{_NO_AMOUNT}(?:[-–](?P<last>[0-3]?\d){_NO_AMOUNT})?)?"
        rf"(?:,? {_YEAR})?",
        rf"(?:Q(?P<quarter>[1-4])|H[12])\b(?: {_YEAR})?",
        r"(?P<hour>[0-2]?\d):00\b",
        rf"(?:FY ?)?{_YEAR}",
    )
]

Moment = tuple[int, int, int, int]  # year, month, day, hour


@dataclass(frozen=True)
class Date:
    start: int
    end: int
    year: int | None = None
    month: int | None = None
    day: int | None = None
    hour: int | None = None
    quarter: int | None = None
    last: int | None = None  # of "March 1-15"

    @property
    def is_figure(self) -> bool:
        return (self.year, self.day, self.hour) != (None, None, None)

    @property
    def is_year(self) -> bool:
        return self.end - self.start == 4 and self.year is not None

    def covers(self, moment: Moment) -> bool:
        year, month, day, hour = moment
        return (
            self.year in (None, year)
            and self.month in (None, month)
            and (self.day in (None, day) or self.last == day)
            and self.hour in (None, hour)
            and self.quarter in (None, (month + 2) // 3)
        )


def moment_of(text: str) -> Moment:
    return int(text[:4]), int(text[5:7]), int(text[8:10]), int(text[11:13] or 0)


def dates_in(text: str) -> list[Date]:
    dates = []
    for pattern in _PATTERNS:
        for match in pattern.finditer(text):
            said = {part: value for part, value in match.groupdict().items() if value}
            if name := said.pop("name", None):
                said["month"] = str(_MONTHS.split().index(name[:3].lower()) + 1)
            dates.append(Date(*match.span(), **{part: int(n) for part, n in said.items()}))
        text = pattern.sub(lambda match: "\0" * len(match[0]), text)
    return dates
