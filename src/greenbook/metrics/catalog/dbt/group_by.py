"""What a dbt metric can be grouped and filtered by: a dimension, an entity or a time."""

from dataclasses import dataclass

METRIC_TIME = "metric_time"

DATE_PARTS = {"day_of_week": "dow", "month_of_year": "month"}
"""MetricFlow's names for the built-in time dimensions. It counts both from 1, and has no hours."""


@dataclass(frozen=True)
class GroupBy:
    name: str  # dbt's name, such as listing__country, without a grain
    models: tuple[str, ...] = ()  # the semantic models that hold it
    is_entity: bool = False
    grain: str | None = None
    date_part: str | None = None
    is_listed: bool = False  # whether it is listed as a slice; if not, it needs its full name

    @property
    def element(self) -> str:
        """Its name in its own model."""
        return self.name.rpartition("__")[2]

    @property
    def column(self) -> str:
        """Its column's name in MetricFlow's result."""
        suffix = f"extract_{self.date_part}" if self.date_part else self.grain
        return f"{self.name}__{suffix}" if suffix else self.name

    @property
    def template(self) -> str:
        """The Jinja that names it in a filter.

        The name holds only the last entity, and earlier ones go in `entity_path`.
        """
        parts = self.name.split("__")
        arguments = [repr("__".join(parts[-2:]))]
        arguments += [f"entity_path={parts[:-2]!r}"] if parts[:-2] else []
        kind = "Entity" if self.is_entity else "Dimension"
        if self.date_part:
            kind, arguments = "TimeDimension", [*arguments, f"date_part_name={self.date_part!r}"]
        elif self.grain:
            kind, arguments = "TimeDimension", [*arguments, f"time_granularity_name={self.grain!r}"]
        return f"{{{{ {kind}({', '.join(arguments)}) }}}}"
