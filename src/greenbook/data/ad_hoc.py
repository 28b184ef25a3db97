"""The result of an ad hoc SELECT. It is stored as a plain table, with its facts in the metadata."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from functools import cached_property

import pyarrow as pa
from pydantic import BaseModel, ConfigDict

from greenbook.agent import TabularEntry
from greenbook.core.result_view import AD_HOC_FACTS
from greenbook.data.english.words import name_key
from greenbook.metrics import format_value

_NAMES_A_ROW = {"id", "key", "code", "zip", "year", "yr", "no", "phone"}
_AGGREGATES = {"total", "sum", "avg", "average", "mean", "median", "min", "max"}


class AdHocFacts(BaseModel):
    """Stored with each result: new fields need defaults."""

    model_config = ConfigDict(frozen=True)

    statement: str  # as it was written
    description: str
    row_count: int  # more than the table has, if it was cut
    formats: dict[str, str] = {}
    metrics: list[str] = []
    notes: list[str] = []
    constants: list[str] = []
    """The columns that the statement spells out. They are the model's figures, not the data's."""
    is_limited: bool = False  # by its own LIMIT, or by that of a result that it reads
    can_be_a_metric: bool = False


@dataclass(frozen=True)
class AdHocResult:
    id: str
    table: pa.Table
    facts: AdHocFacts

    @classmethod
    def of(cls, entry: object) -> "AdHocResult | None":
        if not isinstance(entry, TabularEntry):
            return None
        if not (stored := (entry.arrow.schema.metadata or {}).get(AD_HOC_FACTS)):
            return None
        facts = AdHocFacts.model_validate_json(stored)
        return cls(entry.id, entry.arrow.replace_schema_metadata(), facts)

    @property
    def sql(self) -> str:
        return self.facts.statement

    @property
    def metrics(self) -> list[str]:
        return self.facts.metrics

    @property
    def is_partial(self) -> bool:
        return self.facts.is_limited or self.facts.row_count > len(self.table)

    def wide(self) -> pa.Table:
        return self.table.rename_columns(self.names)

    @cached_property
    def names(self) -> list[str]:
        """The columns' names, of which a statement may give one twice."""
        given = self.table.column_names
        return [
            f"{e}_{given[:n].count(e) + 1}" if e in given[:n] else e for n, e in enumerate(given)
        ]

    def first_rows(self, count: int) -> list[dict[str, object]]:
        rows: list[dict[str, object]] = self.wide()[:count].to_pylist()
        return rows

    def text_of(self, column: str, value: object) -> str:
        """A cell as people and models see it. NULL is empty."""
        if isinstance(value, datetime) and value.time() == time():
            return str(value.date())
        if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
            return "" if value is None else str(value)
        if names_a_row(column) or abs(float(value)) > 2**53:
            return str(value).removesuffix(".0")
        number, shown_as = float(value), self.facts.formats.get(column)
        if not shown_as and 1 <= abs(number) < 1000 and round(number, 2) != round(number, 6):
            return f"{number:.6g}"  # it may be a latitude, and not money
        return format_value(number, shown_as)


def names_a_row(column: str) -> bool:
    """Whether a column's numbers are ids or years, which take no commas and are no amounts."""
    words = name_key(re.sub(r"(?<=[a-z])(?=ID\b)", "_", column))
    if len(words) > 1 and words[-1] in ("number", "num", "nr"):
        return words[0] not in _AGGREGATES
    return bool(words) and words[-1] in _NAMES_A_ROW and not {"per", "last", "this"} & set(words)


def times_in(column: str, values: Iterable[object]) -> list[datetime | None]:
    """A column's values as times, or nothing if any of them is not one."""

    def read(value: object) -> datetime:
        if isinstance(value, date):
            return value if isinstance(value, datetime) else datetime.combine(value, time())
        text = str(value).removesuffix(".0")
        if re.fullmatch(r"\d{4}", text) and re.search(r"(?i)year|yr", column):
            text += "-01"
        if not re.match(r"\d{4}-\d\d\b", text):
            raise ValueError(text)
        return datetime.fromisoformat(text + "-01" * (len(text) == len("2024-01")))

    try:
        return [None if e is None else read(e).replace(tzinfo=None) for e in values]
    except ValueError:
        return []
