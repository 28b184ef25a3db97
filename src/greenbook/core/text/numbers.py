"""Reading a number that the user typed."""

from collections.abc import Callable

from greenbook.core.errors import InputError


def positive(flag: str, text: str, number: Callable[[str], float]) -> float:
    try:
        if 0 < (value := number(text)) < 10**9:
            return value
    except ValueError:
        pass
    kind = "a whole number" if number is int else "a number"
    raise InputError(f"{flag} takes {kind} above zero, not '{text}'.")
