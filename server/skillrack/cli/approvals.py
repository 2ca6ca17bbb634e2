"""`skillrack approvals`, `approve` and `deny`: the operator's decisions on the calls that wait for a second person."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from skillrack.cli.options import config_options, json_option
from skillrack.cli.output import print_json, print_text
from skillrack.config.source import Config, ConfigSource
from skillrack.reports.commands import command_for
from skillrack.store.approval import OPERATOR

if TYPE_CHECKING:
    from skillrack.store.database import Store

_call_argument = click.argument("call_id", metavar="CALL")


@click.command()
@json_option
@config_options()
def approvals(source: ConfigSource, as_json: bool) -> None:
    """Show the calls that wait for approval."""
    from skillrack.reports.approvals import waiting_for

    config = source.load()
    with _opened(config) as store:
        waiting = waiting_for(OPERATOR, store, config)
    if as_json:
        print_json(waiting)
        return
    for approval in waiting:
        _print_approval(approval)
        expiry = datetime.fromisoformat(approval["expires_at"]).astimezone()
        print_text(
            f"It expires at {expiry:%Y-%m-%d %H:%M}. Run: {command_for(config, 'approve', approval['call_id'])}\n"
        )
    print_text("To refuse one, run `deny` in place of `approve`." if waiting else "No call waits for approval.")


@click.command()
@_call_argument
@json_option
@config_options()
def approve(source: ConfigSource, call_id: str, as_json: bool) -> None:
    """Let a call that waits for approval run, once. CALL is the start of its id."""
    _decide(source.load(), call_id, "approve", reason=None, as_json=as_json)


@click.command()
@_call_argument
@click.option("--reason", metavar="TEXT", help="The caller is told this.")
@json_option
@config_options()
def deny(source: ConfigSource, call_id: str, reason: str | None, as_json: bool) -> None:
    """Refuse a call that waits for approval."""
    _decide(source.load(), call_id, "deny", reason, as_json=as_json)


def _decide(config: Config, call_id: str, decision: str, reason: str | None, *, as_json: bool) -> None:
    from skillrack.reports.approvals import DecisionError, decide

    try:
        with _opened(config) as store:
            decided = decide(OPERATOR, call_id, decision, reason, store, config)
    except DecisionError as error:
        raise click.ClickException(f"{error} See those that wait with: skillrack approvals") from None
    if as_json:
        print_json(decided)
        return
    _print_approval(decided)
    print_text(
        f"It is {decided['status']}. To see how it ends: {command_for(config, 'result', decided['top_call_id'])}"
    )


def _print_approval(approval: dict[str, Any]) -> None:
    from skillrack.reports.approvals import arguments_text

    line = f"{approval['skill']} {approval['version']}, called by {approval['principal'] or 'the local user'}"
    if approval["callers"]:
        line += f" through {' -> '.join(approval['callers'])}"
    print_text(f"{line}:\n{arguments_text(approval)}")


@contextmanager
def _opened(config: Config) -> Iterator["Store"]:
    from skillrack.store.database import Store, StoreError

    try:
        with closing(Store(config)) as store:
            yield store
    except StoreError as error:
        raise click.ClickException(str(error)) from None
