import os
import sys
from typing import TYPE_CHECKING, Any

import click

from skillrack import jsontext, limits
from skillrack.cli.options import as_json, with_source
from skillrack.cli.output import say, say_json
from skillrack.cli.session import with_rack
from skillrack.cli.terminal import fill_form
from skillrack.config.source import ConfigSource
from skillrack.problems import read_text

if TYPE_CHECKING:
    from skillrack.calls.outcome import Outcome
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


@click.command()
@click.argument("name")
@click.option(
    "--args", "arguments", default="{}", metavar="JSON", callback=_arguments, help="Or @FILE, or - for stdin."
)
@click.option("--yes", "-y", is_flag=True, help="Confirm destructive skills without being asked.")
@as_json
@with_source()
def call(source: ConfigSource, name: str, arguments: dict[str, Any], yes: bool, as_json: bool) -> None:
    """Call a skill, with every check that a client's call gets."""
    from skillrack.calls.origin import Callbacks, Origin

    async def work(rack: "Rack") -> "Outcome":
        if name not in rack.reloader.catalog.skills:
            await rack.reloader.described()
        ask = fill_form if sys.stdin.isatty() and not as_json else None
        origin = Origin(f"cli-{os.urandom(6).hex()}", confirms_all=yes)
        return await rack.dispatcher.call(name, arguments, origin, Callbacks(ask_user=ask))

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
