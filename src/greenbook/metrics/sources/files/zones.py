"""Whether reading a file's times in another zone puts any row on another day than it shows."""

from functools import lru_cache

import duckdb

from greenbook.metrics.sources.files.session import exact_path, quoted
from greenbook.metrics.sources.files.view import FilePart, written_name


def moves_rows(part: FilePart, name: str, zone: str, unit: str) -> bool:
    """Whether any row changes its day or hour in this zone.

    A Parquet source does not keep times as they were written, so it gives True.
    """
    column = next((each for each in part.columns if each.name.casefold() == name.casefold()), None)
    if column is None or column.blank:
        return False
    return not column.has_written_time or _differs(part.parquet, column.name, zone, unit)


@lru_cache(maxsize=256)  # the path of a converted file changes with its content
def _differs(parquet: str, column: str, zone: str, unit: str) -> bool:
    query = (
        "SELECT 1 FROM read_parquet($path, hive_partitioning = false) "
        f"WHERE date_trunc($unit, timezone($zone, {quoted(column)})) "
        f"<> date_trunc($unit, {quoted(written_name(column))}) LIMIT 1"
    )
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        found = database.execute(query, {"path": exact_path(parquet), "zone": zone, "unit": unit})
        return found.fetchone() is not None
