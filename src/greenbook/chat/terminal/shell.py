"""`!command`: run it, show its output, and offer that as an attachment."""

import codecs
import os
import subprocess

from greenbook.chat.terminal import keyboard, notices
from greenbook.chat.terminal.attachments import size
from greenbook.chat.terminal.state import ReplState
from greenbook.core.text.decoding import MAX_INPUT_BYTES, decode_text, tell_host, too_large
from greenbook.core.turn import Attachment

_SHOWN_BYTES = 20_000


def run_and_offer(state: ReplState, command: str) -> None:
    with keyboard.cooked_mode():
        output, status = _run(command)
    if status:
        notices.warn(f"The command's exit status was {status}.")
    text = decode_text(output, "The command's output", tell_host)
    if not text.strip():
        notices.note("There was no output to attach.")
    elif keyboard.ask(f"Attach this output ({size(len(output))})?", "[y/N]") == "y":
        state.attachments.append(Attachment(f"$ {command}", "text/plain", text.encode()))
        notices.note("Attached to your next message.")


def _run(command: str) -> tuple[bytes, int]:
    output, last = bytearray(), "\n"
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    shell = [os.environ.get("SHELL") or "/bin/sh", "-c", command]
    with subprocess.Popen(shell, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        assert process.stdout
        try:
            while block := os.read(process.stdout.fileno(), 2**16):
                if shown := decoder.decode(block[: max(_SHOWN_BYTES - len(output), 0)]):
                    notices.say(last := shown, end="")
                output += block
                if len(output) > MAX_INPUT_BYTES:
                    raise too_large("The command's output")
        except BaseException:
            process.kill()
            raise
        finally:
            notices.say("", end="" if last.endswith("\n") else "\n")
    if len(output) > _SHOWN_BYTES:
        notices.note(f"… and {size(len(output) - _SHOWN_BYTES)} more")
    return bytes(output), process.returncode
