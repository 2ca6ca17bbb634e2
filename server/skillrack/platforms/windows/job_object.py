"""A process tree on Windows."""

import contextlib
import sys
from typing import Any

from skillrack.platforms.process_tree import ProcessTree

assert sys.platform == "win32"


class JobObject(ProcessTree):
    """A Job Object. No child can leave it, and Windows ends it when the process that made it dies.

    Make it before the leader has started anything: only later children join.
    pywin32 is imported in each method, since the reaper and most workers never need it.
    """

    def __init__(self, leader: int, max_memory: int | None = None, max_processes: int | None = None) -> None:
        import pywintypes
        import win32api
        import win32con
        import win32job

        super().__init__(leader)
        try:
            job = _create_job(max_memory, max_processes)
            rights = win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE
            process = win32api.OpenProcess(rights, False, leader)  # False: children do not inherit the handle.
            win32job.AssignProcessToJobObject(job, process)
        except pywintypes.error as error:
            raise OSError(None, f"{error.funcname} failed ({error.strerror})", None, error.winerror) from None
        self._job = job

    def pids(self) -> set[int]:
        import pywintypes
        import win32job

        job = self._job  # Another thread may call kill().
        if job is not None:
            with contextlib.suppress(pywintypes.error):
                return set(win32job.QueryInformationJobObject(job, win32job.JobObjectBasicProcessIdList))
        return set()

    def kill(self) -> None:
        import pywintypes
        import win32job

        job = self._job
        self._job = None  # The handle closes with its last reference.
        if job is not None:
            with contextlib.suppress(pywintypes.error):
                win32job.TerminateJobObject(job, 1)  # The exit code of its processes.


def _create_job(max_memory: int | None, max_processes: int | None) -> Any:
    """The handle of an empty job, with its limits set."""
    import win32job

    job: Any = win32job.CreateJobObject(None, "")  # type: ignore[func-returns-value]  # The stub is wrong.
    limits = win32job.QueryInformationJobObject(job, win32job.JobObjectExtendedLimitInformation)
    flags = win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
    # A crashed program would otherwise wait behind an error dialog.
    flags |= win32job.JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION
    if max_memory:
        flags |= win32job.JOB_OBJECT_LIMIT_JOB_MEMORY
        limits["JobMemoryLimit"] = max_memory
    if max_processes:
        flags |= win32job.JOB_OBJECT_LIMIT_ACTIVE_PROCESS
        # One more is let through, so that the server sees the excess and can name the limit in its error.
        limits["BasicLimitInformation"]["ActiveProcessLimit"] = max_processes + 1
    limits["BasicLimitInformation"]["LimitFlags"] = flags
    win32job.SetInformationJobObject(job, win32job.JobObjectExtendedLimitInformation, limits)
    return job
