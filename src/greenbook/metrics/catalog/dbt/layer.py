"""Everything that is asked of MetricFlow: reading a manifest, what can be grouped by, and SQL."""

import json
import logging
import re
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from types import SimpleNamespace
from typing import cast

from metricflow.engine.metricflow_engine import MetricFlowEngine, MetricFlowQueryRequest
from metricflow.protocols.sql_client import SqlClient, SqlEngine
from metricflow_semantic_interfaces.references import MetricReference
from metricflow_semantic_interfaces.type_enums.date_part import DatePart
from metricflow_semantics.errors.error_classes import UnsupportedEngineFeatureError
from metricflow_semantics.model.dbt_manifest_parser import (
    parse_manifest_from_dbt_generated_manifest,
)
from metricflow_semantics.model.linkable_element_property import GroupByItemProperty as Property
from metricflow_semantics.model.semantic_manifest_lookup import SemanticManifestLookup
from metricflow_semantics.model.semantics.element_filter import GroupByItemSetFilter
from metricflow_semantics.protocols.query_parameter import GroupByQueryParameter
from metricflow_semantics.specs.query_param_implementations import (
    DimensionOrEntityParameter,
    TimeDimensionParameter,
)

from greenbook.core.text.printable import one_line
from greenbook.metrics.catalog.dbt.group_by import METRIC_TIME, GroupBy
from greenbook.metrics.errors import QueryError

# By dbt's name for the adapter: the module and the class that write its SQL.
_RENDERERS = {
    "athena": ("athena", "AthenaSqlPlanRenderer"),
    "bigquery": ("big_query", "BigQuerySqlPlanRenderer"),
    "clickhouse": ("clickhouse", "ClickHouseSqlPlanRenderer"),
    "databricks": ("databricks", "DatabricksSqlPlanRenderer"),
    "duckdb": ("duckdb_renderer", "DuckDbSqlPlanRenderer"),
    "postgres": ("postgres", "PostgresSQLSqlPlanRenderer"),
    "redshift": ("redshift", "RedshiftSqlPlanRenderer"),
    "snowflake": ("snowflake", "SnowflakeSqlPlanRenderer"),
    "trino": ("trino", "TrinoSqlPlanRenderer"),
    "vertica": ("vertica", "VerticaSqlPlanRenderer"),
}
_NOT_BY_NAME = GroupByItemSetFilter.create(
    any_properties_denylist=[Property.METRIC, Property.DATE_PART]
)
_lock = threading.RLock()  # MetricFlow's caches and counters are not safe for two threads

for _package in ("metricflow", "metricflow_semantics", "metricflow_semantic_interfaces"):
    logging.getLogger(_package).addHandler(logging.NullHandler())  # or it would log to stderr


class UnsupportedEngineError(QueryError):
    """The definition is sound, but MetricFlow cannot write it for this kind of database."""


@dataclass(frozen=True)
class MetricFlowRequest:
    metrics: tuple[str, ...]
    group_by: tuple[GroupBy, ...]
    filters: tuple[str, ...]  # Jinja templates


class SemanticLayer:
    def __init__(self, text: str) -> None:
        with _lock:
            manifest = parse_manifest_from_dbt_generated_manifest(text)
            self._lookup = SemanticManifestLookup(manifest) if manifest.metrics else None
        self.models = {model.name: model for model in manifest.semantic_models}
        self.metrics = {metric.name: metric for metric in manifest.metrics}
        written = {each["name"].lower() for each in json.loads(text)["metrics"]}
        self.defined = [
            name
            for name, each in self.metrics.items()
            if name in written and not each.type_params.is_private
        ]
        """The project's own metrics, but for hidden ones and those that MetricFlow adds."""

        self._engines: dict[str, MetricFlowEngine] = {}
        self.group_bys = lru_cache(1024)(self._group_bys)
        self.sql = lru_cache(256)(self._sql)

    def _group_bys(self, metrics: tuple[str, ...]) -> Mapping[str, GroupBy]:
        """Return the group-bys that all the metrics share.

        A time is listed once for each grain, and once with no grain.
        """
        assert self._lookup
        with _lock:
            try:
                items = self._lookup.metric_lookup.get_common_group_by_items(
                    metric_references=tuple(map(MetricReference, metrics)), set_filter=_NOT_BY_NAME
                )
            except Exception as error:  # a faulty definition can raise nearly anything
                raise _query_error(error) from error
        found = {}
        for item in items.annotated_specs:
            has = set(item.property_set)
            base = "__".join((*item.entity_link_names, item.element_name))
            grain = item.time_grain.name if item.time_grain else None
            is_entity = Property.ENTITY in has
            # `booking__listing` is only a longer name for a booking's own `listing`.
            is_repeat = is_entity and Property.LOCAL in has and bool(item.entity_link_names)
            is_listed = not (is_repeat or Property.LOCAL_LINKED in has or base == METRIC_TIME)
            models = tuple(
                each.semantic_model_name for each in item.origin_semantic_model_references
            )
            if grain:
                found[f"{base}__{grain}"] = GroupBy(base, models, grain=grain)
            if Property.DERIVED_TIME_GRANULARITY not in has:
                found[base] = GroupBy(base, models, is_entity, grain, is_listed=is_listed)
        return found

    def _sql(self, request: MetricFlowRequest, adapter: str) -> str:
        asked = MetricFlowQueryRequest.create(
            metric_names=request.metrics,
            group_by=list(map(_parameter, request.group_by)),
            where_constraints=request.filters,
        )
        with _lock:
            engine = self._engine(adapter)
            try:
                return engine.explain(asked).sql_statement.without_descriptions.sql
            except Exception as error:
                raise _query_error(error) from error

    def prepare(self, adapter: str) -> None:
        with _lock:
            self._engine(adapter)

    def _engine(self, adapter: str) -> MetricFlowEngine:
        if adapter not in _RENDERERS:
            raise QueryError(
                f"MetricFlow writes no SQL for '{adapter}'. It knows {', '.join(_RENDERERS)}."
            )
        if adapter not in self._engines:
            assert self._lookup
            module, name = _RENDERERS[adapter]
            renderer = getattr(import_module(f"metricflow.sql.render.{module}"), name)()
            # MetricFlow runs nothing here, so it needs no more of a client than this.
            client = SimpleNamespace(
                sql_engine_type=SqlEngine[adapter.upper()], sql_plan_renderer=renderer
            )
            try:
                self._engines[adapter] = MetricFlowEngine(self._lookup, cast("SqlClient", client))
            except Exception as error:
                raise _query_error(error) from error
        return self._engines[adapter]


def shared_layer(text: str) -> SemanticLayer:
    """Return the layer for a manifest. The last one is cached by its text, so it is never stale."""
    with _lock:
        return _last_layer(text)


_last_layer = lru_cache(1)(SemanticLayer)


def _parameter(group_by: GroupBy) -> GroupByQueryParameter:
    if group_by.date_part:
        return TimeDimensionParameter(group_by.name, date_part=DatePart(group_by.date_part))
    if group_by.grain:
        return TimeDimensionParameter(group_by.name, grain=group_by.grain)
    return DimensionOrEntityParameter(group_by.name)


def _query_error(error: Exception) -> QueryError:
    """Shorten MetricFlow's long report to its first message, which says what is wrong."""
    message = re.search(r"Message:\s+(.+?)(?:\n\n|\Z)", str(error), re.DOTALL)
    text = one_line(message[1] if message else str(error) or type(error).__name__, 400)
    kind = (
        UnsupportedEngineError if isinstance(error, UnsupportedEngineFeatureError) else QueryError
    )
    return kind(f"MetricFlow cannot compute this: {text}")
