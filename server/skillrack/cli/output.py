"""Prints text, JSON and tables for the commands.

Much of the text comes from skills. Its control characters are escaped, so that it cannot steer the terminal.
"""

import json
import re
import sys
from collections.abc import Iterable, Sequence

import click

# Every control character but tab and line feed, and those that change the direction of writing.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# So wide that a row stays on one line, for grep.
_PIPE_WIDTH = 10_000


def escape_controls(text: str) -> str:
    """Write each control character as Python would in a string literal. CRLF becomes a plain line break."""
    text = text.replace("\r\n", "\n")
    return _CONTROLS.sub(lambda match: repr(match[0])[1:-1], text)


def print_text(text: object = "") -> None:
    """Print to stdout, with control characters escaped."""
    click.echo(escape_controls(str(text)))


def print_stderr(text: str = "", *, newline: bool = True) -> None:
    """Print to stderr, with control characters escaped."""
    click.echo(escape_controls(text), nl=newline, err=True)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, ensure_ascii=False, indent=2))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns with no borders. A cell that is None stays empty."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        # Rich would read markup in a plain string, but not in a `Text`.
        cells = [Text(_cell_text(value)) for value in row]
        table.add_row(*cells)

    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    with console.capture() as captured:
        console.print(table)
    lines = captured.get().splitlines()
    click.echo("\n".join(line.rstrip() for line in lines))


def _cell_text(value: object) -> str:
    if value is None:
        return ""
    return escape_controls(str(value))


def short_query(query: str) -> str:
    """Fit a search query on one line of a report."""
    return " ".join(query.split())[:100]
