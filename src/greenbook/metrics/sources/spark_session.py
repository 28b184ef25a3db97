"""A Spark session of our own: on a Connect server, on the program's driver, or on one we start."""

import logging
import re
import signal
import subprocess
import tempfile
import threading
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import IO, Any

from greenbook.core.errors import MissingExtraError
from greenbook.metrics.errors import DataError

try:
    from pyspark import SparkConf, SparkContext
    from pyspark.errors import PySparkRuntimeError
    from pyspark.java_gateway import launch_gateway
    from pyspark.logger import PySparkLogger
    from pyspark.sql import SparkSession
    from pyspark.sql.utils import get_active_spark_context
except ImportError as error:
    raise MissingExtraError("A Spark source", "spark") from error

SECRET = re.compile(r"secret|password|token|credential|[._]key\b", re.IGNORECASE)

_FIXED = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.variable.substitute": "false",  # or '${env:HOME}' in a value would not stay text
    "spark.sql.parser.escapedStringLiterals": "false",
    "spark.sql.runSQLOnFiles": "false",  # or spark://csv/PATH would read any file
}
_QUIET = {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
_LOG_BYTES = 20_000


def open_session(master: str, remote: str, config: Mapping[str, str], resources: ExitStack) -> Any:
    """Closing `resources` ends the session, and the driver if nobody else needs it."""
    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        # These print each failure as JSON, before it is raised.
        PySparkLogger.getLogger(name).setLevel(logging.CRITICAL)
    if remote:
        session = _connect(remote)
        resources.callback(session.stop)
    else:
        session = _DRIVER.join(master, config, resources).newSession()
    for key, value in {**config, **_FIXED}.items():
        if session.conf.isModifiable(key):
            session.conf.set(key, value)
    return session


def _connect(remote: str) -> Any:
    from pyspark.sql.connect.session import SparkSession as ConnectSession

    session = ConnectSession(connection=remote)
    for policy in session.client.get_retry_policies():
        policy.max_retries = 4  # by default it waits ten minutes for a server that is not there
    return session


class _Driver:
    """A process can have one driver, which all its connections share."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._owned = ExitStack()

    def join(self, master: str, config: Mapping[str, str], resources: ExitStack) -> Any:
        with self._lock:
            context = _running_context() or self._start(master, config)
            if master and context.master != master:
                raise DataError(
                    f"Spark already runs in this process on {context.master}, so it cannot also "
                    f"use {master}. Close the other connection, or use a Spark Connect address."
                )
            self._users += 1
            resources.callback(self._leave)
            return SparkSession(context)  # wraps the program's own session, if it has one

    def _leave(self) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._owned.close()

    def _start(self, master: str, config: Mapping[str, str]) -> Any:
        if not master:
            raise DataError("No Spark session is running. Give the connection a master or remote.")
        settings = {"spark.app.name": "greenbook", **_QUIET, **config, **_FIXED}
        settings["spark.master"] = master
        for key in ("spark.driver.extraJavaOptions", "spark.executor.extraJavaOptions"):
            settings[key] = f"{settings.get(key, '')} -Duser.timezone=UTC".strip()
        with ExitStack() as owned:
            gateway = SparkContext._gateway  # set if the program has run Spark before; see _end
            if gateway is None:
                gateway = _launch_jvm(settings, owned.enter_context(tempfile.TemporaryFile()))
                owned.callback(_stop_jvm, gateway)
            if threading.current_thread() is threading.main_thread():
                # Spark takes Ctrl-C for itself, and would keep it after it has stopped.
                handler = signal.getsignal(signal.SIGINT)
            else:
                handler = None
            context = SparkContext(conf=SparkConf().setAll(list(settings.items())), gateway=gateway)
            if handler is not None:
                signal.signal(signal.SIGINT, handler)
            owned.callback(context.stop)
            owned.callback(SparkSession(context).stop)
            self._owned = owned.pop_all()
        return context


def _running_context() -> Any:
    try:
        return get_active_spark_context()
    except (RuntimeError, PySparkRuntimeError):
        return None


def _launch_jvm(settings: Mapping[str, str], log: IO[bytes]) -> Any:
    # These become the JVM's command line, which every user of the machine can read.
    public = [(key, value) for key, value in settings.items() if not SECRET.search(key)]
    try:
        return launch_gateway(
            SparkConf(loadDefaults=False).setAll(public), {"stdout": log, "stderr": log}
        )
    except Exception as error:
        log.seek(0)
        lines = log.read(_LOG_BYTES).decode(errors="replace").splitlines()
        output = [line for line in lines if line.strip() and not line[0].isspace()] or [str(error)]
        raise DataError(
            f"Spark did not start: {output[-1]} Check the master, and that Java 17 or later is on "
            "PATH or in JAVA_HOME."
        ) from error


def _stop_jvm(gateway: Any) -> None:
    """Stop the JVM that `_launch_jvm` started, and make PySpark forget it."""
    # PySpark keeps its first JVM in private attributes, and has no public way to read or clear
    # them. That is why its version is capped, and tests/metrics/test_connections.py checks them.
    # If ours stayed, the program's next Spark session would get its time zone and memory limit.
    SparkContext._gateway = SparkContext._jvm = None
    gateway.shutdown()
    if process := gateway.proc:
        process.stdin.close()  # the JVM exits when its stdin closes
        with suppress(subprocess.TimeoutExpired):
            process.wait(20)
        process.kill()
        process.wait()


_DRIVER = _Driver()
