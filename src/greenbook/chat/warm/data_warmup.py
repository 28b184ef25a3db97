"""Imports and first-use work that an engine does before a question about data arrives."""

import os
import tempfile
import threading
from contextlib import suppress
from datetime import date
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from greenbook.chat.engine.bots import last_dbt_project_file
from greenbook.chat.protocol import ASK_FILE
from greenbook.core.errors import GreenbookError
from greenbook.core.turn import Ending

# NumPy and Arrow would each start a thread as they load, and a parent that forks must have none.
_WITHOUT_THREADS = {"OPENBLAS_NUM_THREADS": "1", "JE_ARROW_MALLOC_CONF": "background_thread:false"}
_LOADED_ON_FIRST_USE = (
    "greenbook.metrics.sources.files.backend",
    "pyarrow.pandas_compat",
    "pyarrow.parquet",
    "pandas",  # Arrow imports it for the first array that it makes from Python values
)
_FOR_DBT = (
    "greenbook.metrics.dbt.compiler",
    "metricflow.sql.render.duckdb_renderer",
    "metricflow.sql.render.postgres",
)


def import_modules() -> None:
    """This opens no database."""
    os.environ.update(_WITHOUT_THREADS)
    import_module("greenbook.metrics")
    for name in ("greenbook.bots.query.bot", *_LOADED_ON_FIRST_USE):
        import_module(name)
    if find_spec("metricflow"):
        for name in _FOR_DBT:
            import_module(name)


def ask_sample_question() -> Ending:
    """DuckDB starts threads, so this is for a spare and never for the parent."""
    import pyarrow as pa
    from pyarrow import parquet

    from greenbook.chat.warm.warmup import warm_up
    from greenbook.metrics.sources.files.session import open_ahead

    rows = {"day": [date(2024, 1, 1)] * 4, "kind": list("xxyy"), "amount": [1.5, 2.5, 3.5, 4.5]}
    with tempfile.TemporaryDirectory(prefix="greenbook-warmup-") as folder:
        path = Path(folder, "sales.parquet")
        parquet.write_table(pa.table(rows), path)
        (ending,) = warm_up(["mock"], f"{ASK_FILE}:{path}", "amount by kind")
    open_ahead()
    return ending


def preload_dbt_project() -> None:
    """In a thread, so that a large project keeps no caller waiting. It opens no database."""

    def load() -> None:
        with suppress(OSError, ImportError, GreenbookError):  # a question will report it
            folder = Path(os.fsdecode(last_dbt_project_file().read_bytes()))
            from greenbook.metrics.dbt.compiler import preload

            preload(folder)

    threading.Thread(target=load, daemon=True).start()
