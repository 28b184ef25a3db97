"""What a catalog gives the language: its names, its values and its default metric."""

from collections.abc import Iterable
from functools import cached_property
from math import inf

from greenbook.bots.query.plain.names import REVENUE, has_word, metric_names
from greenbook.data.catalog import Catalog
from greenbook.data.values import Values
from greenbook.metrics import Dimension

_MONEY = (*REVENUE, "amount", "total", "profit", "cost", "spend", "price", "value", "salary", "fee")


class Vocabulary:
    """It is for one version of the specs."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog, self.version = catalog, catalog.version
        self.metrics = metric_names(catalog.specs)

    @cached_property
    def revenue(self) -> str | None:
        found = (e for word in ("revenue", "sales") for e in self.metrics.called((word,)))
        sums = [each for each in found if self.catalog.kind(each.name).is_additive]
        return min(sums, key=lambda each: each.is_synonym).name if sums else None

    @cached_property
    def main_metric(self) -> str | None:
        """Revenue. Failing that, the only metric, or the first if it counts all of its things."""
        first, *others = self.catalog.specs.metrics or (None,)
        if self.revenue or not first:
            return self.revenue
        kind = self.catalog.kind(first)
        is_count = kind.is_count and not kind.has_condition and not has_word(first, ["row"])
        return first if is_count or not others else None

    @property
    def leading_metrics(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [self.main_metric, *self.catalog.specs.metrics])))

    def is_money(self, metric: str) -> bool:
        shown_as = self.catalog.specs.get_metric(metric).format
        return shown_as.startswith("currency") if shown_as else has_word(metric, _MONEY)

    def dimensions(self, metrics: Iterable[str]) -> list[Dimension]:
        found = (each for name in metrics for each in self.catalog.dimensions([name], or_none=True))
        return list(dict.fromkeys(found))

    def values(self, metrics: Iterable[str], limit: int, since: float = -inf) -> dict[str, Values]:
        """The values of each field that one of the metrics has, as `Catalog.values` reads them."""
        found: dict[str, Values] = {}
        for metric in metrics:
            fields = [str(each) for each in self.dimensions([metric]) if self._has_own_values(each)]
            for field, values in self.catalog.values(fields, metric, limit, since).items():
                if (known := found.setdefault(field, values)).all != values.all:
                    found[field] = Values(sorted({*known.all, *values.all}))
        return found

    def is_time_column(self, field: str, metric: str) -> bool:
        """Whether a slice such as `year` is the metric's own dates, and so is read as time."""
        specs = self.catalog.specs
        sliced, spec = specs.slices.get(field), specs.get_metric(metric)
        is_of_table = sliced and sliced.table in (None, spec.table)
        return bool(
            sliced and is_of_table and sliced.column and sliced.column == spec.timestamp_col
        )

    def _has_own_values(self, dimension: Dimension) -> bool:
        """An entity whose column is also a slice has none, or each value would be ambiguous."""
        slices = self.catalog.specs.slices
        if dimension.kind == "entity":
            columns = {(spec.column or "").casefold() for spec in slices.values()}
            return dimension.name.casefold() not in columns and dimension.name not in slices
        return not (dimension.kind == "slice" and slices[dimension.name].cross_product)
