"""Whether the code that a process has loaded is still the code on disk."""

import os
import site
import sys
import time

# Thousands of generated files, which change only with their package.
_GENERATED = ("openai.types.", "anthropic.types.", "openai.resources.", "anthropic.resources.")
_CLOCK_GRAIN_NS = 20_000_000


class CodeSnapshot:
    """Every loaded file, the interpreter, and the folders that an install or upgrade changes."""

    def __init__(self) -> None:
        self._paths: list[bytes] = []
        self._stamps: list[int] = []
        self._seen: set[str] = set()
        self.add_new_modules()

    def add_new_modules(self) -> None:
        files = {
            getattr(module, "__file__", None)
            for name, module in list(sys.modules.items())
            if not name.startswith(_GENERATED)
        }
        paths = [sys.executable, *site.getsitepackages(), *filter(None, files)]
        new = [os.fsencode(p) for p in paths if p not in self._seen and os.access(p, os.F_OK)]
        self._seen.update(paths)
        self._paths += new
        self._stamps += _stamps_of(new)

    def is_current(self) -> bool:
        try:
            return _stamps_of(self._paths) == self._stamps
        except OSError:
            return False

    def changed_since(self, moment_ns: int) -> bool:
        """A file that changed while the process was loading may have been read before that."""
        now = time.time_ns()
        return any(moment_ns - _CLOCK_GRAIN_NS <= stamp <= now for stamp in self._stamps)


def _stamps_of(paths: list[bytes]) -> list[int]:
    """The change times, which no tool can set back as it can the modification times."""
    return [found.st_ctime_ns for found in map(os.stat, paths)]
