"""A process and all that it starts, ended together: a process group on POSIX, a Job Object on Windows."""

import contextlib
import os
import signal
import sys
from typing import Any

if sys.platform == "win32":

    class ProcessTree:
        """A Job Object. No child can leave it, and Windows ends it when the process that made it dies.

        Make it before the leader has started anything: only later children join.
        """

        def __init__(self, leader: int, max_memory: int | None = None) -> None:
            # Not at the top: few workers need these.
            import pywintypes
            import win32api
            import win32con
            import win32job

            self.leader = leader
            try:
                job: Any = win32job.CreateJobObject(None, "")  # type: ignore[func-returns-value]  # The stub is wrong.
                limits = win32job.QueryInformationJobObject(job, win32job.JobObjectExtendedLimitInformation)
                flags = win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
                # A crashed program would otherwise wait behind an error dialog.
                flags |= win32job.JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION
                if max_memory:
                    flags |= win32job.JOB_OBJECT_LIMIT_JOB_MEMORY
                    limits["JobMemoryLimit"] = max_memory
                limits["BasicLimitInformation"]["LimitFlags"] = flags
                win32job.SetInformationJobObject(job, win32job.JobObjectExtendedLimitInformation, limits)
                process = win32api.OpenProcess(win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE, False, leader)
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

            job, self._job = self._job, None  # The handle closes with its last reference.
            if job is not None:
                with contextlib.suppress(pywintypes.error):
                    win32job.TerminateJobObject(job, 1)

else:

    class ProcessTree:
        """The process group that the leader was started in. It has no memory limit of its own."""

        def __init__(self, leader: int, max_memory: int | None = None) -> None:
            self.leader = leader

        def kill(self) -> None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.leader, signal.SIGKILL)
