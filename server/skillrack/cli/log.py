from datetime import datetime

import click

from skillrack.cli.options import as_json, read_log, with_source
from skillrack.cli.output import say, say_json, say_table
from skillrack.config.source import Source

_ROWS_IN_TABLE = 50


@click.command()
@click.option("--skill", metavar="NAME", help="Only calls to this skill.")
@click.option("--status", type=click.Choice(["ok", "error", "cancelled"], case_sensitive=False))
@click.option(
    "--limit", type=click.IntRange(1, 2**31), help=f"The latest N. Default: {_ROWS_IN_TABLE}; with --json, all."
)
@as_json
@with_source()
def log(source: Source, skill: str | None, status: str | None, limit: int | None, as_json: bool) -> None:
    """Show the call log, oldest first."""
    with read_log(source.load()) as reader:
        records = reader.latest(limit or (None if as_json else _ROWS_IN_TABLE), skill=skill, status=status)
    if as_json:
        say_json(records)
    elif not records:
        say("No calls are recorded.")
    else:
        rows = (
            [
                f"{datetime.fromisoformat(record['started_at']).astimezone():%Y-%m-%d %H:%M:%S}",
                record["call_id"][:8],
                (record["parent_id"] or "")[:8],
                record["skill"],
                record["version"],
                record["error_code"] or record["status"],
                f"{record['duration_ms']:.1f}",
            ]
            for record in records
        )
        say_table(["time", "call", "parent", "skill", "version", "outcome", "ms"], rows)
