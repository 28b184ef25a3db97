"""A result's rows for people, spreadsheets and programs."""

from greenbook.metrics.writing.destination import check_destination
from greenbook.metrics.writing.display import format_value, period_name
from greenbook.metrics.writing.formats import Sheet, write_table, write_workbook
from greenbook.metrics.writing.layouts import long_layout, wide_layout, without_totals
from greenbook.metrics.writing.screen import readable

__all__ = [
    "Sheet",
    "check_destination",
    "format_value",
    "long_layout",
    "period_name",
    "readable",
    "wide_layout",
    "without_totals",
    "write_table",
    "write_workbook",
]
