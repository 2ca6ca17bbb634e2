import contextlib
import json
import re
import time
from collections import deque
from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from skillrack.cli.options import as_json, read_log, with_source, with_times
from skillrack.cli.output import say, say_json, say_table
from skillrack.config.source import Config, ConfigSource

if TYPE_CHECKING:
    from skillrack.store.reader import Where

Row = dict[str, Any]

_ROWS_IN_TABLE = 50
_ROWS_BEFORE_FOLLOWING = 10
_POLL_SECONDS = 0.25
# PostgreSQL can commit rows out of the order of their ids, so each poll looks again from where an earlier one did.
_POLLS_BACK = 8


@click.command()
@click.option("--skill", metavar="NAME", help="Only calls to this skill.")
@click.option("--version", metavar="VERSION")
@click.option("--session", metavar="ID")
@click.option("--status", type=click.Choice(["ok", "error", "cancelled"], case_sensitive=False))
@with_times
@click.option(
    "--limit", type=click.IntRange(1, 2**31), help=f"The latest N. Default: {_ROWS_IN_TABLE}; with --json, all."
)
@click.option("--follow", "-f", is_flag=True, help="Go on printing calls as they end. With --json, one object a line.")
@click.option("--tree", metavar="CALL", help="Draw the tree of the call whose id starts so.")
@as_json
@with_source()
def log(
    source: ConfigSource,
    session: str | None,
    limit: int | None,
    follow: bool,
    tree: str | None,
    as_json: bool,
    **equal: Any,
) -> None:
    """Show the call log, oldest first."""
    from skillrack.store.reader import Where

    config, where = source.load(), Where(session_id=session, **equal)
    if tree is not None:
        if follow or limit or where != Where():
            raise click.UsageError("--tree takes no filter, and cannot follow.")
        top = _tree(config, tree.strip().lower())
        if as_json:
            say_json(top)
        else:
            say("\n".join(_drawn(top, _moment(top), "", "")))
    elif follow:
        with contextlib.suppress(KeyboardInterrupt):
            for row in _followed(config, where, limit or _ROWS_BEFORE_FOLLOWING):
                say(json.dumps(row) if as_json else "  ".join(cell or "-" for cell in _cells(row)))
    else:
        with read_log(config) as reader:
            rows = reader.latest(limit or (None if as_json else _ROWS_IN_TABLE), *where.conditions())
        if as_json:
            say_json(rows)
        elif rows:
            say_table(["time", "call", "parent", "skill", "version", "outcome", "ms", "session"], map(_cells, rows))
        else:
            say("No calls are recorded." if where == Where() else "No such calls are recorded.")


def _moment(row: Row) -> datetime:
    return datetime.fromisoformat(row["started_at"])


def _cells(row: Row) -> list[str | None]:
    ids = row["call_id"][:8], (row["parent_id"] or "")[:8]
    outcome = row["error_code"] or row["status"], f"{row['duration_ms']:.1f}"
    return [
        f"{_moment(row).astimezone():%Y-%m-%d %H:%M:%S}",
        *ids,
        row["skill"],
        row["version"],
        *outcome,
        row["session_id"],
    ]


def _tree(config: Config, prefix: str) -> Row:
    with read_log(config) as reader:
        found = reader.starting(prefix) if re.fullmatch("[0-9a-f]{1,32}", prefix) else []
        if len(found) != 1:
            count = "More than one call has" if found else "No call has"
            raise click.ClickException(f'{count} an id that starts "{prefix}". See the call column of `skillrack log`.')
        return reader.tree(found[0])


def _drawn(row: Row, start: datetime, branch: str, stem: str) -> Iterator[str]:
    name = f"{row['step'] + ': ' if row['step'] else ''}{row['skill']} {row['version'] or ''}".strip()
    times = f"at {(_moment(row) - start).total_seconds() * 1000:.1f} ms for {row['duration_ms']:.1f} ms"
    yield f"{branch}{name}  {row['error_code'] or row['status']}  {times}  {row['call_id'][:8]}"
    for child in row["children"]:
        is_last = child is row["children"][-1]
        yield from _drawn(child, start, stem + ("└─ " if is_last else "├─ "), stem + ("   " if is_last else "│  "))


def _followed(config: Config, where: "Where", backlog: int) -> Iterator[Row]:
    from skillrack.store.reader import reading
    from skillrack.store.store import StoreError
    from skillrack.store.tables import calls

    with read_log(config) as reader:
        marks = deque([reader.last_id()], _POLLS_BACK if config.settings.log.url else 1)
        yield from reader.latest(backlog, calls.c.id <= marks[0], *where.conditions())
    seen, trouble = set[int](), None
    while True:
        time.sleep(_POLL_SECONDS)
        try:
            with reading(config) as reader:
                if (last := reader.last_id()) < marks[-1]:  # The log was replaced.
                    marks.extend([0] * _POLLS_BACK)
                    seen.clear()
                found = [each for each in reader.after(marks[0], *where.conditions()) if each[0] not in seen]
        except StoreError as error:
            if trouble is None:
                click.echo(f"{error} Waiting for it.", err=True)
            trouble = error
            continue
        marks.append(last)
        seen, trouble = {row_id for row_id in (*seen, *dict(found)) if row_id > marks[0]}, None
        yield from dict(found).values()
