"""Passes what a worker prints on to the server's log, line by line, redacted and at a bounded rate."""

import logging
import time
from collections import deque
from collections.abc import Callable

from skillrack import limits

logger = logging.getLogger("skillrack.skill")

_MAX_LINE_BYTES = 256 * limits.KIB
_MAX_LINES_A_SECOND = 200
_MAX_BYTES_A_SECOND = 16 * limits.MIB
_TAIL_LINES = 30


class Output:
    """One worker's stderr."""

    def __init__(self, label: str, redact: Callable[[str], str], *, keeps_tail: bool = False) -> None:
        self._label = label
        self._redact = redact
        self._unfinished_line = b""
        self._is_skipping_line = False
        self._last_lines: deque[bytes] = deque(maxlen=_TAIL_LINES if keeps_tail else 0)
        self._second = 0
        self._lines_this_second = 0
        self._bytes_this_second = 0

    @property
    def is_flooding(self) -> bool:
        """Whether the worker prints so much that reading from it should pause."""
        return self._bytes_this_second > _MAX_BYTES_A_SECOND

    def feed(self, data: bytes) -> None:
        """Log the lines that these bytes complete, as far as the rate allows."""
        lines = self._complete_lines(data)
        self._last_lines += lines
        second = int(time.monotonic())
        if second != self._second:
            self._second = second
            self._lines_this_second = 0
            self._bytes_this_second = 0
        room = _MAX_LINES_A_SECOND - self._lines_this_second
        if room >= 0:  # Below zero, this second's notice has been logged already.
            for line in lines[:room]:
                self._log_bytes(line)
            if len(lines) > room:
                self.log("(more output is left out)")
        self._lines_this_second += len(lines)
        self._bytes_this_second += len(data)

    def tail(self) -> str:
        """The last whole lines, redacted. It is empty without `keeps_tail`."""
        return self._redact("\n".join(line.decode("utf-8", "replace").rstrip() for line in self._last_lines))

    def close(self) -> None:
        """Log a last line that has no line break."""
        if self._unfinished_line and not self._is_skipping_line:
            self._log_bytes(self._unfinished_line)

    def log(self, text: str) -> None:
        logger.info("[%s] %s", self._label, self._redact(text)[: limits.MESSAGE_CHARS])

    def _log_bytes(self, line: bytes) -> None:
        self.log(line.decode("utf-8", "replace").rstrip())

    def _complete_lines(self, data: bytes) -> list[bytes]:
        """The lines that end in these bytes. A very long line is dropped whole: a cut could fall inside a secret."""
        *lines, self._unfinished_line = (self._unfinished_line + data).split(b"\n")
        if lines and self._is_skipping_line:
            del lines[0]
            self._is_skipping_line = False
        if len(self._unfinished_line) > _MAX_LINE_BYTES:
            if not self._is_skipping_line:
                lines.append(b"(a very long line is left out)")
            self._unfinished_line = b""
            self._is_skipping_line = True
        return lines
