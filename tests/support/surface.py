"""The names, parameters and flags on offer, one fact a line, and which of them the docs show."""

import inspect
import re
from enum import Enum
from importlib import import_module

from pydantic import BaseModel

from greenbook.chat.terminal.commands import COMMANDS
from greenbook.core import config, records
from scripts.reference import commands

MODULES = (
    "greenbook",
    "greenbook.agent",
    "greenbook.agent.base",
    "greenbook.metrics",
    "greenbook.serve",
)
# aitaem's guide to building a bot imports this, so it is kept whatever our own docs show.
FROM_AITAEM = ("greenbook.agent.trace.assemble_trace",)
CONFIG_SECTIONS = {
    "Config": config.Config,
    "Server": config.Server,
    "Persona": config.Persona,
    "McpServer": config.McpEntry,
}
# What the guide tells a subclass of Bot to override.
HOOKS = {"_build_agent", "_respond", "_take_turn"}


def surface():
    paths = [f"{module}.{name}" for module in MODULES for name in import_module(module).__all__]
    for path in (*paths, *FROM_AITAEM):
        module, _, name = path.rpartition(".")
        yield from _describe(path, getattr(import_module(module), name))
    for name, command in commands():
        yield name
        yield from (
            f"{name} {flag}" for each in command.params for flag in each.opts if flag[0] == "-"
        )
    yield from COMMANDS
    for title, section in CONFIG_SECTIONS.items():
        yield from (f"config {title} {each.name}" for each in records.fields(section))


def documented(facts, root):
    """The facts whose every name is in the code of the user docs under `root`.

    A parameter also needs its function or class to be shown in a call.
    """
    pages = [root / "README.md", *(root / "docs").glob("*.md")]
    prose = "\n".join(page.read_text() for page in pages if page.name != "architecture.md")
    code = "\n".join(found[0] for found in re.finditer(r"(?s)(`+).+?\1", prose))
    shown = {*re.findall(r"\w+\(?", code), *re.findall(r"[\w/-]+", code)}
    shown |= {*re.findall(r"\w+", code), *re.findall(r"greenbook[.\w]*", code)}
    return sorted(
        fact for fact in set(facts) if fact.startswith(FROM_AITAEM) or _names_in(fact) <= shown
    )


def _names_in(fact):
    if fact.startswith("config "):
        return set()  # a user's stored config may hold any of them
    if not fact.startswith("greenbook."):
        return set(fact.split())
    path, _, parameter = fact.partition(" = ")[0].partition("(")
    module = max((each for each in MODULES if path.startswith(f"{each}.")), key=len)
    names = path.removeprefix(f"{module}.").split(".")
    return {
        module,
        *names,
        *([f"{names[-1]}(", re.match(r"\w+", parameter)[0]] if parameter else []),
    }


def _describe(path, thing):
    yield path
    if not inspect.isclass(thing):
        yield from _parameters(path, thing)
    elif issubclass(thing, Enum):
        yield from (f"{path}.{member.name} = {member.value}" for member in thing)
    elif issubclass(thing, BaseModel):
        yield from (f"{path}.{name}" for name in thing.model_fields)
    elif not issubclass(thing, Exception):
        if records.is_dataclass(thing):
            yield from (f"{path}.{each.name}" for each in records.fields(thing))
        ours = [kind for kind in thing.__mro__ if kind.__module__.startswith("greenbook")]
        names = {name for kind in ours for name in vars(kind)}
        for name in {name for name in names if name[0] != "_"} | (names & HOOKS):
            yield f"{path}.{name}"
            yield from _parameters(f"{path}.{name}", getattr(thing, name))
        yield from _parameters(path, thing.__init__)


def _parameters(path, function):
    if inspect.isroutine(function):
        for place, each in enumerate(inspect.signature(function).parameters.values()):
            by_place = f" at {place}" if each.kind is each.POSITIONAL_OR_KEYWORD else ""
            if each.name != "self" and not each.name.startswith("_"):
                yield f"{path}({each.name}{by_place})"
                if each.default is not each.empty:
                    yield f"{path}({each.name} may be left out)"
