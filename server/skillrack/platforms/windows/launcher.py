"""How the server starts, measures and ends process trees on Windows."""

# ruff: noqa: E402  # mypy needs the platform asserted before its modules are imported.

import subprocess
import sys
from typing import Any, cast

assert sys.platform == "win32"

from skillrack.platforms.launcher import Launcher, inherited_variables
from skillrack.platforms.process_tree import ProcessTree
from skillrack.platforms.support import Support
from skillrack.platforms.windows.job_object import JobObject

_NO_CONFINEMENT = (
    "Windows has no file or network confinement yet, so a skill can reach all the files, programs and hosts that you "
    "can, whatever it was granted"
)
_INHERITED_VARIABLES = """
    COMSPEC NUMBER_OF_PROCESSORS PATHEXT PROCESSOR_ARCHITECTURE PROGRAMDATA PROGRAMFILES SYSTEMDRIVE SYSTEMROOT WINDIR
"""


class WindowsLauncher(Launcher):
    """Holds each worker in a Job Object, which caps its memory and ends it with the server."""

    def interpreter(self) -> str:
        """The real interpreter. A venv's python.exe only starts it, and would do so before joining a Job Object."""
        return getattr(sys, "_base_executable", sys.executable)

    def environment(self, home: str, token: str) -> dict[str, str]:
        variables = super().environment(home, token)
        variables |= inherited_variables(_INHERITED_VARIABLES.split())
        variables |= dict.fromkeys(("APPDATA", "LOCALAPPDATA"), home)
        variables["__PYVENV_LAUNCHER__"] = sys.executable  # How a venv's python.exe tells the interpreter of the venv.
        return variables

    def popen_options(self) -> dict[str, Any]:
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}

    def make_tree(self, leader: int, max_memory: int | None = None, max_processes: int | None = None) -> ProcessTree:
        return JobObject(leader, max_memory, max_processes)

    def detect_support(self) -> Support:
        return Support.nothing(_NO_CONFINEMENT)

    def members(self, trees: list[ProcessTree]) -> dict[ProcessTree, set[int]]:
        return {tree: cast(JobObject, tree).pids() for tree in trees}

    def kill_abandoned(self, leader: int) -> None:
        """Nothing to do: Windows ended the Job Object when the server died."""

    def kill_strays(self, tokens: set[str]) -> None:
        """Nothing to do: no process can leave a Job Object."""


LAUNCHER = WindowsLauncher()
