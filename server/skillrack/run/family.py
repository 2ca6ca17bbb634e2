"""A worker's processes: itself and whatever it has started."""

import contextlib
import os
import sys
import time
from collections import defaultdict
from pathlib import Path

import psutil


def over_limit(limits: dict[int, int]) -> list[int]:
    """The workers that hold more bytes than they may. A worker's own limit misses shared mappings and children."""
    over = []
    for leader, members in _members(list(limits)).items():
        # The second measure is slow, but counts once the pages that a fork shares.
        if _total(members, "memory_info", "rss") > limits[leader] < _total(members, "memory_full_info", "pss"):
            over.append(leader)
    return over


def _total(pids: set[int], method: str, field: str) -> int:
    total = 0
    for pid in pids:
        with contextlib.suppress(psutil.Error):
            figures = getattr(psutil.Process(pid), method)()
            total += getattr(figures, field, figures.rss)
    return total


def kill_children_of_thread(worker: int, thread: int, since: float) -> None:
    """End what one call started since a monotonic time, sparing the worker's other calls. Only Linux tells which."""
    try:
        children = Path(f"/proc/{worker}/task/{thread}/children").read_text().split()
        uptime = float(Path("/proc/uptime").read_text().split()[0])
    except OSError:
        return
    seconds = time.monotonic() - since  # After the uptime, so that a pause between the two spares no child.
    for pid in children:
        with contextlib.suppress(psutil.Error):
            child = psutil.Process(int(pid))
            if uptime - (child.create_time() - psutil.boot_time()) <= seconds + 0.05:
                for process in (child, *child.children(recursive=True)):
                    with contextlib.suppress(psutil.Error):
                        process.kill()


def _members(leaders: list[int]) -> dict[int, set[int]]:
    """Descendants, and on POSIX the orphans that are still in the worker's session."""
    members = {leader: {leader} for leader in leaders}
    children: defaultdict[int, list[int]] = defaultdict(list)
    for process in psutil.process_iter(["ppid"]):
        children[process.info["ppid"]].append(process.pid)
        with contextlib.suppress(OSError):
            if sys.platform != "win32" and (session := os.getsid(process.pid)) in members:
                members[session].add(process.pid)
    for family in members.values():
        generation = set(family)
        while generation := {child for pid in generation for child in children[pid]} - family:
            family |= generation
    return members
