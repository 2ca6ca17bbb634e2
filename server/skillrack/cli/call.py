"""`skillrack call`: calls one skill, as a client would."""

import sys
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from skillrack import jsontext, limits
from skillrack.cli.options import config_options, json_option
from skillrack.cli.output import print_json, print_text
from skillrack.cli.session import new_session_id, run_with_rack
from skillrack.cli.terminal import fill_form
from skillrack.config.source import ConfigSource
from skillrack.problems import read_text

if TYPE_CHECKING:
    from skillrack.calls.outcome import Outcome
    from skillrack.rack import Rack


def _parse_arguments(context: click.Context, option: click.Parameter, text: str) -> dict[str, Any]:
    """Read the value of --args: a JSON object, @FILE for one in a file, or - for one on stdin."""
    try:
        if text == "-":
            text = sys.stdin.buffer.read(limits.REQUEST_BYTES).decode("utf-8-sig")
        elif text.startswith("@"):
            text = read_text(text.removeprefix("@"), limits.REQUEST_BYTES)
        arguments = jsontext.decode(text)
    except ValueError as error:
        raise click.BadParameter(f"not valid JSON: {error}. If your shell eats quotes, use --args @FILE.") from None
    if not isinstance(arguments, dict):
        raise click.BadParameter('must be a JSON object, such as \'{"name": "Ada"}\'.')
    return arguments


@click.command()
@click.argument("name")
@click.option(
    "--args", "arguments", default="{}", metavar="JSON", callback=_parse_arguments, help="Or @FILE, or - for stdin."
)
@click.option("--yes", "-y", is_flag=True, help="Confirm destructive skills without being asked.")
@click.option("--debug", is_flag=True, help="Also show each refused access, and where a SkillError was raised.")
@json_option
@config_options()
def call(source: ConfigSource, name: str, arguments: dict[str, Any], yes: bool, debug: bool, as_json: bool) -> None:
    """Call a skill, with every check that a client's call gets."""
    work = partial(_call_skill, name=name, arguments=arguments, yes=yes, as_json=as_json)
    outcome = run_with_rack(replace(source, debug=debug), work, serving=False)
    if outcome is None:  # Ctrl-C, or another signal.
        raise click.Abort
    print_outcome(outcome, as_json=as_json)


async def _call_skill(rack: "Rack", *, name: str, arguments: dict[str, Any], yes: bool, as_json: bool) -> "Outcome":
    """Make the call. It may ask questions only if there is a terminal, and --json is not given."""
    from skillrack.calls.origin import Callbacks, Origin

    if name not in rack.reloader.catalog.skills:
        await rack.reloader.described()  # It may be in a *.skill.py file that no worker has read yet.
    can_ask = sys.stdin.isatty() and not as_json
    callbacks = Callbacks(ask_user=fill_form if can_ask else None)
    origin = Origin(new_session_id(), confirms_all=yes)
    return await rack.dispatcher.call(name, arguments, origin, callbacks)


def print_outcome(outcome: "Outcome", *, as_json: bool) -> None:
    """Print how a call ended. An error ends the command with status 1."""
    if as_json:
        print_json(outcome.envelope())
    else:
        _print_for_people(outcome)
        for remark in outcome.remarks:
            click.echo(remark, err=True)
    if outcome.error:
        sys.exit(1)


def _print_for_people(outcome: "Outcome") -> None:
    if outcome.error:
        print_text(f"{outcome.header}\n{outcome.error.code}: {outcome.error.message}")
    elif outcome.parts is not None:  # The result has media in it.
        print_text(f"{outcome.header}\n{outcome.data_json}\nAdd --json for the media, in base64.")
    else:
        print_text(outcome.text())
