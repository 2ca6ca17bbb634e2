"""Measures what workers hold in memory, their children included."""

import contextlib
import os
import sys
from collections import Counter

import psutil


def resident_bytes(leaders: list[int]) -> Counter[int]:
    """By worker. A worker's own limit misses shared mappings and children, and exists on Linux alone."""
    totals: Counter[int] = Counter()
    for leader, pid in _members(leaders):
        with contextlib.suppress(psutil.Error):
            totals[leader] += psutil.Process(pid).memory_info().rss
    return totals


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
