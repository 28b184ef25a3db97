"""Opening the page in the user's browser."""

import sys
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from greenbook.core.text.html import as_text


@contextmanager
def opened_page(url: str, token: str | None) -> Iterator[str]:
    """Gives an address for the user to open, should no browser start.

    Other users can read a browser's command line, so it is given a private file that leads on to
    the page. There the token is in the fragment, which a browser never sends.
    """
    link = f"{url}/#token={quote(token, safe='')}" if token else f"{url}/"
    with tempfile.NamedTemporaryFile("w", prefix="greenbook-", suffix=".html") as file:
        file.write(f'<meta http-equiv="refresh" content="0; url={as_text(link)}">')
        file.flush()
        address = Path(file.name).as_uri() if token else link
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        yield link if sys.stderr.isatty() else address  # anything but a terminal may be a log
