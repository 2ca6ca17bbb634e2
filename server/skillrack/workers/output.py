"""Passes what a worker prints on to the server's log, line by line, redacted and at a bounded rate."""

import logging
import time
from collections.abc import Callable

from skillrack import limits

logger = logging.getLogger("skillrack.skill")

_LINE_BYTES = 256 * limits.KIB
_LINES_A_SECOND = 200
_BYTES_A_SECOND = 16 * limits.MIB


class Output:
    def __init__(self, label: str, redact: Callable[[str], str]) -> None:
        self._label = label
        self._redact = redact
        self._unfinished = b""
        self._skips_line = False
        self._second = self._lines = self._bytes = 0

    def take(self, data: bytes) -> bool:
        """Returns whether the worker prints so much that reading from it should pause."""
        *lines, self._unfinished = (self._unfinished + data).split(b"\n")
        if lines and self._skips_line:
            lines, self._skips_line = lines[1:], False
        if len(self._unfinished) > _LINE_BYTES:
            # Dropped whole: a cut could fall inside a secret.
            lines += [] if self._skips_line else [b"(a very long line is left out)"]
            self._unfinished, self._skips_line = b"", True
        if (second := int(time.monotonic())) != self._second:
            self._second, self._lines, self._bytes = second, 0, 0
        room = max(0, _LINES_A_SECOND - self._lines)
        for line in lines[:room]:
            self._write(line)
        if self._lines <= _LINES_A_SECOND < self._lines + len(lines):
            self._write(b"(more output is left out)")
        self._lines += len(lines)
        self._bytes += len(data)
        return self._bytes > _BYTES_A_SECOND

    def close(self) -> None:
        if self._unfinished and not self._skips_line:
            self._write(self._unfinished)

    def write(self, text: str) -> None:
        logger.info("[%s] %s", self._label, self._redact(text)[: limits.MESSAGE_CHARS])

    def _write(self, line: bytes) -> None:
        self.write(line.decode("utf-8", "replace").rstrip())
