"""A worker's processes: itself and whatever it has started."""

import contextlib
import os
import sys
from collections import Counter
from pathlib import Path

import psutil


def resident_bytes(leaders: list[int]) -> Counter[int]:
    """By worker. A worker's own limit misses shared mappings and children, and exists on Linux alone."""
    totals: Counter[int] = Counter()
    for leader, pid in _members(leaders):
        with contextlib.suppress(psutil.Error):
            totals[leader] += psutil.Process(pid).memory_info().rss
    return totals


def kill_children_of_thread(worker: int, thread: int, seconds: float) -> None:
    """End what one call has started in its last seconds, sparing the worker's other calls. Only Linux tells which."""
    try:
        children = Path(f"/proc/{worker}/task/{thread}/children").read_text().split()
        uptime = float(Path("/proc/uptime").read_text().split()[0])
    except OSError:
        return
    for pid in children:
        with contextlib.suppress(psutil.Error):
            child = psutil.Process(int(pid))
            if uptime - (child.create_time() - psutil.boot_time()) <= seconds + 0.05:
                for process in (child, *child.children(recursive=True)):
                    with contextlib.suppress(psutil.Error):
                        process.kill()


def _members(leaders: list[int]) -> list[tuple[int, int]]:
    members = []
    if sys.platform == "win32":
        for leader in leaders:
            with contextlib.suppress(psutil.Error):
                members += [(leader, leader), *((leader, each.pid) for each in psutil.Process(leader).children(True))]
    else:
        for pid in psutil.pids():
            with contextlib.suppress(OSError):
                if (session := os.getsid(pid)) in leaders:
                    members.append((session, pid))
    return members
