"""Checks a dbt project's metrics and dimensions against their real tables."""

from collections.abc import Iterator

from greenbook.metrics.calendar import PERIOD_UNITS
from greenbook.metrics.catalog.dbt.catalog import DbtCatalog
from greenbook.metrics.catalog.dbt.layer import UnsupportedEngineError
from greenbook.metrics.check.metrics import compute
from greenbook.metrics.check.problems import Problem, warning
from greenbook.metrics.dbt.compiler import distinct_labels
from greenbook.metrics.dbt.warehouse import find_warehouse
from greenbook.metrics.query import PeriodType
from greenbook.metrics.specs.model import AnySpec
from greenbook.metrics.sql.access import ScopedTables


def check_dbt_spec(spec: AnySpec, catalog: DbtCatalog, tables: ScopedTables) -> Iterator[Problem]:
    try:
        if spec.kind == "metric":
            compute(spec, _period_for(spec.name, catalog), tables)
        else:
            for element in catalog.elements(catalog.slices()[spec.name]):
                distinct_labels(find_warehouse(catalog.project, tables.connections), element, 1)
    except UnsupportedEngineError as error:
        yield warning(spec, "name", f"The metric '{spec.name}' needs another database. {error}")


def _period_for(metric: str, catalog: DbtCatalog) -> PeriodType:
    """Return the metric's shortest period, which fits every window and offset."""
    periods: dict[PeriodType, str | None] = PERIOD_UNITS  # type: ignore[assignment]
    usable = (name for name, unit in periods.items() if unit and catalog.time(unit, [metric]))
    return next(usable, "all_time")
