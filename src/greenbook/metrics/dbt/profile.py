"""The connection that a project's `profiles.yml` gives. No message here quotes a value."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from greenbook.core.errors import InputError
from greenbook.metrics.catalog.dbt.project import Project, dbt_variable, read_mapping
from greenbook.metrics.errors import suggestion
from greenbook.metrics.sources.settings import ConnectionSettings, checked_settings

_POSTGRES_KEYS = {
    **{key: key for key in ("host", "port", "user", "password", "dbname", "connect_timeout")},
    **{key: key for key in ("sslmode", "sslcert", "sslkey", "sslrootcert")},
    "pass": "password",
    "database": "dbname",
}


@dataclass(frozen=True, repr=False)
class Target:
    """One of a profile's outputs. Its values are templates, filled in only when they are used."""

    file: Path
    project: Project
    output: Mapping[str, Any]

    @property
    def adapter(self) -> str:
        return self._value("type")

    def settings(self) -> ConnectionSettings:
        if self.adapter == "duckdb":
            return checked_settings("duckdb", {"path": self._duckdb_path()}, self.project.root)
        given = {own: value for key, own in _POSTGRES_KEYS.items() if (value := self._value(key))}
        environment = self.project.environment
        session = {key: self._value(key) for key in ("role", "search_path")}
        session["TimeZone"] = environment.get("PGTZ", "")
        escaped = {key: re.sub(r"[\\\s]", r"\\\g<0>", value) for key, value in session.items()}
        flags = [f"-c {key}={value}" for key, value in escaped.items() if value]
        # dbt sends a search path as the options, and libpq then ignores PGOPTIONS.
        inherited = "" if session["search_path"] else environment.get("PGOPTIONS", "")
        options = " ".join(filter(None, [inherited, *flags]))
        return checked_settings("postgres", given | {"options": options}, self.project.root)

    def time_zone(self) -> str:
        """The zone that a DuckDB target sets, if any."""
        for key in ("settings", "config_options"):
            given = self.output.get(key)
            for name, value in given.items() if isinstance(given, dict) else ():
                if str(name).lower() == "timezone":
                    return _rendered(value, self.file, name, self.project)
        return ""

    def _duckdb_path(self) -> str:
        path = self._value("path")
        if not path or re.match(r":memory:|md:|motherduck:|\w+://", path):
            raise InputError(
                f"The target in {self.file} is no DuckDB file on this machine. Give it a path and "
                "run `dbt build`, or name a file in connections.yaml."
            )
        return path

    def _value(self, key: str) -> str:
        return _rendered(self.output.get(key), self.file, key, self.project)


def read_target(project: Project) -> Target | None:
    """Return the target that dbt would use, or None if there is no `profiles.yml`."""
    name = dbt_variable("PROFILE", project.environment) or _rendered(
        project.settings.get("profile"), project.root / "dbt_project.yml", "profile", project
    )
    chosen = dbt_variable("PROFILES_DIR", project.environment)
    start = Path() if chosen == dbt_variable("PROFILES_DIR", os.environ) else project.root
    folders = [start / Path(chosen).expanduser()] if chosen else [project.root]
    folders += [Path.home() / ".dbt"] if name and not chosen else []
    if not (file := next(filter(Path.is_file, (f / "profiles.yml" for f in folders)), None)):
        return None
    profiles = {key: each for key, each in read_mapping(file).items() if key != "config"}
    profile = _entry(profiles, name, file, "profile")
    target = dbt_variable("TARGET", project.environment) or _rendered(
        profile.get("target"), file, "target", project
    )
    return Target(file, project, _entry(profile.get("outputs"), target, file, "target"))


def _entry(entries: object, name: str, file: Path, kind: str) -> Mapping[str, Any]:
    """Return the named entry. With no name, return the only entry, or else `default`."""
    known = {str(key): each for key, each in entries.items()} if isinstance(entries, dict) else {}
    name = name or (next(iter(known)) if len(known) == 1 else "default")
    if not isinstance(found := known.get(name), dict):
        raise InputError(f"{file} has no {kind} '{name}'.{suggestion(name, known)}")
    return found


def _rendered(value: object, file: Path, key: str, project: Project) -> str:
    def env_var(var: str, default: object = None) -> object:
        if var not in project.environment and default is None:
            raise InputError(f"{file} needs the environment variable {var} for '{key}'. Set it.")
        return project.environment.get(var, default)

    if not isinstance(value, str) or not re.search(r"\{[{%]", value):
        return "" if value is None else str(value)
    jinja = SandboxedEnvironment(undefined=StrictUndefined)
    jinja.filters |= dict.fromkeys(("as_text", "as_number", "as_bool", "as_native"), str)
    try:
        return jinja.from_string(value).render(env_var=env_var)
    except (TemplateError, TypeError):
        raise InputError(
            f"{file}: '{key}' is a template that needs more than env_var(). Put the connection in "
            "connections.yaml."
        ) from None
