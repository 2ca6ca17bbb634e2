"""A small process that cleans up after workers. It outlives the server by a moment, even after SIGKILL.

The server tells it of each worker as it starts and ends, in lines of JSON: `{token: [pid, home]}` or `{token: null}`.
When the pipe closes, the server has gone, and every worker must end.
"""

import contextlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Mapping
from typing import NamedTuple

from skillrack.files import remove_folder
from skillrack.platforms.current import launcher

_CLOSE_SECONDS = 5
_REMOVAL_ATTEMPTS = 10


class _Worker(NamedTuple):
    """What there is to clean up after one worker."""

    pid: int
    home: str | None


class Reaper:
    """The server's handle on the reaper's process, which is started when it is first needed."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._live: dict[str, _Worker] = {}

    def started(self, token: str, pid: int, home: str | None) -> None:
        """Make sure that a process tree ends with the server. Raises `OSError` if that cannot be done.

        `token` is the random text in the tree's environment, by which processes that leave the tree are found.
        `home` is the folder to remove afterwards, if there is one.
        """
        self._live[token] = _Worker(pid, home)
        self._send({token: self._live[token]})

    def ended(self, token: str) -> None:
        """Have a finished worker's stray children killed and its home folder removed."""
        if self._live.pop(token, None):
            with contextlib.suppress(OSError):
                self._send({token: None})

    def close(self) -> None:
        """Close the pipe, and wait for the reaper to clean up what is left."""
        self._live.clear()
        if self._process:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.communicate(timeout=_CLOSE_SECONDS)

    def _send(self, changes: Mapping[str, _Worker | None]) -> None:
        if self._process is None or self._process.poll() is not None:
            self._process = _start_process()
            changes = {**self._live, **changes}  # A new reaper knows of no worker yet.
        assert self._process.stdin
        self._process.stdin.write(json.dumps(changes).encode() + b"\n")


def _start_process() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        launcher().python_command(__name__),
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        cwd=os.path.abspath(os.sep),
        env=launcher().environment(home=os.devnull, token="reaper"),
        **launcher().popen_options(),
    )


def main() -> None:
    """The program of the reaper's process."""
    platform = launcher()  # Loaded now: the server's files may be gone by the time that it is needed.
    live: dict[str, _Worker] = {}
    unread = b""
    while chunk := os.read(sys.stdin.fileno(), 1 << 16):
        *lines, unread = (unread + chunk).split(b"\n")
        ended = {}
        for line in lines:
            for token, worker in json.loads(line).items():
                if worker:
                    live[token] = _Worker(*worker)
                elif token in live:
                    ended[token] = live.pop(token)
        _clean_up(ended)
    for worker in live.values():
        platform.kill_abandoned(worker.pid)
    _clean_up(live)


def _clean_up(workers: dict[str, _Worker]) -> None:
    if workers:
        launcher().kill_strays(set(workers))
        _remove_folders([worker.home for worker in workers.values() if worker.home])


def _remove_folders(folders: list[str]) -> None:
    """Remove folders, trying again for a moment: Windows keeps one until the last process in it has gone."""
    for _ in range(_REMOVAL_ATTEMPTS):
        for folder in folders:
            remove_folder(folder)
        if not any(map(os.path.exists, folders)):
            return
        time.sleep(0.1)
