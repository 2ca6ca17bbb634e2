import asyncio
import os
import sys
import threading
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

import click

from skillrack import jsontext, limits
from skillrack.cli.options import as_json, with_source
from skillrack.cli.output import harmless, say, say_json
from skillrack.cli.session import with_rack
from skillrack.config.source import Source
from skillrack.problems import read_text

if TYPE_CHECKING:
    from skillrack.call.outcome import Outcome
    from skillrack.rack import Rack


def _arguments(context: click.Context, option: click.Parameter, text: str) -> dict[str, Any]:
    try:
        if text == "-":
            text = sys.stdin.buffer.read(limits.REQUEST_BYTES).decode("utf-8-sig")
        elif text.startswith("@"):
            text = read_text(text[1:], limits.REQUEST_BYTES)
        arguments = jsontext.decode(text)
    except ValueError as error:
        raise click.BadParameter(f"not valid JSON: {error}. If your shell eats quotes, use --args @FILE.") from None
    if not isinstance(arguments, dict):
        raise click.BadParameter('must be a JSON object, such as \'{"name": "Ada"}\'.')
    return arguments


async def _ask_in_terminal(message: str, form: dict[str, Any]) -> dict[str, Any] | None:
    """An empty line declines."""
    click.echo(harmless(message), err=True)
    answer = {}
    for name, control in form["properties"].items():
        is_confirmation = "required" not in form
        hint = " / ".join(control.get("enum", ())) or control.get("description")
        click.echo(
            "Go ahead? [y/N] " if is_confirmation else harmless(f"{name} ({hint}): " if hint else f"{name}: "),
            nl=False,
            err=True,
        )
        if not (line := await _read_line()) or (is_confirmation and line.lower() not in ("y", "yes", "是")):
            return None
        answer[name] = True if is_confirmation else line
    return answer


async def _read_line() -> str:
    """In a daemon thread, which cannot hold the exit up after Ctrl-C."""
    line: Future[bytes] = Future()
    threading.Thread(target=lambda: line.set_result(os.read(0, 1 << 16)), daemon=True).start()
    return (await asyncio.wrap_future(line)).decode("utf-8", "replace").strip()


@click.command()
@click.argument("name")
@click.option(
    "--args", "arguments", default="{}", metavar="JSON", callback=_arguments, help="Or @FILE, or - for stdin."
)
@click.option("--yes", "-y", is_flag=True, help="Confirm destructive skills without being asked.")
@as_json
@with_source()
def call(source: Source, name: str, arguments: dict[str, Any], yes: bool, as_json: bool) -> None:
    """Call a skill, with every check that a client's call gets."""
    from skillrack.call.execution import Origin

    async def work(rack: "Rack") -> "Outcome":
        if name not in rack.reloader.catalog.skills:
            await rack.reloader.described()
        ask = _ask_in_terminal if sys.stdin.isatty() and not as_json else None
        origin = Origin(f"cli-{os.urandom(6).hex()}", ask=ask, confirms_all=yes)
        return await rack.dispatcher.call(name, arguments, origin)

    outcome = with_rack(source, work, serving=False)
    if outcome is None:
        raise click.Abort
    if as_json:
        say_json(outcome.envelope())
    elif outcome.error:
        say(f"{outcome.header}\n{outcome.error.code}: {outcome.error.message}")
    elif outcome.parts is not None:
        say(f"{outcome.header}\n{outcome.data_json}\nAdd --json for the media, in base64.")
    else:
        say(outcome.text())
    sys.exit(1 if outcome.error else 0)
