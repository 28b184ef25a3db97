"""The one error family. Each message says what happened, to what, and what to do next."""

from enum import IntEnum


class ExitStatus(IntEnum):
    COMPLETE = 0
    FAILED = 1
    BAD_INPUT = 2
    INCOMPLETE = 3
    REFUSED = 4
    INTERRUPTED = 130


class GreenbookError(Exception):
    """A fault that the user can read and act on."""

    exit_status = ExitStatus.FAILED


class InputError(GreenbookError, ValueError):
    """The command line, a setting or a file cannot be used as it is."""

    exit_status = ExitStatus.BAD_INPUT


class InterruptError(GreenbookError):
    """The user pressed Ctrl-C."""

    exit_status = ExitStatus.INTERRUPTED


class ModelError(GreenbookError):
    """A model could not be reached, started or understood."""


class LogbookError(GreenbookError):
    """The logbook could not be read or written."""


class MissingExtraError(GreenbookError, ImportError):
    """A feature needs packages that a plain install leaves out."""

    def __init__(self, feature: str, extra: str) -> None:
        from greenbook.core.distribution import missing_extra_message  # slow to import

        super().__init__(missing_extra_message(feature, extra))


class SpecWarning(UserWarning):
    """A spec loaded, but has a key that Greenbook ignores."""


def did_you_mean(word: str, choices: "list[str] | tuple[str, ...]", most: int = 1) -> str:
    """A sentence, with a leading space, that names the nearest choices. Empty if none is near."""
    from difflib import get_close_matches

    folded = {choice.casefold(): choice for choice in choices}
    near = [repr(folded[match]) for match in get_close_matches(word.casefold(), folded, most)]
    return f" Did you mean {' or '.join(near)}?" if near else ""


def positive(flag: str, text: str, number: type[float]) -> float:
    """A number that the user typed for a flag."""
    try:
        if 0 < (value := number(text)) < 10**9:
            return value
    except ValueError:
        pass
    kind = "a whole number" if number is int else "a number"
    raise InputError(f"{flag} takes {kind} above zero, not '{text}'.")
