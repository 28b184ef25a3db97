"""Finds the columns that look like credentials or card numbers, by name or by their values."""

import re
from collections.abc import Callable, Sequence

from sqlglot import exp

from greenbook.metrics.draft.profile import ColumnProfile, TableProfile, as_text
from greenbook.metrics.sources.backend import ColumnKind

_SAMPLE_ROWS = 500
_MIN_LENGTH = 13  # the shortest card number, and shorter than any hash or key
_KINDS = (ColumnKind.TEXT, ColumnKind.INTEGER, ColumnKind.NUMBER, ColumnKind.OTHER)

# In these patterns a space stands for the end of a word, which a name may leave unmarked.
_SECRET_NAME = re.compile(
    r"pass (word|wd|wort|phrase|code|hash)|pwd|secret(?!ar|ion|e)|credential|cvv|cvc|(^|_)iban"
    r"|(api|access|private|signing|encryption|license|licence|ssh|auth|session|stream) key"
    r"|(access|refresh|auth|api|bearer|session|reset|csrf|verification|security) token"
    r"|(security|recovery|backup|verification|reset|access|mfa|2fa) (code|answer)"
    r"|(^|_)(credit |debit |payment |bank )?(card|cc) (number|num|no|nr)(_|$)|credit card$"
    r"|(bank (account|acct)|routing) (number|num|no)|bank account$|social security (n|$)"
    r"|(^|_)(ssn|t?otp|jwt|ccn)(_|$)|(^|_)pin( (hash|number))?$".replace(" ", "_?")
)
_NOT_A_BANK_CARD = re.compile(r"loyalty|library|member|reward")
# `salt` may be grams, `pass` a result and `token` a currency, so the values must fit as well.
_MAYBE_SECRET_NAME = re.compile(
    r"(token|(?<!geo)hash|hashed|digest|(^|_)(pass|pw|salt|cookie))(_|$)"
)
_ABOUT_A_SECRET = re.compile(
    r"^(is|has|num|n)_|(^|_)(id|count|length|type|kind|status|name|at|on|date|time|days|used|usage"
    r"|limit|cost|price|fee|amount|total|rate|strength|attempts|changes|resets|tokens|expiry|expires"
    r"|enabled|required|result|check|brand|symbol|algorithm|policy|last_?(4|four))$"
)
_PUBLIC_HASH = re.compile(r"commit|revision|checksum|etag|[gu]uid|(^|_)(tx|txn|transaction|block)_")
_HEX_HASH = re.compile(r"[0-9a-f]{32}|[0-9a-f]{40}|[0-9a-f]{64}|[0-9a-f]{128}", re.IGNORECASE)
_SECRET_VALUE = re.compile(
    r"^(\$(2[abxy]?|[156PHy]|argon2\w+|scrypt|pbkdf2[\w-]*)\$|(pbkdf2|scrypt|argon2|bcrypt)\w*[$:])\S{16}"
    r"|\beyJ[\w-]{8,}\.[\w-]{8,}\.|\b(AKIA|ASIA)[A-Z0-9]{16}\b|\bAIza[\w-]{35}|PRIVATE KEY-----"
    r"|\b([sr]k_(live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-)[\w-]{10}"
    r"|\bsk-(\w+-){0,2}\w{20}|^Bearer \S{16}|://[^\s/:@]+:[^\s/@]+@"
)
_CARD = re.compile(r"4\d{12}|3[47]\d{13}|3[068]\d{12}|(2[2-7]|35|[4-6]\d)\d{14}|[46]\d{18}")
_IBAN = re.compile(r"[A-Z]{2}\d\d[A-Z0-9]{11,30}")


def sensitive_columns(table: TableProfile, things: Sequence[str]) -> list[str]:
    """`things` are what the draft's tables hold. A hash that is named for one is its key."""
    profiles = {column.name: column for column in table.columns}
    return [
        name
        for name, word in table.words.items()
        if table.table.columns[name] in _KINDS
        if _is_named_so(word, profiles.get(name))
        or (name in profiles and _holds_secrets(table, profiles[name], things))
    ]


def _is_named_so(word: str, column: ColumnProfile | None) -> bool:
    """A column that is empty or binary has no profile, and is judged by its name alone."""
    word = re.sub(r"_?\d$", "", word) if "last" not in word else word
    if _ABOUT_A_SECRET.search(word):
        return False
    if _SECRET_NAME.search(word):
        return not ("card" in word and _NOT_A_BANK_CARD.search(word))
    may_be_secret = not column or (
        column.kind is ColumnKind.TEXT
        and (column.high or 0) >= 6
        and ((column.low or 0) >= 16 or column.distinct * 2 > column.filled)
    )
    return bool(may_be_secret and _MAYBE_SECRET_NAME.search(word) and not _PUBLIC_HASH.search(word))


def _holds_secrets(table: TableProfile, column: ColumnProfile, things: Sequence[str]) -> bool:
    is_text = column.kind is ColumnKind.TEXT
    if (column.high or 0) < (_MIN_LENGTH if is_text else 10 ** (_MIN_LENGTH - 1)):
        return False
    value = table.table.column(column.name)
    is_long = exp.Length(this=as_text(value)) >= _MIN_LENGTH
    query = exp.select(as_text(value).as_("v")).from_(table.table.node()).where(is_long)
    found = table.table.backend.run(query.limit(_SAMPLE_ROWS)).column(0).to_pylist()
    values = {str(each).strip() for each in found}
    is_key = column.is_id or _PUBLIC_HASH.search(column.word) or column.word in things
    compact = {re.sub(r"[ -]|\.0$", "", each).upper() for each in values}
    return (
        any(map(_SECRET_VALUE.search, values))
        or (not is_key and bool(values) and all(map(_HEX_HASH.fullmatch, values)))
        or _pass_check(compact, _CARD, _has_luhn_digit)
        or _pass_check(compact, _IBAN, _has_iban_digits)
    )


def _pass_check(values: set[str], shape: re.Pattern[str], check: Callable[[str], bool]) -> bool:
    """One id in ten passes Luhn's check by chance, so most of the values of that shape must."""
    shaped = list(filter(shape.fullmatch, values))
    passed = sum(map(check, shaped))
    return passed >= max(1, min(3, len(values)), len(shaped) * 0.6)


def _has_luhn_digit(number: str) -> bool:
    weighted = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(number)))
    return sum(sum(divmod(each, 10)) for each in weighted) % 10 == 0


def _has_iban_digits(text: str) -> bool:
    return int("".join(str(int(each, 36)) for each in text[4:] + text[:4])) % 97 == 1
