"""Runs one child process to its end, and collects what it prints."""

import contextlib
import errno
import os
import subprocess
import threading
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any

from skillrack import limits
from skillrack.api.errors import SkillError
from skillrack.platforms.current import worker_side

_MAX_OUTPUT_BYTES = 64 * limits.KIB


def run_child(command: list[str] | str, cwd: Path, variables: dict[str, str], stdin: str) -> dict[str, Any]:
    """Returns its `exit_code`, `stdout` and `stderr`, and whether either was `truncated`."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    if not stdin:
        pipes["stdin"] = subprocess.DEVNULL
    try:
        child, tree = worker_side().start_script(command, cwd=cwd, env=variables, **pipes)
    except OSError as error:
        if error.errno != errno.E2BIG:
            raise
        raise SkillError("That is too long for a command line. Pass the text as `stdin`.", "too_large") from None
    try:
        if child.stdin:
            threading.Thread(target=_feed, args=(child.stdin, stdin), daemon=True).start()
        stdout = _CappedOutput(child.stdout)
        stderr = _CappedOutput(child.stderr)
        exit_code = _wait(child)
    finally:
        tree.kill()  # Whatever it left running.
    return {
        "exit_code": exit_code,
        "stdout": stdout.text(),
        "stderr": stderr.text(),
        "truncated": stdout.is_cut or stderr.is_cut,
    }


def _feed(pipe: IO[bytes], text: str) -> None:
    with contextlib.suppress(OSError), pipe:  # The child need not read it all.
        pipe.write(text.encode())


def _wait(child: subprocess.Popen[bytes]) -> int:
    """Wait for the exit code in short steps, since a cancellation reaches this thread only between lines."""
    exit_codes: SimpleQueue[int] = SimpleQueue()
    threading.Thread(target=lambda: exit_codes.put(child.wait()), daemon=True).start()
    while True:
        with contextlib.suppress(Empty):
            return exit_codes.get(timeout=0.05)


class _CappedOutput:
    """Reads a pipe to its end on a thread, and keeps the start of it."""

    def __init__(self, pipe: IO[bytes] | None) -> None:
        self._kept = b""
        self.is_cut = False
        self._thread = threading.Thread(target=self._drain, args=(pipe,), daemon=True)
        self._thread.start()

    def _drain(self, pipe: IO[bytes]) -> None:
        with pipe:
            while chunk := os.read(pipe.fileno(), 1 << 16):
                if not self.is_cut:
                    self._kept += chunk
                    self.is_cut = len(self._kept) > _MAX_OUTPUT_BYTES

    def text(self) -> str:
        self._thread.join(timeout=1)  # Something that the script left running may hold the pipe open.
        kept = self._kept[:_MAX_OUTPUT_BYTES]
        if self.is_cut:  # Cut at the end of a line if one is near, since half a secret would slip past redaction.
            end_of_last_line = kept.rfind(b"\n") + 1
            kept = kept[: max(end_of_last_line, _MAX_OUTPUT_BYTES // 2)]
        # On Windows, CRLF would also hide a secret of several lines from redaction.
        return kept.decode("utf-8", "replace").replace(os.linesep, "\n")
