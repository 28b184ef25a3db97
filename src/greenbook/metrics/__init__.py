"""Define a number once, and compute it on DuckDB, Postgres, Spark or a file. No model is used."""

from importlib.util import find_spec

from greenbook.core.errors import MissingExtraError, SpecWarning

if not all(map(find_spec, ("sqlglot", "duckdb", "pyarrow", "yaml"))):
    raise MissingExtraError("Computing metrics", "metrics")

from greenbook.core.scope import ScopeError
from greenbook.core.text.months import MONTH_NAMES
from greenbook.metrics.arguments import all_of, having_of
from greenbook.metrics.authoring.change import SpecChange
from greenbook.metrics.authoring.column import Column
from greenbook.metrics.authoring.editor import CatalogEditor, spec_names
from greenbook.metrics.authoring.tables import CatalogTables
from greenbook.metrics.calendar import PERIOD_UNITS, Calendar, Range, Unit, moved
from greenbook.metrics.catalog.cache import NOT_FOR_DBT, SpecCache
from greenbook.metrics.check import Problem, check_catalog, check_spec
from greenbook.metrics.compute import MetricCompute
from greenbook.metrics.draft import draft_catalog, draft_specs, write_draft
from greenbook.metrics.errors import (
    AmbiguousJoinError,
    DataError,
    QueryError,
    SpecError,
    SpecProblem,
    UnknownNameError,
    nearest,
)
from greenbook.metrics.formula import MetricKind
from greenbook.metrics.naming import DIMENSION_PREFIX, KEY_PREFIX, metric_kind
from greenbook.metrics.query import (
    Dimension,
    Filter,
    Operator,
    PeriodType,
    Query,
    RankBy,
    Ranking,
    RankOver,
)
from greenbook.metrics.result import MetricResult
from greenbook.metrics.select.result import SelectResult
from greenbook.metrics.sources.backend import ColumnKind
from greenbook.metrics.sources.cancellation import Cancellation, QueryTimeoutError, run_cancellable
from greenbook.metrics.sources.connections import ConnectionManager
from greenbook.metrics.specs.fields import Fields
from greenbook.metrics.specs.fields import documents as yaml_documents
from greenbook.metrics.specs.files import report_files
from greenbook.metrics.specs.model import (
    OTHER,
    AnySpec,
    MetricSpec,
    SegmentSpec,
    SliceSpec,
    Spec,
    TableSpec,
    Value,
)
from greenbook.metrics.time_dimensions import TIME_DIMENSIONS
from greenbook.metrics.writing.columns import (
    OPTION_FORMATS,
    Sheet,
    option_columns,
    with_dimension_columns,
)
from greenbook.metrics.writing.destination import check_destination
from greenbook.metrics.writing.display import format_value, period_name
from greenbook.metrics.writing.formats import write_table, write_workbook
from greenbook.metrics.writing.layouts import long_layout, wide_layout, without_totals
from greenbook.metrics.writing.screen import readable

__all__ = [
    "DIMENSION_PREFIX",
    "KEY_PREFIX",
    "MONTH_NAMES",
    "NOT_FOR_DBT",
    "OPTION_FORMATS",
    "OTHER",
    "PERIOD_UNITS",
    "TIME_DIMENSIONS",
    "AmbiguousJoinError",
    "AnySpec",
    "Calendar",
    "Cancellation",
    "CatalogEditor",
    "CatalogTables",
    "Column",
    "ColumnKind",
    "ConnectionManager",
    "DataError",
    "Dimension",
    "Fields",
    "Filter",
    "MetricCompute",
    "MetricKind",
    "MetricResult",
    "MetricSpec",
    "Operator",
    "PeriodType",
    "Problem",
    "Query",
    "QueryError",
    "QueryTimeoutError",
    "Range",
    "RankBy",
    "RankOver",
    "Ranking",
    "ScopeError",
    "SegmentSpec",
    "SelectResult",
    "Sheet",
    "SliceSpec",
    "Spec",
    "SpecCache",
    "SpecChange",
    "SpecError",
    "SpecProblem",
    "SpecWarning",
    "TableSpec",
    "Unit",
    "UnknownNameError",
    "Value",
    "all_of",
    "check_catalog",
    "check_destination",
    "check_spec",
    "draft_catalog",
    "draft_specs",
    "format_value",
    "having_of",
    "long_layout",
    "metric_kind",
    "moved",
    "nearest",
    "option_columns",
    "period_name",
    "readable",
    "report_files",
    "run_cancellable",
    "spec_names",
    "wide_layout",
    "with_dimension_columns",
    "without_totals",
    "write_draft",
    "write_table",
    "write_workbook",
    "yaml_documents",
]
