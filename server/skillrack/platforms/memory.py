"""Measures the memory that workers hold, each with the processes that it has started."""

import contextlib
import os
import sys
from collections import defaultdict
from collections.abc import Callable

import psutil

from skillrack.platforms.process_tree import ProcessTree


def over_limit(limits: dict[ProcessTree, int]) -> list[ProcessTree]:
    """The trees that hold more bytes than they may. A worker's own limit misses shared mappings and children."""
    over = []
    for tree, pids in _members(list(limits)).items():
        # The second measure is slow, so the first rules most trees out.
        if _total(pids, _resident) > limits[tree] and _total(pids, _proportional) > limits[tree]:
            over.append(tree)
    return over


def _total(pids: set[int], measure: Callable[[psutil.Process], int]) -> int:
    total = 0
    for pid in pids:
        with contextlib.suppress(psutil.Error, OSError):  # It has just ended. On Windows that can be a plain OSError.
            total += measure(psutil.Process(pid))
    return total


def _resident(process: psutil.Process) -> int:
    return process.memory_info().rss


def _proportional(process: psutil.Process) -> int:
    """Resident memory, with shared pages divided among their users where the system tells that.

    Only Linux does, and not for a process that has made itself undumpable.
    """
    if sys.platform == "linux":
        with contextlib.suppress(psutil.AccessDenied):
            return process.memory_full_info().pss
    return _resident(process)


if sys.platform == "win32":

    def _members(trees: list[ProcessTree]) -> dict[ProcessTree, set[int]]:
        return {tree: tree.pids() for tree in trees}

else:

    def _members(trees: list[ProcessTree]) -> dict[ProcessTree, set[int]]:
        """Each leader's session, which holds its orphans too, and all that descends from it."""
        sessions = {tree.leader: {tree.leader} for tree in trees}
        children: defaultdict[int, list[int]] = defaultdict(list)
        for process in psutil.process_iter(["ppid"]):
            children[process.info["ppid"]].append(process.pid)
            with contextlib.suppress(OSError):
                session = os.getsid(process.pid)
                if session in sessions:
                    sessions[session].add(process.pid)
        for members in sessions.values():
            unvisited = list(members)
            while unvisited:
                found = set(children[unvisited.pop()]) - members
                members |= found
                unvisited += found
        return {tree: sessions[tree.leader] for tree in trees}
