"""Shows a progress bar on stderr while a command fetches or installs."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from skillrack.cli.output import escape_controls, print_stderr
from skillrack.sources.progress import ShowProgress

_MAX_LABEL_CHARS = 70


@contextmanager
def progress_bar() -> Iterator[ShowProgress]:
    """With no terminal, each stage is printed as a line."""
    if not sys.stderr.isatty():
        yield _line_printer()
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)

        def show(label: str, done: float, total: float | None) -> None:
            bar.update(task, description=escape_controls(label[:_MAX_LABEL_CHARS]), completed=done, total=total)

        yield show


def _line_printer() -> ShowProgress:
    printed: set[str] = set()

    def show(label: str, done: float, total: float | None) -> None:
        stage, _, _ = label.partition(":")  # Details follow a colon.
        if stage not in printed:
            printed.add(stage)
            print_stderr(f"{stage}...")

    return show
