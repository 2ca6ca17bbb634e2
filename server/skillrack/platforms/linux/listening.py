"""Answers listen() for a worker that runs other programs. Nothing ever listens.

LibreOffice and others stop unless they can listen on a unix socket, for later copies of themselves to call. They are
told that it worked. bind() does nothing either, so the socket has no name that anything could reach it by.
"""

# ruff: noqa: E402  # mypy needs the platform asserted before its modules are imported.

import errno
import os
import sys

from seccompy.notify import Notification

assert sys.platform == "linux"

from skillrack.platforms.linux.arguments import as_int


def pretend_to_listen(request: Notification) -> None:
    """Raise `OSError` unless the paused call is for a unix socket. A web server should learn that it cannot work."""
    socket = f"/proc/{request.pid}/fd/{as_int(request.args[0])}"
    protocol = os.getxattr(socket, "system.sockprotoname")
    if not protocol.startswith(b"UNIX"):
        raise PermissionError(errno.EPERM, "listening is not allowed")
