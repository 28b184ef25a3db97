"""Who is at the other end of a local socket."""

import _socket
import os
import sys


def is_own_user(connection: _socket.socket) -> bool:
    """The credentials are three 32-bit numbers: pid, uid and gid."""
    credentials = connection.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)
    return int.from_bytes(credentials[4:8], sys.byteorder) == os.geteuid()
