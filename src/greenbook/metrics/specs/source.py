"""A spec's `source`, read as a table in a database or as data files."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from greenbook.metrics.errors import QueryError, UnknownNameError

_SCHEMES: dict[str, tuple[Literal["duckdb", "sqlite", "postgres", "spark"], str]] = {
    "duckdb": ("duckdb", "FILE"),
    "sqlite": ("sqlite", "FILE"),
    "postgres": ("postgres", "SCHEMA"),
    "postgresql": ("postgres", "SCHEMA"),
    "spark": ("spark", "DATABASE"),
}
_FILE = re.compile(
    r"(?P<book>.+?\.xls[xmb]?)#(?P<sheet>.+)"
    r"|.+\.(?:(?:csv|tsv|tab|txt)(?:\.gz)?|parquet|pq|xls[xmb]?)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Source:
    """`place` is a database file's name, a schema, a Spark database, or an absolute path or glob.

    For a file, `table` is a sheet's name or empty.
    """

    kind: Literal["duckdb", "sqlite", "postgres", "spark", "file"]
    place: str
    table: str = ""

    def __str__(self) -> str:
        if self.kind == "file":
            return f"{self.place}#{self.table}" if self.table else self.place
        return f"{self.kind}://{self.place}/{self.table}"


def parse_source(text: str, folder: Path | None = None) -> Source:
    """A relative path starts at `folder`, or else at the working folder."""
    scheme, is_address, rest = text.partition("://")
    if is_address:
        if scheme.lower() not in _SCHEMES:
            kinds = dict.fromkeys(kind for kind, _ in _SCHEMES.values())
            raise UnknownNameError("kind of source", scheme, kinds)
        kind, first = _SCHEMES[scheme.lower()]
        place, _, table = rest.rpartition("/")
        if not (place and table) or (first != "FILE" and re.search("[/@]", place)):
            # The text is not repeated: a server's address may hold a password.
            raise QueryError(
                f"Write this source as {kind}://{first}/TABLE. A server's address belongs in "
                "connections.yaml."
            )
        return Source(kind, place, table)
    match = _FILE.fullmatch(text)
    name = (match and match["book"]) or text
    path = Path(folder or "", Path.home() / name[2:] if name.startswith("~/") else name)
    # Path.is_dir() would raise on a name that is too long.
    is_folder = text.endswith("/") or (text and os.path.isdir(path))  # noqa: PTH112
    if "\0" in text or not (match or is_folder):
        raise QueryError(
            f"'{text}' is not a source. Use duckdb://FILE/TABLE, sqlite://FILE/TABLE, "
            "postgres://SCHEMA/TABLE, spark://DATABASE/TABLE, the path of CSV, TSV, Parquet or "
            "xlsx files, or a folder of Parquet files."
        )
    if not match:
        return Source("file", str(path.resolve()))
    # The file itself may be a link to something with no suffix.
    return Source("file", str(path.parent.resolve() / path.name), match["sheet"] or "")
