"""Runs a report's panels. Each says which dates it covers, and whether the data reaches them."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

from greenbook.agent import ResultStore
from greenbook.core.errors import GreenbookError, InputError
from greenbook.core.host import hides_errors, may_read_rows
from greenbook.core.processes.workers import setting
from greenbook.core.scope import ScopeError, current_scope
from greenbook.core.text.markdown import markdown_text
from greenbook.data.ad_hoc import AdHocResult
from greenbook.data.catalog import Catalog
from greenbook.data.coverage import dating_metrics
from greenbook.data.execute import PreparedQuery, execute, prepare
from greenbook.data.narration.cells import capital, day_name, in_days, listed, spoken
from greenbook.data.narration.premise import Premise, verdict
from greenbook.data.narration.scope import missing_days, scope
from greenbook.data.narration.sentences import narrative
from greenbook.data.report.file import Panel, Report, catalog_reports
from greenbook.data.request import QueryRequest
from greenbook.data.result import QueryResult, Result
from greenbook.data.select import run_select
from greenbook.metrics import Problem, QueryError, SpecError, SpecProblem

Reader = Callable[[str, Catalog], tuple[PreparedQuery, Premise | None]]
"""Reads an `ask`, or raises `QueryError`. The plain language is in a package above this one."""

_ONE_DAY = timedelta(1)
_CLOCK = re.compile(r"(?i)\b(current_(date|timestamp)|localtimestamp|(today|now|age)\s*\()")


@dataclass(frozen=True)
class PanelRun:
    """It has a `result` or an `error`."""

    title: str
    result: Result | None = None
    error: str = ""
    dates: str = ""
    warning: str = ""
    sentence: str = ""  # Markdown

    @property
    def used(self) -> str:
        return scope(self.result, as_markdown=False, with_gaps=False) if self.result else ""


@dataclass(frozen=True)
class ReportRun:
    title: str
    about: str
    warning: str
    panels: list[PanelRun]

    @property
    def failures(self) -> list[PanelRun]:
        return [each for each in self.panels if not each.result]


def run_report(report: Report, catalog: Catalog, read: Reader) -> ReportRun:
    catalog.follow()
    about, warning = f"Dated {day_name(catalog.today)}.", ""
    last = _last_day(report, catalog, read) if report.is_as_of_data else None
    if last and (age := (catalog.today - last).days) > 1:
        warning = (
            f"These are not current figures. The data ends on {day_name(last)}, "
            f"{age:,} days before this report, and dates count from there."
        )
        catalog = Catalog(catalog.specs, catalog.connections, last + _ONE_DAY)
    panels = []
    for number, panel in enumerate(report.panels, 1):
        try:
            panels.append(_run_panel(panel, catalog, read))
        except GreenbookError as error:
            title = panel.title or panel.ask or f"Panel {number}"
            panels.append(PanelRun(title, error=_told(error)))
    return ReportRun(report.title, about, warning, panels)


def check_reports(catalog: Catalog, read: Reader) -> Iterator[Problem]:
    """Old data is no fault of a report, so a query is compiled and not run."""
    # Values and columns can be read only under a scope.
    can_compile = bool(current_scope()) or not catalog.specs.has_access
    for report in catalog_reports(catalog.specs).values():
        if isinstance(report, InputError):
            yield Problem(str(report))
            continue
        for panel in report.panels:
            try:
                if panel.mistake or (can_compile and not panel.sql):
                    _prepared(panel, catalog, read)
                elif can_compile and panel.sql:
                    catalog.engine.select(panel.sql, limit=1)
            except SpecError as error:
                yield from (Problem(str(each)) for each in error.errors)
            except GreenbookError as error:
                yield Problem(str(SpecProblem("", str(error), report.file, panel.line)))


def _prepared(panel: Panel, catalog: Catalog, read: Reader) -> tuple[PreparedQuery, Premise | None]:
    if panel.mistake:
        raise panel.mistake
    return (prepare(panel.query, catalog), None) if panel.query else read(panel.ask or "", catalog)


def _run_panel(panel: Panel, catalog: Catalog, read: Reader) -> PanelRun:
    if panel.sql:
        # The catalog's author wrote the SQL, so it runs also for viewers who may write none.
        with setting(may_read_rows, True):
            rows = run_select(panel.sql, catalog, ResultStore())
        dates = f"The dates that its SQL selects, where today is {day_name(catalog.today)}"
        warning = _old_data(rows, catalog)
        return PanelRun(panel.title or "Ad hoc query", rows, dates=dates, warning=warning)
    query, premise = _prepared(panel, catalog, read)
    _require_data(query)
    result = execute(query, ResultStore())
    gaps = missing_days(result)
    is_old = query.request.days and any(
        each.is_end and each.day < catalog.today - _ONE_DAY for each in result.facts.gaps
    )
    said = [verdict(premise, result), _sentence(result), "" if is_old else markdown_text(gaps)]
    return PanelRun(
        panel.title or capital(panel.ask or _title(query.request)),
        result,
        dates=_dates(result, catalog),
        warning=gaps if is_old else "",
        sentence=" ".join(filter(None, said)),
    )


def _sentence(result: QueryResult) -> str:
    """None where it would only read the table aloud."""
    request = result.facts.request
    is_table = request.breakdowns or len(request.metrics) > 1
    is_summary = request.count or request.average or request.distribution
    return narrative(result) if result.rows and (is_summary or not is_table) else ""


def _last_day(report: Report, catalog: Catalog, read: Reader) -> date | None:
    """Of the report's metrics. If it has only SQL, of all the catalog's."""
    metrics: list[str] = []
    for panel in (each for each in report.panels if not each.sql):
        with suppress(GreenbookError):  # its run meets the same fault, and reports it
            metrics += _prepared(panel, catalog, read)[0].request.metrics
    return _loaded_until(metrics or catalog.specs.metrics, catalog, catalog.today)


def _require_data(query: PreparedQuery) -> None:
    """Nobody watches a report run, so data that has stopped must not pass for a quiet week."""
    catalog, start, end = query.catalog, query.result.query.start, query.result.query.end
    if not start:
        return
    # Rows dated ahead show that data is fresh only to a panel about the days ahead.
    until = end.date() - _ONE_DAY if end and start.date() >= catalog.today else catalog.today
    last = _loaded_until(query.request.metrics, catalog, until)
    if last and last < min(start.date(), catalog.today - _ONE_DAY):
        raise QueryError(
            f"The data ends on {day_name(last)}, and this panel starts on {day_name(start)}. Load "
            "newer data, or give the report `as_of: data` to count dates from where it ends."
        )


def _old_data(rows: AdHocResult, catalog: Catalog) -> str:
    """Which days a statement wants is not known, but one that reads the clock wants recent ones."""
    if not _CLOCK.search(rows.sql):
        return ""
    last = _loaded_until(dating_metrics(rows, catalog.specs)[0], catalog, catalog.today)
    if not last or (age := (catalog.today - last).days) <= 1:
        return ""
    return f"The data ends on {day_name(last)}, {age:,} days before the day that this counts from."


def _loaded_until(metrics: Iterable[str], catalog: Catalog, until: date) -> date | None:
    days = []
    for metric in dict.fromkeys(metrics):
        with suppress(GreenbookError):  # its panel meets the same fault, and reports it
            days.append(catalog.engine.loaded_until(metric, until))
    return max(filter(None, days), default=None)


def _dates(result: QueryResult, catalog: Catalog) -> str:
    facts = result.facts

    def said(days: tuple[str, str]) -> str:
        return in_days(days, facts.fiscal_year_start).partition(" ")[2]

    if facts.days and facts.request.days:
        against = f", against {said(facts.earlier_days)}" if facts.earlier_days else ""
        return said(facts.days) + against
    days = catalog.engine.days_covered(facts.request.metrics)
    return f"All the data: {said((str(days[0]), str(days[1])))}" if days else "All the data"


def _title(request: QueryRequest) -> str:
    period = f"{request.period} " * (request.period != "all_time")
    groups = listed(list(map(spoken, request.breakdowns)))
    return f"{period}{listed(list(map(spoken, request.metrics)))}{f' by {groups}' * bool(groups)}"


def _told(error: GreenbookError) -> str:
    """A database's own words and the host's paths are not for a server's viewers."""
    if hides_errors.get() and not isinstance(error, QueryError | ScopeError):
        return "This panel could not be computed. Its author can see why with `metrics check`."
    if isinstance(error, SpecError):  # a report is sent to others, who need no folder names
        return " ".join(
            f"{each.file.name}:{each.line}: {each.message}" if each.file else each.message
            for each in error.errors
        )
    return str(error)
