"""Whether the code that a process has loaded is still the code on disk."""

import os
import site
import sys
import time

# Thousands of generated files, which change only with their package.
_GENERATED = ("openai.types.", "anthropic.types.", "openai.resources.", "anthropic.resources.")
_CLOCK_GRAIN_NS = 20_000_000


class Snapshot:
    """Every loaded file, the interpreter, and the folders that an install or upgrade changes."""

    def __init__(self) -> None:
        files = {
            getattr(module, "__file__", None)
            for name, module in list(sys.modules.items())
            if not name.startswith(_GENERATED)
        }
        paths = [sys.executable, *site.getsitepackages(), *filter(None, files)]
        self._paths = [os.fsencode(path) for path in paths if os.access(path, os.F_OK)]
        self._stamps = self._read()

    def is_current(self) -> bool:
        try:
            return self._read() == self._stamps
        except OSError:
            return False

    def changed_since(self, moment_ns: int) -> bool:
        """A file that changed while the process was loading may have been read before that."""
        now = time.time_ns()
        return any(moment_ns - _CLOCK_GRAIN_NS <= stamp <= now for stamp in self._stamps)

    def _read(self) -> list[int]:
        # The change time, which no tool can set back as it can the modification time.
        return [found.st_ctime_ns for found in map(os.stat, self._paths)]
