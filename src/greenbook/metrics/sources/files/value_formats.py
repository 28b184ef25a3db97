"""The ways in which numbers and dates are written, as DuckDB macros."""

from collections.abc import Iterable
from enum import StrEnum

from greenbook.core.text.months import SHORT_MONTH_NAMES
from greenbook.metrics.sources.files.session import Connection, literal

EXACT = "\ue000"
"""A marker after a spreadsheet's number. It says that the point is a decimal point."""

MISSING = (
    *("na", "n/a", "n.a.", "#n/a", "#na", "<na>", "null", "(null)", "none", "nil", "nan", "nat"),
    *("-", "--", "–", "—", "\\n", "."),
)


class Shape(StrEnum):
    MISSING = "missing"
    WORD = "word"
    BOOLEAN = "boolean"
    DIGITS = "digits"  # 007, or more digits than a number holds
    WHOLE = "whole"
    EXACT = "exact"
    POINT = "point"
    COMMA = "comma"
    POINT_OR_GROUP = "point or group"  # 1.234
    COMMA_OR_GROUP = "comma or group"  # 1,234
    DATE = "date"
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"
    DOTTED = "dotted"  # 01.02.2024
    EITHER_FIRST = "either"  # 01/02/2024
    YEAR_OR_DAY = "year or day"  # 24-01-31
    NO_SUCH_DATE = "no such date"


_CODES = "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|INR|CNY|BRL|MXN|ZAR"
_MONEY = rf"(?:US|R|C|A|CA|AU|NZ|HK)?\p{{Sc}}|{_CODES}|kr\.?|zł|Kč"
_GAP = r"[\p{Zs}'’]"
_SIGN = r"[-+−–]"
_BODY = rf"(?:\d{{1,3}}(?:{_GAP}\d{{3}})+(?:[.,]\d+)?|[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?)"
_UNIT = rf"(?:\p{{Zs}}*(?:{_MONEY}|%)\p{{Zs}}*)?"
_NUMBER = (
    rf"{_SIGN}? ?{_UNIT}{_BODY}{_UNIT}|{_UNIT}{_SIGN} *{_BODY}|{_UNIT}{_BODY}-{_UNIT}"
    rf"|{_UNIT}\({_UNIT}{_BODY}{_UNIT}\){_UNIT}"
)
_DASH = r"\p{Zs}*[-−–—]\p{Zs}*"
_ACCOUNTING_ZERO = rf"(?:{_MONEY}){_DASH}|{_DASH}(?:{_MONEY})"
_POINT = r"(\d*|[1-9]\d{0,2}(,\d\d)*(,\d{3})+)(\.\d*)?([eE][-+]?\d+)?"
_COMMA = r"(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?([eE][-+]?\d+)?"
_ZONE = r"Z|(?:UTC|GMT)?[-+]\d\d(?::?\d\d)?|UTC|GMT"
_TIME = (
    r"(?i)(?:T|,?\p{Zs}+(?:at )?)(\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\p{Zs}*[ap]\.?m\.?)?"
    rf"|\d\d?\p{{Zs}}*[ap]m) ?({_ZONE})?$"
)
_MONTH = f"({'|'.join(SHORT_MONTH_NAMES)})[a-z]*"
_WEEKDAY = r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? "
_NUMERIC_DAY = r"\d\d?[/-]\d\d?[/-](\d\d|\d{4})|\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d"
_ISO = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d(:\d\d)?)?)?"


def _is(value: str, pattern: str) -> str:
    return f"regexp_full_match({value}, {literal(pattern)})"


def _without(value: str, pattern: str, instead: str = "") -> str:
    return f"regexp_replace({value}, {literal(pattern)}, {literal(instead)}, 'g')"


def _cases(*pairs: tuple[str, str], otherwise: str) -> str:
    return (
        f"CASE {' '.join(f'WHEN {when} THEN {then}' for when, then in pairs)} ELSE {otherwise} END"
    )


def _shapes(*pairs: tuple[str, Shape], otherwise: str) -> str:
    return _cases(*((when, literal(shape)) for when, shape in pairs), otherwise=otherwise)


_WORD = literal(Shape.WORD)
_EDGE = r"[\s\p{Zs}\x{200b}]"
_MACROS = {
    # Excel's ="007" keeps leading zeros through a CSV file.
    "tidy(v)": _cases(
        ("unicode(v) > 32 AND unicode(v) < 127 AND v[1] <> '=' AND v[-1] BETWEEN '!' AND '~'", "v"),
        otherwise="nullif("
        + _without(_without("v", f"^{_EDGE}+|{_EDGE}+$"), '^="(.*)"$', r"\1")
        + ", '')",
    ),
    "bare(v)": _without(_without("v", _MONEY), rf"[%()]|{_GAP}|^[^\d.,]+|-[^\d]*$"),
    "number_shape(b)": _shapes(
        (_is("b", r"\d+"), Shape.WHOLE),
        (_is("b", r"[1-9]\d{0,2}\.\d{3}"), Shape.POINT_OR_GROUP),
        (_is("b", r"[1-9]\d{0,2},\d{3}"), Shape.COMMA_OR_GROUP),
        (_is("b", r"\d+[eE][-+]?\d+"), Shape.EXACT),
        (_is("b", _POINT), Shape.POINT),
        (_is("b", _COMMA), Shape.COMMA),
        otherwise=_WORD,
    ),
    # The dash of the Swiss 12.- stands for no cents, and is no minus sign.
    "number_text(v, grouping_mark)": _cases(
        (_is("v", _ACCOUNTING_ZERO), "'0'"),
        otherwise=f"if(regexp_matches(v, {literal(r'^[^0-9]*[-−–(]|[^.]-[^0-9]*$')}), '-', '')"
        " || replace(replace(bare(v), grouping_mark, ''), ',', '.')",
    ),
    "to_number(v, grouping_mark)": _cases(
        (f"suffix(v, '{EXACT}')", f"rtrim(v, '{EXACT}')::DOUBLE"),
        ("contains(v, '%')", "(number_text(v, grouping_mark) || 'e-2')::DOUBLE"),
        otherwise="number_text(v, grouping_mark)::DOUBLE",
    ),
    "unit_of(v)": f"regexp_extract(v, {literal(_MONEY + '|%')})",
    "day_text(v)": _without(_without("lower(v)", _TIME), _WEEKDAY),
    "day_words(d)": _without(
        _without(_without("d", r"(\d)(st|nd|rd|th)\b", r"\1"), _MONTH, r" \1 "), "[ ,./-]+", " "
    ),
    "day_first(d)": "try_strptime(day_words(d), ['%d %m %y', '%d %m %Y'])",
    "month_first(d)": "try_strptime(day_words(d), ['%m %d %y', '%m %d %Y'])",
    "year_first(d)": "try_strptime(day_words(d), ['%y %m %d'])",
    "plain_day(d)": _cases(
        (_is("d", r"\d{4}[ ./-].*"), "try_strptime(day_words(d), ['%Y %m %d', '%Y %b %d'])"),
        otherwise="try_strptime(trim(day_words(d)), "
        "['%d %b %y', '%d %b %Y', '%b %d %y', '%b %d %Y'])",
    ),
    "date_shape(d)": _cases(
        (
            _is("d", _NUMERIC_DAY),
            _shapes(
                (_is("d", r"\d\d-\d\d-\d\d") + " AND year_first(d) NOTNULL", Shape.YEAR_OR_DAY),
                ("day_first(d) ISNULL AND month_first(d) ISNULL", Shape.NO_SUCH_DATE),
                ("month_first(d) ISNULL", Shape.DAY_FIRST),
                ("day_first(d) ISNULL", Shape.MONTH_FIRST),
                ("day_first(d) = month_first(d)", Shape.DATE),
                ("contains(d, '.')", Shape.DOTTED),
                otherwise=literal(Shape.EITHER_FIRST),
            ),
        ),
        ("plain_day(d) NOTNULL", literal(Shape.DATE)),
        otherwise=_WORD,
    ),
    "time_text(v)": f"regexp_extract(v, {literal(_TIME)}, 1)",
    "zone_text(v)": f"regexp_extract(v, {literal(_TIME)}, 2)",
    "time_of(t)": _cases(
        ("t = ''", "TIME '00:00'"),
        (
            "contains(lower(t), 'm')",
            "try_strptime("
            + _without(_without("upper(t)", r"\p{Zs}"), r"([AP])\.M\.?", r"\1M")
            + ", ['%I:%M:%S%p', '%I:%M%p', '%I%p', '%I:%M:%S.%f%p'])::TIME",
        ),
        otherwise="TRY_CAST(replace(t, ',', '.') AS TIME)",
    ),
    "with_time(day, v)": (
        "(day::DATE + time_of(time_text(v)))::VARCHAR || "
        + _without("upper(zone_text(v))", "UTC|GMT|Z")
    ),
    "is_numeric_day(d)": _is("d", _NUMERIC_DAY),
    # Values that a plain cast reads come first: in most files there are no others.
    "cast_shape(v)": _shapes(
        (_is("v", r"-?(0|[1-9]\d{0,17})"), Shape.WHOLE),
        (_is("v", r"-?[1-9]\d{0,2}\.\d{3}"), Shape.POINT_OR_GROUP),
        (_is("v", r"-?\d+\.\d+([eE][-+]?\d+)?"), Shape.POINT),
        (_is("v", _ISO) + " AND TRY_CAST(v AS TIMESTAMP) NOTNULL", Shape.DATE),
        otherwise="NULL",
    ),
    "other_shape(v)": _cases(
        ("is_missing(v)", literal(Shape.MISSING)),
        ("lower(v) IN ('true', 'false')", literal(Shape.BOOLEAN)),
        (_is("v", _ACCOUNTING_ZERO), literal(Shape.WHOLE)),
        (r"NOT regexp_matches(v, '\d')", _WORD),
        (f"suffix(v, '{EXACT}')", literal(Shape.EXACT)),
        (_is("v", r"0\d+|-?\d{19,}|\+\d{10,}"), literal(Shape.DIGITS)),
        (_is("v", _NUMBER) + f" AND number_shape(bare(v)) <> {_WORD}", "number_shape(bare(v))"),
        (r"NOT regexp_matches(v, '\d[^\d]+\d')", _WORD),
        ("time_of(time_text(v)) NOTNULL", "date_shape(day_text(v))"),
        otherwise=_WORD,
    ),
}


def define_macros(connection: Connection, missing: Iterable[str]) -> None:
    words = ", ".join(literal(word.lower()) for word in (*MISSING, *missing))
    macros = {"is_missing(v)": f"lower(v) IN ({words})", **_MACROS}
    connection.execute(";".join(f"CREATE TEMP MACRO {k} AS {v}" for k, v in macros.items()))
