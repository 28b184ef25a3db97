"""A report's run as one HTML page, or as a workbook."""

from dataclasses import replace
from io import BytesIO

import pyarrow as pa

from greenbook.core.text.html import as_text, from_markdown, page
from greenbook.data.display.html import STYLE, result_html
from greenbook.data.display.table import table_of
from greenbook.data.narration.scope import missing_days
from greenbook.data.report.run import PanelRun, ReportRun
from greenbook.metrics import Sheet, write_workbook

MAX_ROWS = 50

_STYLE = """
.report-panel { margin-top: 2rem; border-top: 1px solid var(--rule); break-inside: avoid; }
.report-panel h2 { margin: 1rem 0 0; }
.report-panel h2 + p, h1 + p { margin-top: .2rem; }
.report-panel .figures { gap: 1rem 2rem } .report-panel .figures strong { font-size: 1.6rem }
.alert { padding: .6rem .9rem; border-left: 4px solid #c77700; background: var(--panel); }
.alert.failed { border-color: #c62828; }
@page { margin: 14mm }
@media print { html { font-size: 11.5px } body { max-width: none; margin: 0; padding: 0 }
  .report-panel { margin-top: 1rem } .report-panel .rows :is(th, td) { padding-block: .15rem } }
"""


def report_html(run: ReportRun) -> str:
    head = _line(run.about, "faint") + _line(run.warning, "alert")
    if failed := len(run.failures):
        head += _line(f"{failed} of {len(run.panels)} panels failed.", "alert failed")
    return page(run.title, head + "".join(map(_section, run.panels)), STYLE + _STYLE)


def _section(panel: PanelRun) -> str:
    body = _line(panel.dates, "faint") + _line(panel.warning, "alert")
    if panel.result:
        body += from_markdown(panel.sentence)
        body += result_html(panel.result, MAX_ROWS)
    else:
        body += _line(f"This panel failed. {panel.error}", "alert failed")
    return f'<section class="report-panel"><h2>{as_text(panel.title)}</h2>{body}</section>\n'


def _line(text: str, kind: str) -> str:
    return f'<p class="{kind}">{as_text(text)}</p>' if text else ""


def report_workbook(run: ReportRun) -> bytes:
    stream = BytesIO()
    write_workbook([_sheet(each, run) for each in run.panels], stream)
    return stream.getvalue()


def _sheet(panel: PanelRun, run: ReportRun) -> Sheet:
    """A sheet may be read or sent alone, so each has the report's warning."""
    error = panel.error and f"This panel failed. {panel.error}"
    gaps = panel.warning or (missing_days(panel.result) if panel.result else "")
    lines = [panel.title, panel.dates, run.warning, gaps, error, panel.used]
    empty = Sheet(panel.title, pa.table({}))
    sheet = table_of(panel.result).sheet(panel.title) if panel.result else empty
    return replace(sheet, notes=list(filter(None, lines)))
