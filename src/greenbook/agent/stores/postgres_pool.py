"""A bounded set of connections to Postgres, on which a statement outlasts a dropped connection."""

import re
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from greenbook.core.errors import InputError, LogbookError
from greenbook.core.secrets import add_secret, mask_passwords

MAX_CONNECTIONS = 8
_RETRY_SECONDS = 20
_MIGRATION_LOCK = 0x47524E42  # "GRNB"
# Without these, a connection that a network dropped in silence would hang for hours.
_DEFAULTS = {
    "connect_timeout": 10,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 10_000,
    "fallback_application_name": "greenbook",
}
# libpq would take the rest of such a password for a host or a database, and name it in errors.
_UNESCAPED_PASSWORD = re.compile(r"://(?:[^/@]*@[^/?]*@|[^/?]*/[^?]*@)")


class Pool:
    """It connects, and brings the schema up to date, when it is first used."""

    def __init__(self, url: str, migrations: Sequence[str]) -> None:
        settings = None
        with suppress(psycopg.Error, ValueError):  # its message quotes the URL
            settings = conninfo_to_dict(url)
        if settings is None or _UNESCAPED_PASSWORD.search(url):
            raise InputError(
                "The store's URL cannot be read. Write postgresql://USER:PASSWORD@HOST/DATABASE, "
                "with any @, / or % in the password as %40, %2F or %25."
            )
        add_secret(settings.get("password"))
        self._conninfo = make_conninfo("", **{**_DEFAULTS, **settings})  # type: ignore[arg-type]
        self._migrations, self._is_migrated = migrations, False
        self._idle: deque[psycopg.Connection[Any]] = deque()
        self._slots = threading.Semaphore(MAX_CONNECTIONS)

    def run(self, statement: str, **values: object) -> list[Any]:
        """Run one statement, which must be safe to repeat, as a transaction of its own."""
        deadline = time.monotonic() + _RETRY_SECONDS
        while True:
            try:
                with self._connection() as connection:
                    cursor = connection.execute(statement, values, binary=True)
                    return cursor.fetchall() if cursor.description else []
            except psycopg.Error as error:
                # Until one connection has worked, the likely cause is a wrong URL.
                if not (self._is_migrated and _may_pass(error) and time.monotonic() < deadline):
                    cause = mask_passwords(str(error).partition("\n")[0])
                    raise LogbookError(
                        f"The chats in Postgres cannot be read or written ({cause}). Check the "
                        "server, the store's URL, and that its user may create tables."
                    ) from None
                time.sleep(0 if self._idle else 0.1)

    @contextmanager
    def _connection(self) -> Iterator[psycopg.Connection[Any]]:
        with self._slots:
            try:
                connection = self._idle.pop()
            except IndexError:
                # Nothing is prepared, so that a pooler such as PgBouncer may stand in between.
                connection = psycopg.connect(
                    self._conninfo, autocommit=True, prepare_threshold=None
                )
            try:
                if not self._is_migrated:
                    self._migrate(connection)
                yield connection
            except BaseException:
                connection.close()
                raise
            self._idle.append(connection)

    def _migrate(self, connection: psycopg.Connection[Any]) -> None:
        with connection.transaction():
            connection.execute(
                "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; "
                "SET LOCAL idle_in_transaction_session_timeout = '30s'; "
                f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"
            )
            # Not IF NOT EXISTS, which needs the right to create even where the table exists.
            find = "SELECT 1 FROM pg_class WHERE relname = %s AND pg_table_is_visible(oid)"
            if not connection.execute(find, ["greenbook_migrations"]).fetchall():
                connection.execute("CREATE TABLE greenbook_migrations (version int PRIMARY KEY)")
            done = len(connection.execute("TABLE greenbook_migrations").fetchall())
            if done > len(self._migrations):
                raise LogbookError(
                    f"The chats in Postgres are from a newer release of Greenbook (format {done}; "
                    f"this one reads up to {len(self._migrations)}). Upgrade Greenbook."
                )
            for version, step in enumerate(self._migrations[done:], done + 1):
                connection.execute(step)
                connection.execute("INSERT INTO greenbook_migrations VALUES (%s)", [version])
        self._is_migrated = True


def _may_pass(error: psycopg.Error) -> bool:
    """Whether it is a lost connection, a server that is restarting, or a clash of transactions."""
    state = error.sqlstate or "08"
    return isinstance(error, psycopg.OperationalError) and state.startswith(("08", "40", "57P"))
