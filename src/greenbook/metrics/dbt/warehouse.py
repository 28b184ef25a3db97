"""The database that a dbt project's tables are in."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import pyarrow as pa
from sqlglot import TokenType, tokenize
from sqlglot.errors import TokenError

from greenbook.core.errors import InputError
from greenbook.metrics.catalog.dbt.project import Project
from greenbook.metrics.dbt.profile import read_target
from greenbook.metrics.errors import DataError
from greenbook.metrics.sources.connections import ConnectionManager, connections_file
from greenbook.metrics.sources.database_files import DatabaseFiles
from greenbook.metrics.sources.settings import ConnectionSettings, checked_settings, read_settings

_ADAPTERS = ("duckdb", "postgres")
_ADVICE = {
    r"file system operations are disabled": (
        "A model that is a view over files cannot be read. Materialize it as a table."
    ),
    r"does not exist": "Run `dbt build` for the target that this connection reaches.",
}


@dataclass(frozen=True)
class Warehouse:
    """`adapter` is dbt's name for the kind of database. Writing SQL needs nothing else."""

    adapter: str
    settings: Callable[[], ConnectionSettings]
    connections: ConnectionManager
    project: Project

    def run(self, sql: str) -> pa.Table:
        if self.adapter not in _ADAPTERS:
            raise InputError(
                f"This dbt project uses {self.adapter}, and Greenbook runs dbt metrics only on "
                "DuckDB and Postgres. `greenbook metrics compute --sql` prints the query to run "
                "there."
            )
        _check_is_one_statement(sql, self.adapter)
        try:
            zone = _duckdb_time_zone(self.project) if self.adapter == "duckdb" else None
            return self.connections.dbt_database(self.settings(), zone).run_sql(sql)
        except DataError as error:
            for sign, advice in _ADVICE.items():
                if re.search(sign, str(error)) and "Cannot connect" not in str(error):
                    raise DataError(f"{error} {advice}") from error
            raise


def find_warehouse(project: Project, connections: ConnectionManager) -> Warehouse:
    """Find the database in the connections, `connections.yaml`, the profile or a nearby file."""
    declared = [each for each in connections.declared() if each.kind in _ADAPTERS]
    file = connections_file(project.folder) or connections_file(project.root)
    if file and not declared:
        declared = [each for _, each in read_settings(file).connections if each.kind in _ADAPTERS]
    if len(declared) > 1:
        raise InputError(
            "A dbt catalog has one database, but there are several connections. Keep only that one."
        )
    if declared:
        return Warehouse(declared[0].kind, lambda: declared[0], connections, project)
    if target := read_target(project):
        return Warehouse(target.adapter, target.settings, connections, project)
    return Warehouse("duckdb", lambda: _only_duckdb_file(project), connections, project)


def _duckdb_time_zone(project: Project) -> str | None:
    """The profile's zone holds even if connections.yaml names the file. None is the machine's."""
    target = None
    with suppress(InputError):  # connections.yaml may be there since the profile cannot be read
        target = read_target(project)
    if target and target.adapter == "duckdb" and (zone := target.time_zone()):
        return zone
    with suppress(ValueError, KeyError, OSError):  # DuckDB reads TZ only once in a process
        return ZoneInfo(project.environment.get("TZ", "").removeprefix(":")).key
    return None


def _only_duckdb_file(project: Project) -> ConnectionSettings:
    files = DatabaseFiles("duckdb")
    files.folder = project.root
    if len(paths := files.paths()) != 1:
        raise InputError(
            f"There is no connection for the dbt project in {project.root}. Put profiles.yml "
            "there or in ~/.dbt, or name its database in connections.yaml."
        )
    return checked_settings("duckdb", {"path": paths[0]}, project.root)


def _check_is_one_statement(sql: str, dialect: str) -> None:
    """A second statement could end the read-only transaction."""
    try:
        is_one = ";" not in sql or all(
            token.token_type is not TokenType.SEMICOLON for token in tokenize(sql, dialect)
        )
    except TokenError:
        is_one = False
    if not is_one:
        raise InputError(
            "A definition in the dbt project has a semicolon or an open quote in its SQL. Remove "
            "it, and run `dbt parse`."
        )
