"""What the metrics commands have in common: a catalog, its connections, and progress."""

from __future__ import annotations

import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from greenbook.chat.terminal import notices
from greenbook.chat.terminal.style import can_draw
from greenbook.core.errors import InputError
from greenbook.core.host import current_host
from greenbook.core.scope import active_scope, scope_from_flags

if TYPE_CHECKING:
    from greenbook.metrics import ConnectionManager, SpecCache

catalog_option = click.option(
    "-C",
    "--catalog",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    metavar="DIR",
    help="The catalog's folder. By default, the working folder.",
)

data_option = click.option(
    "--data",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Read a data file or a database file, with a drafted catalog.",
)
today_option = click.option(
    "--today",
    type=click.DateTime(["%Y-%m-%d"]),
    callback=lambda _context, _option, day: day and day.date(),
    metavar="DAY",
    help="The day from which relative dates count.",
)


def _enter_scope(context: click.Context, _: click.Parameter, pairs: tuple[str, ...]) -> None:
    token = active_scope.set(scope_from_flags(pairs))
    context.call_on_close(lambda: active_scope.reset(token))


scope_option = click.option(
    "--scope",
    multiple=True,
    metavar="NAME=VALUE",
    expose_value=False,
    callback=_enter_scope,
    help="Who is asking, for a catalog with access rules.",
)


def load_catalog(folder: Path, *, warn: bool = True) -> SpecCache:
    from greenbook.metrics import SpecCache, SpecWarning

    with warnings.catch_warnings(action="ignore", category=SpecWarning):
        cache = SpecCache.from_folder(folder)
    for problem in cache.warnings if warn else ():
        notices.warn(str(problem))
    if not (cache.specs or cache.tables):
        raise InputError(
            f"There are no specs under {cache.folder}. Name a catalog with -C DIR, or draft one "
            "with `greenbook metrics init FILE`."
        )
    return cache


@contextmanager
def connected(folder: Path) -> Iterator[ConnectionManager]:
    from greenbook.metrics import ConnectionManager

    with closing(ConnectionManager.for_catalog(folder.expanduser())) as connections:
        try:
            yield connections
        except KeyboardInterrupt:
            connections.cancel()
            raise


@contextmanager
def opened(
    folder: Path, data: Path | None, *, has_model: bool = False
) -> Iterator[tuple[SpecCache, ConnectionManager]]:
    """The catalog of -C, or the one that is drafted for --data."""
    source = click.get_current_context().get_parameter_source("folder")
    if data and source is not ParameterSource.DEFAULT:
        raise InputError("-C and --data each say what to read. Use one of them.")
    if data:
        from greenbook.metrics import draft_specs

        specs, connections = draft_specs(data.expanduser(), has_model=has_model)
        with connections:
            yield specs, connections
    else:
        specs = load_catalog(folder)
        with connected(folder) as connections:
            yield specs, connections


@contextmanager
def showing_progress(label: str) -> Iterator[None]:
    """Show the label and the elapsed time, unless the work ends quickly."""
    host = _ProgressHost(label)
    token, ticker = current_host.set(host), threading.Thread(target=host.tick, daemon=True)
    ticker.start()
    try:
        yield
    finally:
        host.done.set()
        ticker.join()
        current_host.reset(token)


class _ProgressHost:
    def __init__(self, label: str) -> None:
        self.done = threading.Event()
        self._label, self._step = label, ("", 0, 0)
        self._line, self._lock = notices.StatusLine(), threading.Lock()

    def tick(self) -> None:
        started = time.monotonic()
        is_live = can_draw(sys.stderr)
        self.done.wait(0.4 if is_live else 2)
        while not self.done.wait(0.1):
            label, done, total = self._step
            clock = f" ({time.monotonic() - started:.0f} s; Ctrl-C cancels)" if is_live else "…"
            with self._lock:
                self._line.show(f"{label or self._label}{clock}", done, total)
        self._line.clear()

    def notice(self, text: str) -> None:
        with self._lock:
            self._line.clear()
            notices.warn(text)

    def progress(self, label: str, done: int = 0, total: int = 0) -> None:
        self._step = label, done, total

    async def confirm(self, question: str, tool: str | None = None) -> bool:
        return False
