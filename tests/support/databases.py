"""Real databases for tests. Each warehouse makes tables, and has a manager that reads them."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import duckdb
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from greenbook.metrics.sources.connections import ConnectionManager
from greenbook.metrics.specs.source import Source


class EngineMissingError(Exception):
    pass


class Warehouse:
    engine: str
    place: str

    def __init__(self, folder):
        self.folder = folder
        self.connections = ConnectionManager()

    def table(self, name, rows):
        """Make or replace a table, and give its source. A column of bare NULLs is text."""
        rows = rows if isinstance(rows, pa.Table) else pa.table(rows)
        self._write(name, rows.cast(pa.schema([(f.name, _plain(f.type)) for f in rows.schema])))
        self.connections.refresh()
        return str(self.source(name))

    def source(self, name):
        return Source(self.engine, self.place, name)

    @property
    def backend(self):
        return self.connections.backend_for(self.source("any"))

    def close(self):
        self.connections.close()


class DuckDBWarehouse(Warehouse):
    engine, place = "duckdb", "warehouse.duckdb"

    def __init__(self, folder):
        super().__init__(folder)
        self.path = folder / self.place
        duckdb.connect(self.path).close()
        self.connections.add_connection("duckdb", path=self.path)

    def _write(self, name, rows):
        self.backend.close()  # a file has readers or one writer
        with duckdb.connect(self.path) as writer:
            writer.register("_given", rows)
            writer.execute(f"CREATE OR REPLACE TABLE {_quoted(name)} AS FROM _given")


class PostgresWarehouse(Warehouse):
    """A server of its own on a unix socket, whose defaults are far from UTC and ISO on purpose."""

    engine, place = "postgres", "public"

    def __init__(self, folder):
        programs = _postgres_programs()
        # Not in pytest's folder: it is closed to other users, and too long for a socket's path.
        super().__init__(Path(tempfile.mkdtemp(prefix="gb-pg-", dir="/tmp")))
        self.settings = {"host": str(self.folder), "port": 5432, "user": "tester"}
        self.settings["dbname"] = "postgres"
        self._server = None
        try:
            self._start(programs)
        except BaseException:
            self.close()
            raise
        self.connections.add_connection("postgres", **self.settings)

    def admin(self):
        import psycopg

        return psycopg.connect(autocommit=True, **self.settings)

    def close(self):
        super().close()
        if self._server:
            self._server.send_signal(signal.SIGINT)
            self._server.wait(60)
        shutil.rmtree(self.folder)

    def _start(self, programs):
        import psycopg

        how = {"cwd": self.folder, "stderr": subprocess.STDOUT}
        if os.geteuid() == 0:  # Postgres refuses to run as root
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            how |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        options = ["-Utester", "-Atrust", "-EUTF8", "--locale=C.UTF-8", "--no-sync"]
        log = self.folder / "log"
        with log.open("w") as output:
            made = subprocess.run([programs / "initdb", "-Ddata", *options], stdout=output, **how)
            assert made.returncode == 0, log.read_text()
            command = [programs / "postgres", "-Ddata", "-F", "-p5432", f"-k{self.folder}"]
            command += ["--listen_addresses=", "--TimeZone=Pacific/Auckland", "--DateStyle=SQL,DMY"]
            self._server = subprocess.Popen(command, stdout=output, **how)
        while True:
            try:
                return self.admin().close()
            except psycopg.OperationalError:
                assert self._server.poll() is None, log.read_text()
                time.sleep(0.05)

    def _write(self, name, rows):
        table = _quoted(name)
        columns = ", ".join(f"{_quoted(f.name)} {_postgres_type(f.type)}" for f in rows.schema)
        with self.admin() as admin:
            admin.execute(f"DROP TABLE IF EXISTS {table} CASCADE; CREATE TABLE {table} ({columns})")
            with admin.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                for row in zip(*(column.to_pylist() for column in rows.columns), strict=True):
                    copy.write_row(row)
            admin.execute(f"ANALYZE {table}")


class SparkWarehouse(Warehouse):
    """Two executors in processes of their own. Tables are Parquet files that Arrow writes."""

    engine, place = "spark", "default"

    def __init__(self, folder):
        if not find_spec("pyspark") or not (shutil.which("java") or os.getenv("JAVA_HOME")):
            raise EngineMissingError("Spark needs Java 17 and `scripts/setup spark`")
        super().__init__(folder)
        self._count = 0
        self._others = set(psutil.Process().children(recursive=True))
        config = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.local.dir": str(folder),
            "spark.sql.warehouse.dir": str(folder / "warehouse"),
            "spark.sql.shuffle.partitions": 2,
            "spark.default.parallelism": 2,
            "spark.locality.wait": 0,
            # Compiling a query costs far more than running it on a few rows.
            "spark.sql.adaptive.enabled": False,
            "spark.sql.codegen.wholeStage": False,
            "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        }
        self.connections.add_connection("spark", master="local-cluster[2,1,1024]", config=config)
        environment = {
            "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
            "SPARK_HOME": str(_spark_home(folder)),
            "TZ": "Pacific/Auckland",
        }
        with patch.dict(os.environ, environment):
            self.backend.tables()
        from pyspark.sql import SparkSession

        self.session = SparkSession.builder.getOrCreate()

    def close(self):
        started = set(psutil.Process().children(recursive=True)) - self._others
        super().close()
        for process in psutil.wait_procs(started, timeout=10)[1]:
            process.kill()

    def _write(self, name, rows):
        from pyspark.sql.pandas.types import from_arrow_schema

        self._count += 1
        folder = self.folder / f"table{self._count}"
        folder.mkdir()
        half = (rows.num_rows + 1) // 2  # a file for each executor
        pq.write_table(rows[:half], folder / "0.parquet")
        pq.write_table(rows[half:], folder / "1.parquet")
        columns = ", ".join(
            f"{_quoted(field.name, '`')} {field.dataType.simpleString()}"
            for field in from_arrow_schema(rows.schema, prefer_timestamp_ntz=True)
        )
        table = _quoted(name, "`")
        self.session.sql(f"DROP TABLE IF EXISTS {table}")
        self.session.sql(f"CREATE TABLE {table} ({columns}) USING parquet LOCATION '{folder}'")


WAREHOUSES = {each.engine: each for each in (DuckDBWarehouse, PostgresWarehouse, SparkWarehouse)}


def _spark_home(folder):
    """Workers write under SPARK_HOME, which would otherwise be the installed package."""
    home = folder / "home"
    home.mkdir()
    package = Path(find_spec("pyspark").origin).parent
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(package / name)
    (home / "RELEASE").touch()
    return home


def _postgres_programs():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = shutil.which("initdb") or (debian and debian[-1])
    if not initdb or not find_spec("psycopg"):
        raise EngineMissingError("Postgres needs its server's initdb on PATH, and psycopg")
    return Path(initdb).resolve().parent


def _plain(kind):
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC")
    if pa.types.is_dictionary(kind):
        return _plain(kind.value_type)
    return pa.string() if kind in (pa.null(), pa.large_string(), pa.string_view()) else kind


def _postgres_type(kind):
    if pa.types.is_decimal(kind):
        return f"numeric({kind.precision}, {kind.scale})"
    if pa.types.is_timestamp(kind):
        return "timestamptz" if kind.tz else "timestamp"
    return {
        pa.string(): "text",
        pa.bool_(): "boolean",
        pa.date32(): "date",
        pa.int8(): "smallint",
        pa.int16(): "smallint",
        pa.int32(): "integer",
        pa.int64(): "bigint",
        pa.float32(): "real",
        pa.float64(): "double precision",
    }[kind]


def _quoted(name, mark='"'):
    return mark + name.replace(mark, mark * 2) + mark
