"""What the page shows of a bot for data: its catalog, tables, charts, rows and reports."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from greenbook.bots.answer_parts import DataBot
from greenbook.core.errors import GreenbookError, InputError
from greenbook.core.scope import Scope, ScopeError
from greenbook.data.display import drawing
from greenbook.data.display.converter import draws_in_child
from greenbook.data.narration.scope import scope as used_line
from greenbook.data.report.run import PanelRun
from greenbook.data.report.writing import report_html, report_workbook
from greenbook.data.rows import has_rows_behind, rows_behind
from greenbook.metrics import QueryError, run_cancellable
from greenbook.serve.bodies import while_connected
from greenbook.serve.errors import HttpError, validated
from greenbook.serve.markdown import html_of
from greenbook.serve.saved import NOT_A_PAGE, TABLE_TYPES, as_file
from greenbook.serve.service import Service
from greenbook.serve.shown_results import ShownResult, ShownResults

T = TypeVar("T")
_MAX_METRICS = 200


class _Asked(BaseModel):
    """The parameters of a URL."""

    offset: int = Field(0, ge=0, lt=2**31)
    limit: int = Field(50, ge=1, le=500)
    sort: str = ""
    descending: bool = False
    row: int = Field(0, ge=0)
    column: str = ""
    width: int = 720
    theme: Literal["light", "dark"] = "light"
    format: Literal["json", "html", "xlsx"] = "json"


@cache
def _preload() -> None:
    """Once a page is opened, since a server for other clients draws no chart."""
    threading.Thread(target=_with_child, args=[drawing.preload]).start()


def _with_child(work: Callable[[], T]) -> T:
    """For a thread with a context of its own."""
    draws_in_child.set(True)
    return work()


class DataRoutes:
    """The plain methods block, and `_run` calls them on a worker, under the viewer's scope."""

    def __init__(self, service: Service, bot: DataBot) -> None:
        self._service, self._bot, self._results = service, bot, ShownResults()

        async def of_result(show: Callable[..., Response], request: Request) -> Response:
            chat = await service.chat_of(request)
            asked = validated(_Asked.model_validate, dict(request.query_params))
            read = partial(self._results.get, chat, request.path_params["result"])
            return await self._run(request, chat.scope, lambda: show(read(), asked))

        async def report(request: Request) -> Response:
            scope, name = await service.scope_of(request), request.path_params["name"]
            asked = validated(_Asked.model_validate, dict(request.query_params))
            return await self._run(request, scope, partial(self._report, name, asked))

        result = "/chats/{chat}/results/{result}"
        self.routes = [
            Route(f"{result}/table", partial(of_result, self._table)),
            Route(f"{result}/chart", partial(of_result, self._chart)),
            Route(f"{result}/rows", partial(of_result, self._rows)),
            Route("/reports/{name}", report),
        ]

    async def about(self, request: Request, scope: Scope | None) -> dict[str, Any]:
        _preload()
        return await self._run(request, scope, self._about)

    async def _run(self, request: Request, scope: Scope | None, work: Callable[[], T]) -> T:
        task = self._service.start(run_cancellable(lambda: _with_child(work)), scope)
        return await while_connected(request.receive, task)

    def _follow(self) -> None:
        try:
            self._bot.catalog.follow()
        except ScopeError as error:
            is_detailed = self._service.policy.allow_details
            raise HttpError(403, str(error) if is_detailed else "You have no access.") from error

    def _about(self) -> dict[str, Any]:
        self._follow()
        catalog, dates, questions = self._bot.catalog, None, list[str]()
        metrics = list(catalog.specs.metrics.values())[:_MAX_METRICS]
        # The page is of use without these, and a question will say what is wrong with the data.
        with suppress(GreenbookError):
            questions = self._bot.example_questions()
        dated = [each for each in metrics if each.timestamp_col] or metrics[:1]  # a query a table
        with suppress(GreenbookError):
            if spans := list(filter(None, (catalog.days_covered(each.name) for each in dated))):
                firsts, lasts = zip(*spans, strict=True)
                dates = {"first": str(min(firsts)), "last": str(max(lasts))}
        return {
            "metrics": [{"name": e.name, "description": e.description or ""} for e in metrics],
            "dates": dates,
            "questions": questions,
            "reports": [{"name": each.name, "title": each.title} for each in self._bot.reports()],
            "rows": self._service.allows_sql,
        }

    def _table(self, shown: ShownResult, asked: _Asked) -> Response:
        more = {
            "chart": bool(shown.charts),
            "has_rows": has_rows_behind(shown.result, self._bot.catalog),
        }
        return JSONResponse(self._page(shown, asked) | more)

    def _chart(self, shown: ShownResult, asked: _Asked) -> Response:
        if not shown.charts:
            raise HttpError(404, "No chart suits that result.")
        svg = drawing.draw(shown.charts, asked.width, asked.theme)
        return Response(svg, headers=NOT_A_PAGE, media_type="image/svg+xml")

    def _rows(self, shown: ShownResult, asked: _Asked) -> Response:
        if not self._service.allows_sql:
            raise HttpError(403, "This server shows no rows. It must be started with --allow-sql.")
        try:
            rows = rows_behind(shown.result, shown.row(asked.row, asked.column), self._bot.catalog)
        except QueryError as error:  # it is about the figure, and tells nothing of the host
            raise InputError(str(error)) from error
        return JSONResponse(self._page(ShownResult(rows), asked))

    def _report(self, name: str, asked: _Asked) -> Response:
        self._follow()
        if name not in [each.name for each in self._bot.reports()]:
            raise HttpError(404, "The catalog has no report with that name.")
        run = self._bot.run_report(name)
        if asked.format == "xlsx":
            return as_file(report_workbook(run), f"{name}.xlsx", TABLE_TYPES["xlsx"])
        if asked.format == "html":
            return as_file(report_html(run).encode(), f"{name}.html", "text/html")
        panels = [self._panel(each, asked) for each in run.panels]
        return JSONResponse(
            {"title": run.title, "subtitle": run.about, "warning": run.warning, "panels": panels}
        )

    def _panel(self, panel: PanelRun, asked: _Asked) -> dict[str, Any]:
        table, svg = None, None
        if result := panel.result:
            svg = drawing.chart_svg(result, asked.width, asked.theme)
            table = self._page(ShownResult(result), _Asked.model_validate({}))
            table |= {"used": panel.used, "chart": bool(svg)}
        said = {name: getattr(panel, name) for name in ("title", "dates", "warning")}
        drawn = {"html": html_of(panel.sentence), "table": table, "svg": svg}
        return said | drawn | {"error": panel.error or None}

    def _page(self, shown: ShownResult, asked: _Asked) -> dict[str, Any]:
        table = shown.table
        lines = table.lines(asked.offset, asked.limit, asked.sort or None, asked.descending)
        return {
            "columns": [
                {"name": each.name, "label": each.label, "numeric": each.numeric}
                for each in table.columns
            ],
            "rows": [line.cells for line in lines],
            "figures": shown.figures,
            "indexes": [line.index for line in lines],
            "totals": [line.is_total for line in lines],
            "total": len(table),
            "offset": asked.offset,
            "used": used_line(shown.result, as_markdown=False),
            # It names the host's files and spells out its access rules.
            "sql": shown.result.sql if self._service.policy.allow_details else None,
            "chart": False,
            "has_rows": False,
        }
