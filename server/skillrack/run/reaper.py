"""A small process that cleans up after workers. It outlives the server by a moment, even after SIGKILL.

The server tells it of each worker as it starts and ends. When the pipe closes, every worker has ended.
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys

from skillrack.run.launch import TOKEN_VARIABLE, environment, kill_group, own_group, python_command

_SWEEPS = 20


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
    for pid, _ in live.values():
        kill_group(pid)
    _clean(live)


def _clean(workers: dict[str, tuple[int, str | None]]) -> None:
    """A child that left its worker's process group still carries the worker's token in its environment."""
    for _ in range(_SWEEPS if workers else 0):
        import psutil

        found = False
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                if process.environ().get(TOKEN_VARIABLE) in workers:
                    process.kill()
                    found = True
        if not found:
            break
    for _, folder in workers.values():
        if folder:
            shutil.rmtree(folder, ignore_errors=True)
