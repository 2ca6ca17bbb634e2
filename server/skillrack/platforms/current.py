"""Chooses the code for the platform that this process runs on."""

import sys
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from skillrack.platforms.launcher import Launcher
    from skillrack.platforms.worker_side import WorkerSide

# To add a platform, add its folder here. The folder's modules must define LAUNCHER and WORKER_SIDE.
_FOLDERS = {
    "linux": "linux",
    "darwin": "macos",
    "win32": "windows",
}
_FOLDER = _FOLDERS.get(sys.platform, "posix")


@cache
def launcher() -> "Launcher":
    """The half of this platform's code that runs in the server."""
    found: Launcher = import_module(f"skillrack.platforms.{_FOLDER}.launcher").LAUNCHER
    return found


@cache
def worker_side() -> "WorkerSide":
    """The half of this platform's code that runs in a worker."""
    found: WorkerSide = import_module(f"skillrack.platforms.{_FOLDER}.worker_side").WORKER_SIDE
    return found
