"""Calling a function in a process of its own, where it holds no GIL of ours and can be killed."""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, TypeVar, cast

from greenbook.core.errors import GreenbookError, InputError

if TYPE_CHECKING:
    from greenbook.core.processes.workers import Workers

T = TypeVar("T")


async def run_in_process(
    workers: "Workers", function: Callable[[], T], seconds: float, too_slow: str
) -> T:
    """The function and its result must pickle. `too_slow` is the error past `seconds` of CPU."""
    started: Future[subprocess.Popen[bytes]] = Future()

    def run() -> T:
        with subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(seconds)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            start_new_session=True,  # Ctrl-C is for the caller to act on
        ) as process:
            started.set_result(process)
            output, _ = process.communicate(pickle.dumps(function))
        if process.returncode == -signal.SIGPROF:
            raise InputError(too_slow)
        if process.returncode:
            raise GreenbookError(f"A worker process ended with status {process.returncode}.")
        if isinstance(result := pickle.loads(output), GreenbookError):
            raise result
        return cast("T", result)

    try:
        return await workers.run(run)
    finally:
        started.add_done_callback(lambda _: started.result().kill())


def _main() -> None:
    # The timer ends this process even inside C code, and even if its parent has died.
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_PROF, float(sys.argv[1]))
    os.nice(10)
    with os.fdopen(os.dup(1), "wb") as output:
        os.dup2(2, 1)  # what a library prints must not mix with the result
        try:
            result = pickle.load(sys.stdin.buffer)()
        except GreenbookError as error:  # a subclass with arguments of its own would not unpickle
            result = (InputError if isinstance(error, InputError) else GreenbookError)(str(error))
        pickle.dump(result, output)


if __name__ == "__main__":
    _main()
