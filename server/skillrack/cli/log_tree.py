"""`skillrack log --tree`: finds a call in the log, and draws it with the calls above and below it, and their errors."""

from collections.abc import Iterator
from datetime import datetime

import click

from skillrack.cli.lookup import read_log
from skillrack.cli.titles import SkillLabels
from skillrack.config.source import Config
from skillrack.reports.outcomes import outcome_of, with_script_error
from skillrack.store.reader import Row

_MAX_TRACEBACKS = 3
# By the log's `payload` column, why a failed call has no message.
_NO_MESSAGE = {
    "none": "(The log is set to record no messages.)",
    "pruned": "(Its message has been erased for its age.)",
    "partial": "(Its message was too long to record.)",
}


def read_tree(config: Config, id_prefix: str) -> Row:
    """Return the root of the tree that holds the one call with this id prefix. Each call has its `children`."""
    with read_log(config) as reader:
        matches = reader.with_id_prefix(id_prefix)
        if len(matches) == 1:
            return reader.tree(matches[0])
    subject = "More than one call" if matches else "No call"
    advice = "See the call column of `skillrack log`."
    raise click.ClickException(f'{subject} has an id that starts "{id_prefix}". {advice}')


def as_shown(call: Row, labels: SkillLabels) -> Row:
    """Return a tree as it is drawn, with titles in its skills' names and with its failed scripts' errors."""
    children = [as_shown(child, labels) for child in call["children"]]
    return {**with_script_error(call), "skill": labels.of(call["skill"]), "children": children}


def draw_tree(root: Row) -> str:
    """Draw a line for each call, with its error below it. Times are counted from the start of the root."""
    start = datetime.fromisoformat(root["started_at"])
    lines = [_describe_call(root, start), *_draw_below(root, start, indent="")]
    return "\n".join(lines)


def draw_tracebacks(root: Row, id_prefix: str) -> Iterator[str]:
    """Yield the first few different tracebacks in a tree, each under a heading.

    That of the call with this id prefix comes first, and then those of the failures that reached the root.
    """
    calls = [call for call in _failures_first(root) if call["traceback"]]
    calls.sort(key=lambda call: not call["call_id"].startswith(id_prefix))
    first_calls: dict[str, Row] = {}
    for call in calls:
        first_calls.setdefault(call["traceback"], call)

    distinct = list(first_calls.values())
    for call in distinct[:_MAX_TRACEBACKS]:
        yield f"{_name_of(call)} failed in call {call['call_id'][:8]}:\n{call['traceback'].rstrip()}"
    left_out = len(distinct) - _MAX_TRACEBACKS
    if left_out > 0:
        yield f"Tracebacks not shown: {left_out}. To see one, give --tree the id of its call."


def _failures_first(call: Row) -> Iterator[Row]:
    """Yield a call and all below it. The last child that failed comes first, since that is what ends a caller."""
    yield call
    latest_first = reversed(call["children"])
    for child in sorted(latest_first, key=lambda child: child["status"] != "error"):
        yield from _failures_first(child)


def _draw_below(call: Row, start: datetime, *, indent: str) -> Iterator[str]:
    """Draw a call's error, and then its children."""
    error_indent = "│  " if call["children"] else "   "
    for line in _error_of(call).splitlines():
        yield f"{indent}{error_indent}{line}".rstrip()
    for child in call["children"]:
        if child is call["children"][-1]:
            branch, child_indent = "└─ ", "   "
        else:
            branch, child_indent = "├─ ", "│  "
        yield indent + branch + _describe_call(child, start)
        yield from _draw_below(child, start, indent=indent + child_indent)


def _describe_call(call: Row, start: datetime) -> str:
    """A line such as "fetch: weather 1.0  ok  at 2.5 ms for 40.1 ms  3fa85f64"."""
    offset = datetime.fromisoformat(call["started_at"]) - start
    times = f"at {offset.total_seconds() * 1000:.1f} ms for {call['duration_ms']:.1f} ms"
    return f"{_name_of(call)}  {outcome_of(call)}  {times}  {call['call_id'][:8]}"


def _name_of(call: Row) -> str:
    name = f"{call['skill']} {call['version'] or ''}".strip()
    if call["step"]:  # The name of the workflow step that made the call.
        return f"{call['step']}: {name}"
    return name


def _error_of(call: Row) -> str:
    """A failed call's message, or why the log has none. It is empty for any other call."""
    if outcome_of(call) in ("ok", "cancelled"):
        return ""
    message: str | None = call["error_message"]
    return message or _NO_MESSAGE.get(call["payload"], "")
