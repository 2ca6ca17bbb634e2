"""How a worker finds and starts a script's interpreter on any POSIX system."""

import os
import sys
from typing import TYPE_CHECKING, Any

from skillrack.platforms.worker_side import WorkerSide

assert sys.platform != "win32"

if TYPE_CHECKING:
    from subprocess import Popen

    from skillrack.platforms.process_tree import ProcessTree

_USUAL_FOLDERS = ("/usr/local/bin", "/opt/homebrew/bin", "/usr/bin", "/bin")


class PosixWorkerSide(WorkerSide):
    """Runs each script in a process group of its own."""

    def search_path(self) -> str:
        given = os.environ.get("PATH", os.defpath)
        return os.pathsep.join((given, *_USUAL_FOLDERS))

    def shell(self) -> str:
        return self.find_program("bash") or "/bin/sh"

    def start_script(self, command: list[str] | str, **popen_options: Any) -> "tuple[Popen[bytes], ProcessTree]":
        import subprocess

        from skillrack.platforms.posix.process_group import ProcessGroup

        child = subprocess.Popen(command, process_group=0, **popen_options)
        return child, ProcessGroup(child.pid)


WORKER_SIDE = PosixWorkerSide()
