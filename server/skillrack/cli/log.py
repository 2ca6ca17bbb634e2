"""`skillrack log`: shows recorded calls as a table, as they end, or as the tree of one call."""

import contextlib
import json
from datetime import datetime
from typing import TYPE_CHECKING

import click

from skillrack.cli.lookup import read_log
from skillrack.cli.options import config_options, json_option, principal_option, time_range_options
from skillrack.cli.output import print_json, print_table, print_text
from skillrack.cli.titles import SkillLabels, logged_name
from skillrack.config.source import Config, ConfigSource
from skillrack.reports.outcomes import outcome_of

if TYPE_CHECKING:
    from skillrack.store.reader import CallFilter, Row

_ROWS_IN_TABLE = 50
_ROWS_BEFORE_FOLLOWING = 10
_HEADINGS = ["time", "call", "parent", "skill", "version", "outcome", "ms", "session"]


@click.command()
@click.option("--skill", metavar="NAME", help="Only calls to this skill.")
@click.option("--version", metavar="VERSION")
@click.option("--session", metavar="ID")
@principal_option
@click.option("--status", type=click.Choice(["ok", "error", "cancelled", "interrupted"], case_sensitive=False))
@time_range_options
@click.option(
    "--limit", type=click.IntRange(1, 2**31), help=f"The latest N. Default: {_ROWS_IN_TABLE}; with --json, all."
)
@click.option("--follow", "-f", is_flag=True, help="Go on printing calls as they end. With --json, one object a line.")
@click.option("--tree", metavar="CALL", help="Draw the tree of the call whose id starts so, with its errors.")
@json_option
@config_options()
def log(
    source: ConfigSource,
    skill: str | None,
    version: str | None,
    session: str | None,
    principal: str | None,
    status: str | None,
    since: float | None,
    until: float | None,
    limit: int | None,
    follow: bool,
    tree: str | None,
    as_json: bool,
) -> None:
    """Show the call log, oldest first."""
    from skillrack.store.reader import CallFilter

    config = source.load()
    skill = logged_name(skill, source)
    where = CallFilter(
        skill=skill, version=version, session_id=session, principal=principal, status=status, since=since, until=until
    )
    labels = SkillLabels(source)
    if tree is not None:
        if follow or limit or where.conditions():
            raise click.UsageError("--tree takes no filter, and cannot follow.")
        _show_tree(config, tree.strip().lower(), labels, as_json=as_json)
    elif follow:
        _show_as_they_end(config, where, limit, labels, as_json=as_json)
    else:
        _show_latest(config, where, limit, labels, as_json=as_json)


def _show_latest(config: Config, where: "CallFilter", limit: int | None, labels: SkillLabels, *, as_json: bool) -> None:
    if limit is None and not as_json:
        limit = _ROWS_IN_TABLE
    with read_log(config) as reader:
        calls = reader.latest(limit, *where.conditions())

    if as_json:
        print_json(calls)
    elif any(call["principal"] for call in calls):
        print_table([*_HEADINGS, "principal"], [[*_cells(call, labels), call["principal"]] for call in calls])
    elif calls:
        print_table(_HEADINGS, [_cells(call, labels) for call in calls])
    elif where.conditions():
        print_text("No such calls are recorded.")
    else:
        print_text("No calls are recorded.")


def _show_as_they_end(
    config: Config, where: "CallFilter", limit: int | None, labels: SkillLabels, *, as_json: bool
) -> None:
    """Print the latest calls, and then each new one, until Ctrl-C."""
    from skillrack.cli.log_follow import follow_calls

    with contextlib.suppress(KeyboardInterrupt):
        for call in follow_calls(config, where, backlog=limit or _ROWS_BEFORE_FOLLOWING):
            if as_json:
                print_text(json.dumps(call))
            else:
                print_text("  ".join(cell or "-" for cell in _cells(call, labels)))


def _show_tree(config: Config, id_prefix: str, labels: SkillLabels, *, as_json: bool) -> None:
    from skillrack.cli.log_tree import as_shown, draw_tracebacks, draw_tree, read_tree

    root = read_tree(config, id_prefix)
    if as_json:
        print_json(root)
        return
    root = as_shown(root, labels)
    print_text(draw_tree(root))
    for traceback in draw_tracebacks(root, id_prefix):
        print_text(f"\n{traceback}")


def _cells(call: "Row", labels: SkillLabels) -> list[str | None]:
    """A call's cells, under `_HEADINGS`. The time is local, and the ids are shortened."""
    started_at = datetime.fromisoformat(call["started_at"]).astimezone()
    parent_id = call["parent_id"] or ""
    return [
        f"{started_at:%Y-%m-%d %H:%M:%S}",
        call["call_id"][:8],
        parent_id[:8],
        labels.of(call["skill"]),
        call["version"],
        outcome_of(call),
        f"{call['duration_ms']:.1f}",
        call["session_id"],
    ]
