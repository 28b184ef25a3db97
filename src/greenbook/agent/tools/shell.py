"""The built-in tool that runs a command."""

import asyncio
import os
import signal
from contextlib import suppress
from subprocess import PIPE, STDOUT

from greenbook.agent.tools.limits import MAX_CHARACTERS, truncation_note
from greenbook.agent.tools.live_output import LiveOutput
from greenbook.core.errors import InputError
from greenbook.core.secrets import SHORTEST_PIECE, mask_secrets
from greenbook.core.text.decoding import decode_text

_KEPT_AT_EACH_END = MAX_CHARACTERS // 2 - 100

# A watchdog in the command's process group reads a pipe that only we hold. It ends the group
# when that closes, so even a killed engine leaves nothing running.
_WATCHDOG_SCRIPT = (
    'exec 3<&0 </dev/null; (read _ <&3; kill -s KILL 0) >/dev/null 2>&1 & exec /bin/sh -c "$1" 3<&-'
)


async def shell(command: str) -> str:
    """Run a command with /bin/sh in the working folder, and return its output and exit status.

    It has no input and no terminal. Whatever it starts in the background ends with it.
    Change files with edit_file or write_file if you have them: only their changes can be undone.

    Args:
        command: The command line.
    """
    transport, output = await asyncio.get_running_loop().subprocess_exec(
        _Output,
        *("/bin/sh", "-c", _WATCHDOG_SCRIPT, "sh", command),
        stdin=PIPE,
        stdout=PIPE,
        stderr=STDOUT,
        start_new_session=True,
    )
    status = ""
    try:
        try:
            await output.exited.wait()
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(transport.get_pid(), signal.SIGKILL)
        with suppress(TimeoutError):  # a daemon that left the group may hold the pipe for ever
            await asyncio.wait_for(output.drained.wait(), 1)
        status = f"[exit status {transport.get_returncode()}]"
    except asyncio.CancelledError as stop:
        stop.add_note(f"Its output so far:\n{output.text()}")  # for `ToolLimits`, at a timeout
        raise
    finally:
        transport.close()
        output.live.close(status)
    return f"{output.text().rstrip()}\n{status}".lstrip("\n")


class _Output(asyncio.SubprocessProtocol):
    """Keeps only the start and end of the output, so that it cannot fill the memory."""

    def __init__(self) -> None:
        self.exited, self.drained = asyncio.Event(), asyncio.Event()
        self.live = LiveOutput()
        self._kept = bytearray()
        self._dropped = 0

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.live.add(data)
        self._kept += data
        self._dropped += max(0, len(self._kept) - 2 * _KEPT_AT_EACH_END)
        del self._kept[_KEPT_AT_EACH_END:-_KEPT_AT_EACH_END]

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.drained.set()

    def process_exited(self) -> None:
        self.exited.set()

    def text(self) -> str:
        data = bytes(self._kept)
        if self._dropped:  # the cut may have split a character, which would mislead a guess
            ends = data[:_KEPT_AT_EACH_END], data[_KEPT_AT_EACH_END:]
            head, tail = (mask_secrets(end.decode(errors="replace")) for end in ends)
            # It may also have split a key, and left a piece that is too short to be recognised.
            margin = head[-SHORTEST_PIECE:] + tail[:SHORTEST_PIECE]
            mark = truncation_note(self._dropped + len(margin.encode()), "bytes")
            return head[:-SHORTEST_PIECE] + mark + tail[SHORTEST_PIECE:]
        try:
            return decode_text(data, "The output")
        except InputError:
            return data.decode(errors="replace")
