"""How the server confines, measures and ends process trees on Linux."""

# ruff: noqa: E402  # mypy needs the platform asserted before its modules are imported.

import contextlib
import glob
import os
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

assert sys.platform == "linux"

from skillrack.paths import is_within
from skillrack.platforms.launcher import kill_with_descendants, resident_memory
from skillrack.platforms.linux import kernel
from skillrack.platforms.posix.launcher import PosixLauncher
from skillrack.platforms.support import Support, support

if TYPE_CHECKING:
    from skillrack.platforms.confinement import Confinement
    from skillrack.platforms.network_filter import NetworkFilter
    from skillrack.platforms.sandbox import Sandbox
    from skillrack.platforms.template import Template

# The kernel gives a process's start in ticks, so its age is not exact.
_AGE_TOLERANCE_SECONDS = 0.05
# For the threads of the worker, and for all that the user's other programs start while it lives.
_SPARE_TASKS = 2048
_BLOCK_BYTES = 512


class LinuxLauncher(PosixLauncher):
    """A POSIX launcher whose workers are confined by Landlock and seccomp."""

    def detect_support(self) -> Support:
        return kernel.detect_support()

    def make_sandbox(self, confinement: "Confinement", network_filter: "NetworkFilter") -> "Sandbox":
        from skillrack.platforms.linux.sandbox import LinuxSandbox

        return LinuxSandbox(confinement, network_filter, support().landlock_abi)

    def make_template(self, module: str) -> "Template":
        from skillrack.platforms.linux.template import LinuxTemplate

        return LinuxTemplate(self, module)

    def explain_failure(self, text: str) -> str:
        if kernel.forbids_moves(support().landlock_abi) and "cross-device link" in text:
            return f" ({kernel.NO_MOVES})"
        return ""

    def process_ceiling(self, max_processes: int) -> int | None:
        """A value for RLIMIT_NPROC. That counts all of a user's processes and threads, so it cannot be exact."""
        try:
            running_and_total = Path("/proc/loadavg").read_text().split()[3]
        except OSError:
            return None
        tasks = int(running_and_total.partition("/")[2])
        return tasks + max_processes + _SPARE_TASKS

    def unlinked_bytes(self, pids: set[int], folder: str) -> int:
        sizes = {}  # By inode, since children share their parents' descriptors.
        for pid in pids:
            for descriptor in glob.glob(f"/proc/{pid}/fd/*"):
                with contextlib.suppress(OSError):
                    if is_within(os.readlink(descriptor), folder):
                        status = os.stat(descriptor)
                        if not status.st_nlink:
                            sizes[status.st_ino] = status.st_blocks * _BLOCK_BYTES
        return sum(sizes.values())

    def proportional_memory(self, process: psutil.Process) -> int:
        try:
            return process.memory_full_info().pss
        except psutil.AccessDenied:  # It has made itself undumpable.
            return resident_memory(process)

    def kill_children_of_thread(self, worker: int, thread: int, since: float) -> None:
        """End the processes that one thread of a worker has started since a monotonic time, and their descendants."""
        try:
            children = Path(f"/proc/{worker}/task/{thread}/children").read_text().split()
            uptime = float(Path("/proc/uptime").read_text().split()[0])
        except OSError:
            return
        max_age = time.monotonic() - since  # Read after the uptime, so that a pause between the two spares no child.
        for pid in children:
            with contextlib.suppress(psutil.Error):
                child = psutil.Process(int(pid))
                age = uptime - (child.create_time() - psutil.boot_time())
                if age <= max_age + _AGE_TOLERANCE_SECONDS:
                    kill_with_descendants(child)


LAUNCHER = LinuxLauncher()
