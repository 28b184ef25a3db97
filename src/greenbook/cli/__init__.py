"""The `greenbook` command. This is the one place where errors become exit statuses."""

import gc
import io
import os
import sys

from greenbook import core
from greenbook.core.errors import ExitStatus, GreenbookError


def main() -> None:
    gc.set_threshold(50_000)  # start-up makes many objects and no garbage
    core.use_light_records = True
    _use_utf8()
    try:
        from greenbook.cli.root import run

        status = run(sys.argv[1:])
        sys.stdout.flush()
    except GreenbookError as error:
        status = _fail(str(error), error.exit_status)
    except KeyboardInterrupt:
        status = ExitStatus.INTERRUPTED
    except BrokenPipeError:
        status = ExitStatus.COMPLETE  # the reader, such as `head`, has all that it wants
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        status = _fail(f"{error.strerror or error}{where}.", ExitStatus.FAILED)
    if "click" not in sys.modules:
        os._exit(status)  # a chat has closed all that it opened, and tidying Python up takes 6 ms
    # Whatever is still buffered cannot be written, and Python would complain of it on the way out.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    sys.exit(status)


def _fail(message: str, status: ExitStatus) -> ExitStatus:
    from greenbook.chat.terminal import notices

    notices.error(f"greenbook: {message}")
    return status


def _use_utf8() -> None:
    """Write UTF-8 to pipes and files, and open /dev/null for any stream that is closed."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))
        elif mode == "w" and isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")
