"""Code that the user named on the command line, as `file.py:name` or `module:name`."""

import sys
import sysconfig
import traceback
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

from greenbook.core.errors import GreenbookError, InputError, did_you_mean


def load_object(reference: str) -> object:
    source, _, name = reference.rpartition(":")
    if not source or not name.isidentifier():
        raise InputError(f"'{reference}' names no code. Write file.py:NAME or module:NAME.")
    try:
        if source.endswith(".py"):
            module = _run_file(Path(source).expanduser().resolve())
        else:
            # A saved chat puts the folder that it was started in before the module's name.
            folder, _, source = source.rpartition(":")
            _add_to_import_path(Path(folder).absolute())
            module = import_module(source)
    except GreenbookError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot load {source}: {describe_error(error)}") from error
    if not hasattr(module, name):
        raise InputError(f"{source} has no '{name}'.{did_you_mean(name, dir(module))}")
    found: object = getattr(module, name)
    return found


def describe_error(error: BaseException) -> str:
    """Describes an error on one line, with its innermost location in the user's code."""
    frame = users_frame(error)
    location = f" ({frame.filename}, line {frame.lineno})" if frame else ""
    return f"{type(error).__name__}: {error}{location}"


def users_frame(error: BaseException) -> traceback.FrameSummary | None:
    """The innermost frame that is in neither Greenbook nor a library."""
    installed = map(sysconfig.get_path, ("stdlib", "purelib", "platlib"))
    libraries = (*installed, str(Path(__file__).parents[2]), "<")
    frames = reversed(traceback.extract_tb(error.__traceback__))
    return next((frame for frame in frames if not frame.filename.startswith(libraries)), None)


@cache  # a bot and a tool from one file share its state
def _run_file(path: Path) -> ModuleType:
    """Compiles the source each time. Cached bytecode would miss a second edit within a second."""
    name = f"_greenbook_{path.stem}" if path.stem in sys.modules else path.stem
    module = ModuleType(name)
    module.__file__ = str(path)
    code = compile(path.read_bytes(), path, "exec")
    _add_to_import_path(path.parent)
    sys.modules[name] = module
    exec(code, vars(module))
    return module


def _add_to_import_path(folder: Path) -> None:
    """Adds the folder last, so that nothing in it can shadow an installed library."""
    sys.dont_write_bytecode = True
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
