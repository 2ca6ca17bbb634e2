"""What the servers hold when they are at rest, and whether that levels off."""

import os
from collections import defaultdict

import psutil

# How far the last reading may lie above the highest of the first half. Caches and allocators settle slowly.
_SLACK = {"memory KiB": 4 * 1024, "descriptors": 6, "processes": 0, "files": 12, "KiB": 32}


class Gauges:
    def __init__(self, servers, state):
        self.readings = defaultdict(list)
        self._servers, self._state = servers, state

    def is_at_rest(self):
        """No child is left but each server's reaper and template, and the workers' folders are removed."""
        children = (psutil.Process(server.pid).children(recursive=True) for server in self._servers.values())
        return all(len(each) <= 2 for each in children) and not any(self._state.glob("tmp/*"))

    def read(self):
        for label, server in self._servers.items():
            process = psutil.Process(server.pid)
            self.readings[label, "memory KiB"].append(process.memory_info().rss // 1024)
            self.readings[label, "descriptors"].append(process.num_fds())
            self.readings[label, "processes"].append(1 + len(process.children(recursive=True)))
        paths = [os.path.join(at, name) for at, folders, files in os.walk(self._state) for name in folders + files]
        paths = [path for path in paths if "calls.sqlite" not in path]
        self.readings["state", "files"].append(len(paths))
        self.readings["state", "KiB"].append(sum(map(os.path.getsize, filter(os.path.isfile, paths))) // 1024)

    def still_growing(self):
        return [
            f"{label} {gauge}: {values}"
            for (label, gauge), values in self.readings.items()
            if values[-1] > max(values[: (len(values) + 1) // 2]) + _SLACK[gauge]
        ]
