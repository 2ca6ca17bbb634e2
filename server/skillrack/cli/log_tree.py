"""`skillrack log --tree`: finds a call in the log, and draws it with the calls above and below it."""

import re
from collections.abc import Iterator
from datetime import datetime

import click

from skillrack.cli.lookup import read_log
from skillrack.config.source import Config
from skillrack.store.reader import Row


def read_tree(config: Config, id_prefix: str) -> Row:
    """Return the root of the tree that holds the one call with this id prefix. Each call has its `children`."""
    with read_log(config) as reader:
        matches = []
        if re.fullmatch("[0-9a-f]{1,32}", id_prefix):
            matches = reader.with_id_prefix(id_prefix)
        if len(matches) == 1:
            return reader.tree(matches[0])
    subject = "More than one call" if matches else "No call"
    advice = "See the call column of `skillrack log`."
    raise click.ClickException(f'{subject} has an id that starts "{id_prefix}". {advice}')


def draw_tree(root: Row) -> str:
    """Draw a line for each call, with times counted from the start of the root."""
    start = datetime.fromisoformat(root["started_at"])
    lines = [_describe_call(root, start), *_draw_children(root, start, indent="")]
    return "\n".join(lines)


def _draw_children(call: Row, start: datetime, *, indent: str) -> Iterator[str]:
    for child in call["children"]:
        if child is call["children"][-1]:
            branch, child_indent = "└─ ", "   "
        else:
            branch, child_indent = "├─ ", "│  "
        yield indent + branch + _describe_call(child, start)
        yield from _draw_children(child, start, indent=indent + child_indent)


def _describe_call(call: Row, start: datetime) -> str:
    """A line such as "fetch: weather 1.0  ok  at 2.5 ms for 40.1 ms  3fa85f64"."""
    name = f"{call['skill']} {call['version'] or ''}"
    if call["step"]:  # The name of the workflow step that made the call.
        name = f"{call['step']}: {name}"
    outcome = call["error_code"] or call["status"]
    offset = datetime.fromisoformat(call["started_at"]) - start
    times = f"at {offset.total_seconds() * 1000:.1f} ms for {call['duration_ms']:.1f} ms"
    return f"{name.strip()}  {outcome}  {times}  {call['call_id'][:8]}"
