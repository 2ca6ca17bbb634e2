"""How the server starts, measures and ends process trees on any POSIX system."""

# ruff: noqa: E402  # mypy needs the platform asserted before its modules are imported.

import contextlib
import os
import platform
import sys
from collections import defaultdict
from typing import Any

import psutil

assert sys.platform != "win32"

from skillrack.platforms.launcher import Launcher
from skillrack.platforms.posix.process_group import ProcessGroup
from skillrack.platforms.process_tree import ProcessTree
from skillrack.platforms.support import Support
from skillrack.platforms.worker_side import TOKEN_VARIABLE

# A stray, which is a child that has left its worker's group, can start another while it is being killed.
# So the search for them is repeated.
_MAX_SWEEPS = 20


class PosixLauncher(Launcher):
    """Starts each worker as the leader of a new session and process group. It confines nothing."""

    def popen_options(self) -> dict[str, Any]:
        return {"start_new_session": True}

    def make_tree(self, leader: int, max_memory: int | None = None, max_processes: int | None = None) -> ProcessTree:
        return ProcessGroup(leader)

    def detect_support(self) -> Support:
        return Support.nothing(f"{platform.system()} gets process isolation only")

    def members(self, trees: list[ProcessTree]) -> dict[ProcessTree, set[int]]:
        """The ids of the processes in each leader's session, which holds its orphans too, and of their descendants."""
        sessions = {tree.leader: {tree.leader} for tree in trees}
        children: defaultdict[int, list[int]] = defaultdict(list)
        for process in psutil.process_iter(["ppid"]):
            children[process.info["ppid"]].append(process.pid)
            with contextlib.suppress(OSError):
                session = os.getsid(process.pid)
                if session in sessions:
                    sessions[session].add(process.pid)
        return {tree: _with_descendants(sessions[tree.leader], children) for tree in trees}

    def kill_abandoned(self, leader: int) -> None:
        ProcessGroup(leader).kill()

    def kill_strays(self, tokens: set[str]) -> None:
        """Kill every process that has one of these workers' tokens in its environment, as their children inherit it."""
        for _ in range(_MAX_SWEEPS):
            has_found_any = False
            for process in psutil.process_iter():
                with contextlib.suppress(psutil.Error, OSError):
                    if process.environ().get(TOKEN_VARIABLE) in tokens:
                        # Its whole group, at one stroke, since a fork bomb refills faster than a sweep goes.
                        ProcessGroup(os.getpgid(process.pid)).kill()
                        has_found_any = True
            if not has_found_any:
                return


def _with_descendants(pids: set[int], children: defaultdict[int, list[int]]) -> set[int]:
    members = set(pids)
    unvisited = list(pids)
    while unvisited:
        found = set(children[unvisited.pop()]) - members
        members |= found
        unvisited += found
    return members


LAUNCHER = PosixLauncher()
