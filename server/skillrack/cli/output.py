"""What commands print. Text from skills is never allowed to steer the terminal."""

import contextlib
import json
import logging
import os
import queue
import re
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence

import click

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_WAITING_LINES = 10_000


def harmless(text: str) -> str:
    return _CONTROLS.sub(lambda match: repr(match[0])[1:-1], text.replace("\r\n", "\n"))


def say(text: object = "") -> None:
    click.echo(harmless(str(text)))


def say_json(value: object) -> None:
    click.echo(json.dumps(value, ensure_ascii=False, indent=2))


def say_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(Text(harmless("" if cell is None else str(cell))) for cell in row))
    # Into a pipe, a row stays on one line for grep.
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    with console.capture() as captured:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))


class _Stderr(logging.Handler):
    """Writes from a thread: a client that never reads our stderr must not freeze the server."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: queue.Queue[str | None] = queue.Queue(_WAITING_LINES)
        self.thread = threading.Thread(target=self._write, name="stderr", daemon=True)

    def emit(self, record: logging.LogRecord) -> None:
        level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        with contextlib.suppress(queue.Full):
            self.lines.put_nowait(f"{level}{self.format(record)}\n")

    def _write(self) -> None:
        while (line := self.lines.get()) is not None:
            rest = harmless(line).encode("utf-8", "replace")
            with contextlib.suppress(OSError):
                while rest:  # Not through sys.stderr, whose lock a stuck write would hold at exit.
                    rest = rest[os.write(2, rest) :]


@contextlib.contextmanager
def logging_to_stderr() -> Iterator[None]:
    handler = _Stderr()
    handler.thread.start()
    logging.getLogger().addHandler(handler)
    logging.getLogger("skillrack").setLevel(logging.INFO)
    try:
        yield
    finally:
        with contextlib.suppress(queue.Full):
            handler.lines.put(None, timeout=1)
        handler.thread.join(1)
