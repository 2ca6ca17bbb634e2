"""The part of `skillrack update` that shows how an MCP server's tools have changed, and pins them anew."""

import difflib
import json
from functools import partial
from typing import TYPE_CHECKING

import click

from skillrack.cli.output import print_text
from skillrack.cli.proposal_report import confirm
from skillrack.cli.session import run_with_rack
from skillrack.config.source import Config
from skillrack.policy.commands import grant_command
from skillrack.policy.grants import access_of
from skillrack.problems import Problem, printable
from skillrack.skills.pins import Pins, pin_file, read_pins, write_pins
from skillrack.skills.skill import Skill

if TYPE_CHECKING:
    from skillrack.rack import Rack


def update_pins(server: Skill, config: Config, *, yes: bool) -> None:
    """Start the server, show each tool that differs from its pin, and take all the changes over if the user agrees."""
    problems = run_with_rack(config.source, partial(_list_tools, server=server), serving=False)
    if problems is None:  # Ctrl-C, or another signal.
        raise click.Abort
    if problems:
        raise click.ClickException(str(problems[0]))
    file = pin_file(server, config.state)
    pins = read_pins(file)
    if pins is None or not any(map(pins.change_of, pins.names)):
        print_text(f"The tools of {server.name} are as they were pinned.")
        return

    print_text(f"The tools of {server.name} have changed. A model does what their descriptions say, so read them:")
    for name in filter(pins.change_of, pins.names):
        print_text(f"\n{printable(name)}: {pins.change_of(name)}")
        for line in _difference(pins, name):
            print_text(f"  {line}")
    if not yes:
        confirm(f"Serve the tools of {server.name} as they are now?", otherwise="You did not agree.")
    write_pins(file, pins.accepted())  # Just what was shown, whatever the server has said since.
    print_text(f"Updated the tools of {server.name}.")


async def _list_tools(rack: "Rack", server: Skill) -> list[Problem]:
    catalog = rack.reloader.catalog
    access = access_of(server, catalog)
    if access.has_missing or access.refused:
        return [Problem(server.path, None, f"it may not start yet. Run: {grant_command(server, catalog)}")]
    problem = await rack.probe(server, catalog)
    return [problem] if problem else []


def _difference(pins: Pins, name: str) -> list[str]:
    lines = difflib.unified_diff(_lines(pins.pinned.get(name)), _lines(pins.seen.get(name)), lineterm="")
    return [line for line in list(lines)[2:] if not line.startswith("@@")]


def _lines(definition: str | None) -> list[str]:
    """A definition, laid out. A character that a terminal would not show is written as its escape."""
    if definition is None:
        return []
    try:
        text = json.dumps(json.loads(definition), indent=2, ensure_ascii=False, sort_keys=True)
    except (ValueError, RecursionError):
        text = definition
    return ["".join(map(_visible, line)) for line in text.split("\n")]


def _visible(character: str) -> str:
    return character if character.isprintable() else ascii(character).strip("'")
