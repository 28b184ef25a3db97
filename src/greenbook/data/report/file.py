"""A report's YAML: reading it, and writing a result as one of its panels."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError
from sqlglot import exp, parse_one
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from greenbook.core.errors import InputError
from greenbook.core.text.decoding import read_text
from greenbook.data.ad_hoc import AdHocResult
from greenbook.data.request import QueryRequest
from greenbook.data.result import Result
from greenbook.metrics import (
    Fields,
    QueryError,
    SpecCache,
    SpecError,
    SpecProblem,
    UnknownNameError,
    report_files,
    yaml_documents,
)

MAX_PANELS = 100
_KINDS = ("ask", "query", "sql")


@dataclass(frozen=True)
class Panel:
    """It has one of `ask`, `query` and `sql`, or else the `mistake` in its YAML."""

    line: int
    title: str = ""
    ask: str | None = None
    query: QueryRequest | None = None
    sql: str | None = None
    mistake: SpecError | None = None


@dataclass(frozen=True)
class Report:
    file: Path
    title: str
    panels: list[Panel]
    is_as_of_data: bool = False
    """Whether relative dates count from the end of the data, and not from today."""

    @property
    def name(self) -> str:
        return self.file.stem


def catalog_reports(specs: SpecCache) -> dict[str, Report | InputError]:
    """Each report by its name, or else why it cannot be read."""
    found: dict[str, Report | InputError] = {}
    for file in report_files(specs.paths):
        if file.stem in found:
            found[file.stem] = InputError(f"{file} has the name of another report. Rename one.")
            continue
        try:
            found[file.stem] = read_report(file)
        except InputError as error:
            found[file.stem] = error
    return found


def report_named(name: str, specs: SpecCache) -> Report:
    reports = catalog_reports(specs)
    if name not in reports:
        raise UnknownNameError("report", name, reports)
    if isinstance(report := reports[name], InputError):
        raise report
    return report


def read_report(file: Path) -> Report:
    """A mistake inside a panel is kept in that panel, so that the others can run."""
    documents = yaml_documents(read_text(file), file)
    own = [each for each in documents if "report" in _keys(each)] or documents[:1]
    if len(own) != 1:
        raise SpecError(SpecProblem("", "A report file needs exactly one `report`.", file))
    top = Fields(own[0], file, "a report file", ["report"], strict=True)
    if "report" not in top:
        raise top.error("report", "`report` is empty. Indent `title` and `panels` under it.")
    keys = ("title", "panels", "as_of")
    fields = Fields(top.nodes["report"], file, "a report", keys, strict=True)
    panels, as_of = fields.nodes.get("panels"), (fields.text("as_of") or "today").lower()
    if not (isinstance(panels, SequenceNode) and 0 < len(panels.value) <= MAX_PANELS):
        raise fields.error(
            "panels", f"`panels` must be a list of 1 to {MAX_PANELS}, as in `- ask: revenue`."
        )
    if as_of not in ("today", "data"):
        raise fields.error("as_of", f"`as_of` cannot be '{as_of}'. Write today or data.")
    title = fields.text("title") or file.stem
    return Report(file, title, [_panel(each, file) for each in panels.value], as_of == "data")


def _keys(node: Node) -> list[object]:
    return [key.value for key, _ in node.value] if isinstance(node, MappingNode) else []


def _panel(node: Node, file: Path) -> Panel:
    line, title = node.start_mark.line + 1, ""
    if "title" in (keys := _keys(node)):  # read apart, so that a panel with a mistake keeps it
        given = node.value[keys.index("title")][1]
        title = given.value if isinstance(given, ScalarNode) else ""
    try:
        fields = Fields(node, file, "a panel", ("title", *_KINDS), strict=True)
        title, kind = fields.text("title") or "", fields.one_of(*_KINDS)
        if kind == "query":
            query = _model(QueryRequest, fields.nodes[kind], file, "a query")
            return Panel(line, title, query=query)
        text = fields.required(kind)
        return Panel(line, title, ask=text) if kind == "ask" else Panel(line, title, sql=text)
    except SpecError as error:
        return Panel(line, title, mistake=error)


def _model(kind: type[BaseModel], node: Node, file: Path, what: str) -> Any:
    """Scalars reach pydantic as text, so YAML cannot make False of NO, or 7 of 007."""
    fields = Fields(node, file, what, kind.model_fields, strict=True)
    values: dict[str, object] = {}
    for key, value in fields.nodes.items():
        field = kind.model_fields[key]
        is_list = getattr(field.annotation, "__origin__", None) is list
        inner = next(iter(get_args(field.annotation)), None)
        if isinstance(inner, type) and issubclass(inner, BaseModel):
            items = value.value if is_list and isinstance(value, SequenceNode) else [value]
            read = [_model(inner, each, file, f"`{key}`") for each in items]
            values[key] = read if is_list else read[0]
        else:
            values[key] = fields.exact_texts(key) if is_list else fields.text(key)
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = str(first["loc"][0])
        problem = f"Add `{key}` to {what}" if key not in values else f"`{key}`: {first['msg']}"
        raise fields.error(key, f"{problem}.") from None


def as_panel(result: Result, specs: SpecCache) -> str:
    """An item for `panels`. A request holds its days as they were said, so they stay relative."""
    if isinstance(result, AdHocResult):
        tree = parse_one(result.facts.statement, "duckdb")
        own = {each.alias.casefold() for each in tree.find_all(exp.CTE)}
        for name in (each.name for each in tree.find_all(exp.Table)):
            if name and name.casefold() not in own and not specs.find("table", name):
                raise QueryError(
                    f"That answer reads {name}, an earlier result, which a report would not have. "
                    "Ask for it in one question."
                )
        panel: dict[str, object] = {"sql": result.facts.statement}
    else:
        panel = {"query": result.facts.request.model_dump(exclude_defaults=True)}
    style = False if "sql" in panel else None  # short lists go on one line
    return yaml.safe_dump([panel], default_flow_style=style, sort_keys=False, allow_unicode=True)
