"""How a worker finds and starts a script's interpreter on Windows."""

import os
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from skillrack.platforms.worker_side import WorkerSide

assert sys.platform == "win32"

if TYPE_CHECKING:
    from subprocess import Popen

    from skillrack.platforms.process_tree import ProcessTree

_CREATE_SUSPENDED = 0x4
_THREAD_QUERY_LIMITED_INFORMATION = 0x800
_TICKS_A_SECOND = 10_000_000


class WindowsWorkerSide(WorkerSide):
    """Runs each script in a Job Object of its own."""

    def cpu_seconds_by_thread(self, native_ids: Iterable[int]) -> dict[int, float]:
        import ctypes

        kernel32 = ctypes.WinDLL("kernel32")
        kernel32.OpenThread.restype = ctypes.c_void_p
        seconds = {}
        for thread in native_ids:
            handle = ctypes.c_void_p(kernel32.OpenThread(_THREAD_QUERY_LIMITED_INFORMATION, False, thread))
            if not handle:
                continue
            times = [ctypes.c_uint64() for _ in range(4)]
            if kernel32.GetThreadTimes(handle, *map(ctypes.byref, times)):
                _created, _exited, kernel, user = times
                seconds[thread] = (kernel.value + user.value) / _TICKS_A_SECOND
            kernel32.CloseHandle(handle)
        return seconds

    def search_path(self) -> str:
        given = os.environ.get("PATH", os.defpath)
        programs = os.environ.get("PROGRAMFILES", r"C:\Program Files")
        # Git's bash comes first. The one in System32 starts WSL, which cannot open a Windows path.
        return os.pathsep.join((rf"{programs}\Git\bin", given, rf"{programs}\nodejs"))

    def shell(self) -> str:
        """Git's bash, or else cmd."""
        git = self.find_program("git")
        # Git for Windows has git.exe in `cmd` and in `bin`, and bash.exe in `bin`.
        bash = git and os.path.join(os.path.dirname(os.path.dirname(git)), "bin", "bash.exe")
        if bash and os.path.isfile(bash):
            return bash
        return os.environ.get("COMSPEC", "cmd.exe")

    def shell_command(self, line: str) -> list[str] | str:
        shell = self.shell()
        if shell.endswith("bash.exe"):
            return [shell, "-c", line]
        return f'"{shell}" /d /s /c "{line}"'  # cmd does not read the quoting that a list of words would get.

    def start_script(self, command: list[str] | str, **popen_options: Any) -> "tuple[Popen[bytes], ProcessTree]":
        import subprocess

        import psutil

        from skillrack.platforms.windows.job_object import JobObject

        # Suspended, so that it can start no child before it is in its Job Object.
        child = subprocess.Popen(command, creationflags=_CREATE_SUSPENDED, **popen_options)
        tree = JobObject(child.pid)
        psutil.Process(child.pid).resume()
        return child, tree


WORKER_SIDE = WindowsWorkerSide()
