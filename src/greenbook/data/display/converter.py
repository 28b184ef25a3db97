"""Vega-Lite to SVG. The library holds the GIL as it draws, so a server keeps it in a child process.

The child runs this file by its path, and so loads nothing else of Greenbook.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

draws_in_child = ContextVar("draws_in_child", default=False)


def to_svg(spec: dict[str, Any]) -> str:
    if draws_in_child.get() and (svg := _child.draw(spec)):
        return svg
    from vl_convert import vegalite_to_svg  # also after a child's failure, to raise its cause

    return vegalite_to_svg(spec, allowed_base_urls=[])


class _Child:
    """It starts on first use, and leaves when its input closes, so never outlives its parent."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        atexit.register(self._end)

    def draw(self, spec: dict[str, Any]) -> str | None:
        with self._lock:
            try:
                self._process = process = self._process or subprocess.Popen(
                    [sys.executable, "-P", __file__],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                    start_new_session=True,  # Ctrl-C is for the server to act on
                )
                assert process.stdin and process.stdout
                pickle.dump(spec, process.stdin)
                process.stdin.flush()
                return str(pickle.load(process.stdout))
            except (OSError, EOFError, pickle.UnpicklingError):
                self._end()
                return None

    def _end(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(BrokenPipeError), process:
                process.kill()


_child = _Child()

if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError), os.fdopen(os.dup(1), "wb") as output:
        os.dup2(2, 1)  # what the library prints must not mix with a chart
        while True:
            pickle.dump(to_svg(pickle.load(sys.stdin.buffer)), output)
            output.flush()
