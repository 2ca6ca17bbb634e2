"""`skillrack result`, `cancel` and `resume`: the operator's ways to a call that has outlasted its client or server."""

import math
import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

import anyio
import click

from skillrack.api.errors import SkillError
from skillrack.cli.call import print_outcome
from skillrack.cli.options import config_options, json_option
from skillrack.cli.output import print_text
from skillrack.cli.session import run_with_rack
from skillrack.cli.terminal import fill_form
from skillrack.config.source import ConfigSource

if TYPE_CHECKING:
    from skillrack.calls.outcome import Outcome
    from skillrack.rack import Rack
    from skillrack.store.run import Run

T = TypeVar("T")

# A server looks for ownerless runs once a second. It should have the first chance, since it has the secrets.
_SERVERS_TURN_SECONDS = 2.5
_POLL_SECONDS = 0.1

_call_argument = click.argument("call_id", metavar="CALL")


@click.command()
@_call_argument
@click.option("--wait/--no-wait", default=True, help="Whether to wait for a call that is running. Default: wait.")
@json_option
@config_options()
def result(source: ConfigSource, call_id: str, wait: bool, as_json: bool) -> None:
    """Show the whole result of a background call. CALL is the start of its id."""

    async def fetch(rack: "Rack", run: "Run") -> "Outcome":
        return await _outcome(rack, run, wait=wait, as_json=as_json)

    print_outcome(_with_run(source, call_id, fetch), as_json=as_json)


@click.command()
@_call_argument
@config_options()
def cancel(source: ConfigSource, call_id: str) -> None:
    """Stop a background call, on whichever server it runs. What it has done stands."""
    answer = _with_run(source, call_id, lambda rack, run: rack.results.cancel(run))
    print_text(answer["message"])
    if not answer["cancelled"]:
        sys.exit(1)


@click.command()
@_call_argument
@click.option("--retry", is_flag=True, help="What was cut off had no effect, and may run again.")
@click.option("--skip", is_flag=True, help="It had its effect, and counts as done.")
@json_option
@config_options()
def resume(source: ConfigSource, call_id: str, retry: bool, skip: bool, as_json: bool) -> None:
    """Settle an interrupted call, once you know whether it had its effect. A durable run then goes on."""
    if retry == skip:
        raise click.UsageError("Find out whether it had its effect. Give --skip if it had, and --retry if it had not.")

    async def settle_and_wait(rack: "Rack", run: "Run") -> "Outcome | bool":
        from skillrack.store.settle import settle

        settled = await rack.keeper.with_store(lambda store: settle(store, run.call_id, retry=retry))
        if not settled.effects and not settled.workflows:
            raise click.ClickException(_why_nothing_to_resume(run))
        for effect in settled.effects:
            name = f"{effect.step} ({effect.skill})" if effect.step else effect.skill
            click.echo(f"{name} {'may run again' if retry else 'counts as done'}.", err=as_json)
        if not settled.workflows:
            return True
        for workflow in settled.workflows:
            await _find_server(rack, workflow.call_id)
        return await _outcome(rack, await _run_named(rack, settled.workflows[0].call_id), wait=True, as_json=as_json)

    outcome = _with_run(source, call_id, settle_and_wait)
    if not isinstance(outcome, bool):
        print_outcome(outcome, as_json=as_json)


def _with_run(source: ConfigSource, id_prefix: str, work: Callable[["Rack", "Run"], Awaitable[T]]) -> T:
    async def find_and_work(rack: "Rack") -> T:
        return await work(rack, await _run_named(rack, id_prefix))

    try:
        answer = run_with_rack(source, find_and_work, serving=False)
    except SkillError as error:
        raise click.ClickException(error.message) from None
    if answer is None:  # Ctrl-C, or another signal.
        raise click.Abort
    return answer


async def _run_named(rack: "Rack", id_prefix: str) -> "Run":
    found = await rack.keeper.with_store(lambda store: store.ids_with_prefix(id_prefix.strip().lower()))
    if len(found) > 1:
        raise SkillError(f"Several calls have an id that starts with {id_prefix}. Give more of it.")
    run = await rack.keeper.get(found[0]) if found else None
    if run is None:
        raise SkillError(
            f"No call whose id starts with {id_prefix} is kept. Only background, durable and once_per calls are, and "
            "long results. For any other, see: skillrack log --tree CALL"
        )
    return run


async def _outcome(rack: "Rack", run: "Run", *, wait: bool, as_json: bool) -> "Outcome":
    from skillrack.calls.origin import Callbacks

    if wait and run.status == "running" and run.server_id is None:
        click.echo(f"{run.skill} waits for a server to go on with it. `skillrack serve` starts one.", err=True)
    can_ask = sys.stdin.isatty() and not as_json
    outcome = await rack.results.wait(run, math.inf if wait else 0, Callbacks(ask_user=fill_form if can_ask else None))
    return await rack.results.hand_over(outcome, offset=0, in_parts=False)


async def _find_server(rack: "Rack", call_id: str) -> None:
    """Wait for a server to take an ownerless run over. If none does, go on with it here."""
    deadline = anyio.current_time() + _SERVERS_TURN_SECONDS
    while True:
        run = await rack.keeper.get(call_id)
        if run is None or run.server_id or run.status != "running":
            return
        if anyio.current_time() > deadline:
            await rack.takeover.take_over(run)
            return
        await anyio.sleep(_POLL_SECONDS)


def _why_nothing_to_resume(run: "Run") -> str:
    if run.status == "running":
        return f"{run.skill} is not interrupted. To wait for it, run: skillrack result {run.call_id}"
    return f"Nothing of that call of {run.skill} waits for a decision. `skillrack result {run.call_id}` shows its end."
