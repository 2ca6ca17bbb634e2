"""Sends Python's log messages to stderr, without ever making the caller wait."""

import contextlib
import logging
import os
import queue
import threading
from collections.abc import Iterator

from skillrack.cli.output import escape_controls

_MAX_QUEUED_LINES = 10_000
_STDERR = 2


@contextlib.contextmanager
def logging_to_stderr() -> Iterator[None]:
    """Print log messages on stderr during the block: skillrack's own from the INFO level up."""
    handler = _BackgroundHandler()
    handler.start()
    logging.getLogger().addHandler(handler)
    logging.getLogger("skillrack").setLevel(logging.INFO)
    try:
        yield
    finally:
        handler.stop()


class _BackgroundHandler(logging.Handler):
    """Writes log lines from a thread, and drops new ones while too many are waiting.

    A client that never reads the server's stderr must not freeze the server.
    """

    def __init__(self) -> None:
        super().__init__()
        self._lines: queue.Queue[str | None] = queue.Queue(_MAX_QUEUED_LINES)
        """None tells the thread to end."""
        self._thread = threading.Thread(target=self._write_lines, name="stderr", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Let the thread write what is queued, but give up on it if stderr is stuck."""
        with contextlib.suppress(queue.Full):
            self._lines.put(None, timeout=1)
        self._thread.join(timeout=1)

    def emit(self, record: logging.LogRecord) -> None:
        line = f"{self.format(record)}\n"
        if record.levelno > logging.INFO:
            line = f"{record.levelname.lower()}: {line}"
        with contextlib.suppress(queue.Full):
            self._lines.put_nowait(line)

    def _write_lines(self) -> None:
        while True:
            line = self._lines.get()
            if line is None:
                return
            unwritten = escape_controls(line).encode("utf-8", "replace")
            # Not through sys.stderr: a write that is stuck would hold its lock when Python exits.
            with contextlib.suppress(OSError):
                while unwritten:
                    count = os.write(_STDERR, unwritten)
                    unwritten = unwritten[count:]
