"""A database's complaint about a statement, in words that are safe to show."""

import re

from greenbook.core.text.printable import one_line
from greenbook.metrics.errors import StatementError

_BEFORE_ANY_ROW = ("Binder Error", "Parser Error", "Catalog Error")
_VALUE = re.compile(r"""(?<!\w)(['"`])(.*?)\1(?!\w)|(?<!\w)['"`]|-?\b\d|source column""", re.DOTALL)


def without_values(error: StatementError, statement: str = "") -> str:
    """Cut it at the first value that is not the statement's own.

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
