"""Copying text, with the desktop's own program or through the terminal."""

import os
import shutil
import subprocess
import sys
from base64 import b64encode
from contextlib import suppress

from greenbook.chat.terminal.style import can_draw
from greenbook.core.errors import GreenbookError

_PROGRAMS = (
    ("", ["pbcopy"]),
    ("WAYLAND_DISPLAY", ["wl-copy"]),
    ("DISPLAY", ["xclip", "-selection", "clipboard"]),
    ("DISPLAY", ["xsel", "--clipboard", "--input"]),
    ("", ["termux-clipboard-set"]),
)
_LONGEST_OSC52 = 74_000  # terminals silently drop a longer text


def copy(text: str) -> str:
    """Copy the text, and return a message. Over SSH only the terminal can reach the clipboard."""
    data = text.encode()
    if not (os.environ.get("SSH_CONNECTION") or os.environ.get("SSH_TTY")):
        for variable, program in _PROGRAMS:
            if (not variable or os.environ.get(variable)) and _ran(program, data):
                return "Copied."
    if os.environ.get("TMUX") and _ran(["tmux", "load-buffer", "-w", "-"], data):
        return "Copied to tmux's buffer, and to the clipboard if tmux's set-clipboard allows."
    if not can_draw(sys.stderr) or len(data) > _LONGEST_OSC52:
        raise GreenbookError(
            "Could not copy: no clipboard program worked, and the terminal cannot take this text. "
            "Install wl-copy or xclip, or use `greenbook chats show`."
        )
    sys.stderr.write(f"\x1b]52;c;{b64encode(data).decode()}\a")
    return "Sent to the terminal's clipboard. If pasting gives nothing, it does not allow OSC 52."


def _ran(program: list[str], data: bytes) -> bool:
    if shutil.which(program[0]):
        with suppress(OSError, subprocess.TimeoutExpired):
            quiet = subprocess.DEVNULL
            done = subprocess.run(program, input=data, stdout=quiet, stderr=quiet, timeout=5)
            return done.returncode == 0
    return False
