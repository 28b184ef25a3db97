"""The plain launcher's child: `python -m greenbook.chat.engine` serves the socket on its stdin."""

import gc
import os
import socket

from greenbook.chat.protocol import Failure, encode
from greenbook.core.processes.spawn import take_descriptor


def main() -> None:
    connection = socket.socket(fileno=take_descriptor())
    gc.disable()  # until the bot is loaded
    try:
        from greenbook.chat.engine.loop import serve
    except Exception as error:
        reason = f"The engine cannot start ({type(error).__name__}: {error}). Reinstall Greenbook."
        connection.sendall(encode(Failure(reason)))
        raise
    serve(connection)
    os._exit(0)  # a tool's thread must not keep the process alive


main()
