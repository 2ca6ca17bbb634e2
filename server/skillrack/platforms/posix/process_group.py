"""A process tree on POSIX."""

import contextlib
import os
import signal
import sys

from skillrack.platforms.process_tree import ProcessTree

assert sys.platform != "win32"


class ProcessGroup(ProcessTree):
    """The process group that the leader was started in. It has no memory limit of its own."""

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.leader, signal.SIGKILL)
