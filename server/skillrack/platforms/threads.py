"""Ends the processes that one thread of a worker has started."""

import contextlib
import time
from pathlib import Path

import psutil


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
