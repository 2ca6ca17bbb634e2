"""Chooses the code for the platform that this process runs on. No other module tests which that is."""

import sys
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from skillrack.platforms.conventions import Conventions
    from skillrack.platforms.launcher import Launcher
    from skillrack.platforms.worker_side import WorkerSide

# To add a platform, add its folder here, under its value of `sys.platform`. Any other gets the folder "posix".
_FOLDERS = {
    "linux": "linux",
    "darwin": "macos",
    "win32": "windows",
}


def launcher() -> "Launcher":
    """How the server starts, confines, measures and ends process trees here."""
    found: Launcher = _module(sys.platform, "launcher").LAUNCHER
    return found


def worker_side() -> "WorkerSide":
    """How a worker confines itself, and starts scripts, here."""
    found: WorkerSide = _module(sys.platform, "worker_side").WORKER_SIDE
    return found


def conventions() -> "Conventions":
    """How paths, quoting, signals and the like work here."""
    found: Conventions = _module(sys.platform, "conventions").CONVENTIONS
    return found


def platform_name() -> str:
    """The value of `sys.platform`, for tables of other programs' habits."""
    return sys.platform


@cache
def _module(platform: str, name: str) -> ModuleType:
    return import_module(f"skillrack.platforms.{_FOLDERS.get(platform, 'posix')}.{name}")
