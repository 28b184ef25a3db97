"""A result as HTML that needs no script."""

from greenbook.core.result_view import Chart
from greenbook.core.text.html import as_text, page
from greenbook.data.display.drawing import draw
from greenbook.data.display.form import charts_of
from greenbook.data.display.spec import figure_texts
from greenbook.data.display.table import Table, table_of
from greenbook.data.narration.scope import missing_days, scope
from greenbook.data.result import Result

_ROWS_ON_A_PAGE, _WIDE, _NARROW = 5000, 768, 340
STYLE = """
.chart { margin: 1rem 0; break-inside: avoid } .chart > svg { display: block; height: auto }
.chart.dark, .chart.narrow { display: none }
@media screen and (max-width: 32rem) { .chart.wide { display: none }
  .chart.narrow.light { display: block } }
@media screen and (prefers-color-scheme: dark) { .chart.light, .chart.narrow.light { display: none }
  @media (max-width: 32rem) { .chart.narrow.dark { display: block } }
  @media not (max-width: 32rem) { .chart.wide.dark { display: block } } }
.figures { display: flex; flex-wrap: wrap; gap: 1rem 2.5rem; margin: 1rem 0; break-inside: avoid }
.figures strong { display: block; font-size: 2rem; line-height: 1.25 }
.rows { overflow-x: auto; margin: 1rem 0 }
.rows table { display: table; width: 100%; font-size: .9rem; font-variant-numeric: tabular-nums }
.rows th, .rows td { border-width: 0 0 1px; text-align: left; padding: .35rem .6rem }
.rows th { color: var(--faint); font-weight: 600; vertical-align: bottom }
.rows .number { text-align: right } .rows td.number { white-space: nowrap }
.rows .total { font-weight: 600 } .rows tr { break-inside: avoid }
summary { cursor: pointer; color: var(--faint); font-size: .85rem }
details pre { white-space: pre-wrap }
@media print { details { display: none } .rows { overflow: visible } }
"""


def result_page(title: str, result: Result) -> str:
    gaps = f"<p>{as_text(text)}</p>" if (text := missing_days(result)) else ""
    return page(title, gaps + result_html(result, _ROWS_ON_A_PAGE, is_alone=True), STYLE)


def result_html(result: Result, max_rows: int, *, is_alone: bool = False) -> str:
    """The chart, the table and what was used. Alone on a page, it has titles and its SQL."""
    charts, table = charts_of(result), table_of(result)
    figures = [each for each in charts if each.is_figure]
    drawn = [each for each in charts if not each.is_figure]
    parts = [f'<div class="figures">{"".join(map(_figure, figures))}</div>'] if figures else []
    parts += [
        f'<div class="chart {size} {theme}">{draw(drawn, pixels, theme, titled=is_alone)}</div>'
        for size, pixels in ((("wide", _WIDE), ("narrow", _NARROW)) if drawn else ())
        for theme in ("light", "dark")
    ]
    if not (len(table) == 1 and _say_it_all(figures, table)):
        parts.append(table_html(table, max_rows))
    parts.append(
        f'<p class="faint">{as_text(scope(result, as_markdown=False, with_gaps=False))}</p>'
    )
    if is_alone:
        parts.append(f"<details><summary>SQL</summary><pre>{as_text(result.sql)}</pre></details>")
    return "\n".join(parts)


def table_html(table: Table, max_rows: int) -> str:
    if not len(table):
        return "<p>No rows match.</p>"
    kinds = [' class="number"' * each.numeric for each in table.columns]

    def cells(tag: str, texts: list[str]) -> str:
        pairs = zip(kinds, texts, strict=True)
        return "".join(f"<{tag}{kind}>{as_text(text)}</{tag}>" for kind, text in pairs)

    body = len(table) - table.total_count
    lines = [*table.lines(0, min(max_rows, body)), *table.lines(body)]
    rows = "\n".join(
        ('<tr class="total">' if each.is_total else "<tr>") + f"{cells('td', each.cells)}</tr>"
        for each in lines
    )
    head = cells("th", [each.label for each in table.columns])
    cut = f'<p class="faint">These are the first {max_rows:,} of {body:,} rows.</p>'
    return (
        f'<div class="rows"><table><thead><tr>{head}</tr></thead>\n<tbody>{rows}</tbody></table>'
        f"</div>{cut * (body > max_rows)}"
    )


def _say_it_all(figures: list[Chart], table: Table) -> bool:
    """Whether the figures and their notes leave nothing for a table of one row to add."""
    told = ("previous_value", "change", "change_ratio")
    rest = [each for each in table.columns if each.numeric and not each.name.endswith(told)]
    return 0 < len(figures) >= len(rest)


def _figure(chart: Chart) -> str:
    title, figure, note = map(as_text, figure_texts(chart))
    return (
        f'<div><div class="faint">{title}</div><strong>{figure}</strong>'
        f'<div class="faint">{note}</div></div>'
    )
