"""Runs one child process to its end, and collects what it prints."""

import contextlib
import errno
import os
import subprocess
import threading
from collections.abc import Callable
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any

from skillrack import limits
from skillrack.api.errors import SkillError
from skillrack.platforms.current import worker_side

_MAX_OUTPUT_BYTES = 64 * limits.KIB


def run_child(
    command: list[str] | str, cwd: Path, variables: dict[str, str], stdin: str, max_result: int | None = None
) -> dict[str, Any]:
    """Returns its `exit_code`, `stdout` and `stderr`, and whether either was `truncated`.

    With `max_result`, stdout is never cut. A child that prints more bytes is ended, and `SkillError` is raised.
    """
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
        stdout = _CappedOutput(child.stdout, max_result, tree.kill) if max_result else _CappedOutput(child.stdout)
        stderr = _CappedOutput(child.stderr)
        exit_code = _wait(child)
    finally:
        tree.kill()  # Whatever it left running.
    printed = stdout.text()
    if max_result and stdout.is_cut:
        message = f"The program printed more than {limits.size(max_result)}, and was stopped. Ask for less at a time."
        raise SkillError(message, code="too_large")
    return {
        "exit_code": exit_code,
        "stdout": printed,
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

    def __init__(
        self, pipe: IO[bytes] | None, max_bytes: int = _MAX_OUTPUT_BYTES, on_cut: Callable[[], None] = lambda: None
    ) -> None:
        self._max_bytes = max_bytes
        self._on_cut = on_cut
        self._kept = bytearray()
        self.is_cut = False
        self._thread = threading.Thread(target=self._drain, args=(pipe,), daemon=True)
        self._thread.start()

    def _drain(self, pipe: IO[bytes]) -> None:
        with pipe:
            while chunk := os.read(pipe.fileno(), 1 << 16):
                if not self.is_cut:
                    self._kept += chunk
                    self.is_cut = len(self._kept) > self._max_bytes
                    if self.is_cut:
                        self._on_cut()

    def text(self) -> str:
        self._thread.join(timeout=1)  # Something that the script left running may hold the pipe open.
        kept = self._kept[: self._max_bytes]
        if self.is_cut:  # Cut at the end of a line if one is near, since half a secret would slip past redaction.
            end_of_last_line = kept.rfind(b"\n") + 1
            kept = kept[: max(end_of_last_line, self._max_bytes // 2)]
        # On Windows, CRLF would also hide a secret of several lines from redaction.
        return kept.decode("utf-8", "replace").replace(os.linesep, "\n")
