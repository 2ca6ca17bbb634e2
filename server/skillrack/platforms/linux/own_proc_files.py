"""Lets each process that a worker starts read its own files in /proc, and no other's.

Node, scikit-learn and many more read those to size themselves. Landlock cannot allow them, since a rule needs a file
that exists when the worker starts. So the broker sees each plain open for reading, and hands these few files over.
Every other open goes ahead as it was asked, and Landlock judges it.
"""

# ruff: noqa: E402  # mypy needs the platform asserted before its modules are imported.

import contextlib
import os
import re
import sys

from seccompy.notify import Listener, Notification, RespFlag

assert sys.platform == "linux"

from skillrack.platforms.linux.arguments import read_memory
from skillrack.platforms.linux.rules import OWN_PROC_FILES

_PROC_FILE = re.compile(rf"/proc/(?P<process>self|thread-self|[0-9]+)/(?P<name>{'|'.join(OWN_PROC_FILES)})\0")
_MAX_PATH_BYTES = 32


def answer_open(listener: Listener, request: Notification) -> None:
    """Answer a paused openat(). Raises `OSError` if the caller has gone."""
    descriptor = None
    with contextlib.suppress(OSError, OverflowError):  # The kernel then says what is wrong.
        descriptor = _hand_over(listener, request)
    if descriptor is None:
        listener.respond(request.id, flags=RespFlag.CONTINUE)
    else:
        listener.respond(request.id, val=descriptor)


def _hand_over(listener: Listener, request: Notification) -> int | None:
    """Give the caller the file that it asks for, if that is one of its own. Returns its descriptor there."""
    _, path_pointer, flags, *_ = request.args
    asked = _PROC_FILE.match(read_memory(request.pid, path_pointer, _MAX_PATH_BYTES).decode("latin-1"))
    if asked is None:
        return None
    is_own = not asked["process"].isdigit() or os.path.exists(f"/proc/{asked['process']}/task/{request.pid}")
    if not is_own:
        return None
    # This fails if the request is no longer waiting, so the id cannot have become another process's.
    with open(f"/proc/{request.pid}/{asked['name']}", "rb", buffering=0) as file:
        return listener.addfd(request.id, file.fileno(), newfd_flags=flags & os.O_CLOEXEC)
