"""From `compute`'s flags to the engine's arguments."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import date, timedelta
from typing import TYPE_CHECKING, Any

from greenbook.core.errors import InputError

if TYPE_CHECKING:
    from greenbook.metrics import Filter, SpecCache

_NAME_AND_VALUE = r"(\w[\w -]*?(?:\(\w+\))?)(!?=)(\S.*)"
_SIGN_OF_SQL = (
    r"""[=<>;"]|(?<!\w)'|'(?!\w)|\w\(|\b(AND|OR)\b"""
    r"|(?i:\(\s*(select|from|with)\b|\b(and|or)\b.*\b(is|not|like|in|between)\b)"
)


def compute_arguments(cache: SpecCache, **flags: Any) -> dict[str, Any]:
    """From flags to the arguments of `MetricCompute.compute`. Most have the same name."""
    flags |= _breakdowns(cache, flags.pop("by"), flags.pop("segment"), flags.pop("entity"))
    flags["filters"], flags["where"] = _filters(cache, flags["where"])
    flags["period_type"] = flags.pop("period")
    flags["time_window"] = _window(flags.pop("first"), flags.pop("last"))
    if ".." in (flags["compare"] or ""):
        flags["compare"] = _window(*flags["compare"].split("..", 1))
    within = flags["within"] or ""
    if spec := cache.find("slice", within) or cache.find("segment", within):
        flags["within"] = within if within == flags["by_entity"] else spec.name
    return flags


def _breakdowns(
    cache: SpecCache, by: Sequence[str], segment: Sequence[str], entity: str | None
) -> dict[str, Any]:
    from greenbook.metrics import UnknownNameError

    entities = {name.casefold(): name for s in cache.metrics.values() for name in s.entities}
    slices, segments, chosen = [], list(segment), {entity} if entity else set()
    for name in by:
        if "|" in name or cache.find("slice", name):
            slices.append(name)
        elif cache.find("segment", name.partition("=")[0]):
            segments.append(name)
        elif name.casefold() in entities:
            chosen.add(entities[name.casefold()])
        else:
            known = [*cache.slices, *cache.segments, *entities.values()]
            raise UnknownNameError("slice, segment or entity", name, dict.fromkeys(known))
    if len(chosen) > 1:
        raise InputError(f"A query has one entity at most. Choose {' or '.join(sorted(chosen))}.")
    pairs = (each.partition("=") for each in segments)
    return {
        "slices": slices,
        "segments": [{name: key} if key else name for name, _, key in pairs],
        "by_entity": next(iter(chosen), None),
    }


def _filters(cache: SpecCache, texts: Sequence[str]) -> tuple[list[Filter], str | None]:
    """A name that is given several values may have any of them."""
    from greenbook.metrics import Filter, UnknownNameError
    from greenbook.metrics.specs.expressions import parse_condition
    from greenbook.metrics.specs.model import OTHER

    values: dict[tuple[str, str], list[str]] = {}
    conditions = []
    for text in texts:
        match = re.fullmatch(_NAME_AND_VALUE, text.strip())
        name, sign, value = match.groups() if match else ("", "", "")
        spec = cache.find("slice", name) or cache.find("segment", name.partition("(")[0])
        is_sql = re.search(r"(?i)[(]|\b(not|and|or)\s| -|- ", name) and not spec
        if not match or is_sql or re.search(_SIGN_OF_SQL, value):
            parse_condition(text)
            conditions.append(text)
            continue
        known = [each.name for each in getattr(spec, "values", ())]
        if known and value not in (*known, OTHER):
            raise UnknownNameError(f"value of '{name}' called", value, known)
        values.setdefault((name, sign), []).append(value)
    filters = [
        Filter(name, tuple(some), "in" if sign == "=" else "not in")
        for (name, sign), some in values.items()
    ]
    if len(conditions) > 1:  # each is known to be one whole expression
        return filters, " AND ".join(f"({text}\n)" for text in conditions)
    return filters, next(iter(conditions), None)


def _window(first: str | None, last: str | None) -> tuple[date | None, date | None]:
    """Both days are included here, whereas the engine excludes a window's end."""
    start, end = _day(first), _day(last)
    if start and end and start > end:
        raise InputError(f"The window is reversed: {start} comes after {end}. Swap the two days.")
    return start, end + timedelta(1) if end and end < date.max else end


def _day(text: str | None) -> date | None:
    try:
        return None if text is None else date.fromisoformat(text.strip())
    except ValueError:
        raise InputError(f"'{text}' is not a day. Write it as 2024-03-31.") from None
