"""A small process that cleans up after workers. It outlives the server by a moment, even after SIGKILL.

The server tells it of each worker as it starts and ends. When the pipe closes, every worker must end.
On Windows their Job Objects see to that, and only their folders are left to remove.
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time

from skillrack.platforms.launch import TOKEN_VARIABLE, environment, own_group, python_command
from skillrack.platforms.process_tree import ProcessTree

_SWEEPS = 20
_REMOVALS = 10


class Reaper:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._live: dict[str, tuple[int, str | None]] = {}

    def started(self, token: str, pid: int, folder: str | None) -> None:
        self._live[token] = pid, folder
        self._tell({token: self._live[token]})

    def ended(self, token: str) -> None:
        if self._live.pop(token, None):
            with contextlib.suppress(OSError):
                self._tell({token: None})

    def close(self) -> None:
        self._live.clear()
        if self._process:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.communicate(timeout=5)

    def _tell(self, news: dict[str, tuple[int, str | None] | None]) -> None:
        if self._process is None or self._process.poll() is not None:
            self._process = subprocess.Popen(
                python_command(__name__),
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                cwd=os.path.abspath(os.sep),
                env=environment(os.devnull, "reaper"),
                **own_group(),
            )
            news = {**self._live, **news}
        assert self._process.stdin
        self._process.stdin.write(json.dumps(news).encode() + b"\n")


def main() -> None:
    live: dict[str, tuple[int, str | None]] = {}
    unread = b""
    while chunk := os.read(sys.stdin.fileno(), 1 << 16):
        *lines, unread = (unread + chunk).split(b"\n")
        ended = {}
        for line in lines:
            for token, worker in json.loads(line).items():
                if worker:
                    live[token] = worker
                elif token in live:
                    ended[token] = live.pop(token)
        _clean(ended)
    if sys.platform != "win32":
        for pid, _ in live.values():
            ProcessTree(pid).kill()
    _clean(live)


def _clean(workers: dict[str, tuple[int, str | None]]) -> None:
    if workers and sys.platform != "win32":
        _kill_marked(set(workers))
    _remove([folder for _, folder in workers.values() if folder])


def _kill_marked(tokens: set[str]) -> None:
    """Kill the children that left their worker's process group. They still carry its token in their environment."""
    import psutil

    for _ in range(_SWEEPS):
        found = False
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                if process.environ().get(TOKEN_VARIABLE) in tokens:
                    process.kill()
                    found = True
        if not found:
            return


def _remove(folders: list[str]) -> None:
    """Remove folders, trying again for a moment: Windows keeps one until the last process in it has gone."""
    for _ in range(_REMOVALS):
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
        if not any(map(os.path.exists, folders)):
            return
        time.sleep(0.1)
