"""The time, rows and memory that one ad hoc statement may take, and what its errors may say."""

import math
import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlglot import exp

from greenbook.core.text.printable import one_line
from greenbook.metrics.errors import QueryError, StatementError
from greenbook.metrics.sources.cancellation import Cancellation, CancelledError, QueryTimeoutError
from greenbook.metrics.sources.limited import MEMORY_BYTES

SECONDS = 60.0
MAX_ROWS = 100_000
MAX_COPIED_ROWS = 1_000_000
MAX_NODES = 100_000
_MAX_GROWTH = 1000
_UNKNOWN_LENGTH = 30
_POLL_SECONDS = 0.02
_BEFORE_ANY_ROW = ("Binder Error", "Parser Error", "Catalog Error")
_VALUE = re.compile(r"""(?<!\w)(['"`])(.*?)\1(?!\w)|(?<!\w)['"`]|-?\b\d|source column""", re.DOTALL)
_ASK_FOR_LESS = "Check that each join has a condition, and filter or group the rows."


@contextmanager
def within_limits(statement: str = "") -> Iterator[None]:
    """Stop the block's queries at a limit, and report what a database refuses as a mistake."""
    done, stop, passed = threading.Event(), Cancellation(), list[str]()
    # DuckDB's own limit does not count the text that it is working on.
    deadline, ceiling = time.monotonic() + SECONDS, _resident_bytes() + 2 * MEMORY_BYTES

    def watch() -> None:
        while not (passed or done.wait(_POLL_SECONDS)):
            if time.monotonic() > deadline:
                passed.append(f"ran for {SECONDS:g} s")
            elif _resident_bytes() > ceiling:
                passed.append("needed too much memory")
        stop.cancel()

    threading.Thread(target=watch, daemon=True).start()
    try:
        with stop:
            yield
    except CancelledError:
        if not passed:
            raise
        raise QueryError(f"The statement {passed[0]}, and was stopped. {_ASK_FOR_LESS}") from None
    except QueryTimeoutError as error:
        raise QueryError(str(error)) from None
    except StatementError as error:
        raise QueryError(without_values(error, statement)) from None
    finally:
        done.set()


def check_text_growth(tree: exp.Expr) -> None:
    """Nothing can stop a function in mid-call, so one that could make a huge text never starts."""
    for node in tree.find_all(exp.Func):
        if (growth := _growth(node)) > 1:
            inner = node
            while outer := inner.find_ancestor(exp.Func):
                growth, inner = growth * _growth(outer), outer
            if growth > _MAX_GROWTH:
                raise QueryError(
                    f"{node.sql('duckdb').partition('(')[0]} could make too long a text. "
                    f"Give widths as plain numbers up to {_MAX_GROWTH:,}, and shorter replacements."
                )


def _growth(call: exp.Func) -> float:
    """The most characters that a call can make from one."""
    match call:
        case exp.Pad():
            return int(call.expression.name) if call.expression.is_int else math.inf
        case exp.Replace():
            return _length(call.args.get("replacement")) / max(len(call.expression.name), 1)
        case exp.RegexpReplace() if call.args.get("modifiers"):
            return _length(call.args.get("replacement"))
        case exp.Format() | exp.Anonymous() if (
            isinstance(call, exp.Format) or call.name.lower() == "printf"
        ):
            form = call.this if isinstance(call, exp.Format) else next(iter(call.expressions), call)
            is_wide = re.search(r"[%{][^\s%{}a-zA-Z]*(\d{4}|\*|\{)", form.name)
            return 1 if form.is_string and not is_wide else math.inf
    return 1


def _length(text: exp.Expr | None) -> int:
    return len(text.name) if text and text.is_string else _UNKNOWN_LENGTH


def _resident_bytes() -> int:
    """Only Linux says. Elsewhere this is 0."""
    try:
        return int(Path("/proc/self/statm").read_bytes().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    except OSError:
        return 0


def without_values(error: StatementError, statement: str = "") -> str:
    """Cut a database's complaint at the first value that is not the statement's own.

    That value may be from a row or a column that a view or a table's `sql` leaves out.
    """
    message = str(error)
    if not message.startswith(_BEFORE_ANY_ROW):
        for match in _VALUE.finditer(message):
            if not match[2] or f"'{match[2]}'" not in statement:
                message = f"{message[: match.start()]}…"
                break
    is_conversion = message.startswith("Conversion")
    hint = " Compare values of one type, or use TRY_CAST." if is_conversion else ""
    return one_line(message, 400) + hint
