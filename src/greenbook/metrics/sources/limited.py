"""Running a statement that nobody has reviewed, in a bounded amount of memory."""

from collections.abc import Mapping

import duckdb
import pyarrow as pa

from greenbook.metrics.errors import QueryError, StatementError
from greenbook.metrics.sources.cancellation import StopCondition
from greenbook.metrics.sources.interrupts import interruptible

MEMORY_BYTES = 10**9
RESULT_BYTES = 250 * 10**6
_SPILL_BYTES = 4 * 10**9
_BATCH_ROWS = 2048
_NOT_THE_STATEMENT = (duckdb.IOException, duckdb.ConnectionException, duckdb.FatalException)


def limit_memory(instance: duckdb.DuckDBPyConnection) -> None:
    """The limit holds for a whole instance, so ad hoc statements have one to themselves."""
    instance.execute(
        f"SET memory_limit = '{MEMORY_BYTES}B'; SET max_temp_directory_size = '{_SPILL_BYTES}B';"
        "SET GLOBAL python_enable_replacements = false"
    )


def check_result_size(size: int) -> None:
    if size > RESULT_BYTES:
        raise QueryError(
            f"The rows take over {RESULT_BYTES // 10**6} MB. Select fewer rows or columns."
        )


def fetch_limited(
    cursor: duckdb.DuckDBPyConnection, sql: str, tables: Mapping[str, pa.Table], stop: StopCondition
) -> pa.Table:
    """`tables` stay registered on the cursor, so it must not be used again."""

    def fetched() -> pa.Table:
        for name, table in tables.items():
            cursor.register(name, table)
        reader, batches, size = cursor.sql(sql).to_arrow_reader(_BATCH_ROWS), [], 0
        for batch in reader:
            batches.append(batch)
            check_result_size(size := size + batch.nbytes)
        return pa.Table.from_batches(batches, reader.schema)

    try:
        return interruptible(fetched, cursor.interrupt, stop)
    except _NOT_THE_STATEMENT:
        raise
    except (duckdb.Error, OSError, pa.ArrowException) as error:  # Arrow reports a later batch's
        if isinstance(error, duckdb.OutOfMemoryException) or "Out of Memory Error" in str(error):
            raise QueryError(
                f"The statement needs over {MEMORY_BYTES / 10**9:g} GB of memory. Check that each "
                "join has a condition, and filter or group the rows."
            ) from None
        raise StatementError(str(error).partition("\n\n")[0].partition("\n\t")[0]) from None
