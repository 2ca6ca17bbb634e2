"""`skillrack install`: adds skillrack to a client's own config file."""

import os
import sys
from typing import Any

import click

from skillrack.cli.options import config_options
from skillrack.cli.output import print_text
from skillrack.clients.backup import back_up
from skillrack.clients.known import CLIENTS, CLIENTS_BY_NAME, Client, client_file
from skillrack.config.source import Config, ConfigSource
from skillrack.files import replace_text
from skillrack.paths import absolute_path
from skillrack.platforms import certificate_variables
from skillrack.problems import ProblemError


@click.command()
@click.argument("client", type=click.Choice(CLIENTS, case_sensitive=False))
@click.option("--print", "dry_run", is_flag=True, help="Show the entry and change nothing.")
@click.option("--name", default="skillrack", show_default=True, help="The entry's name in the client.")
@click.option("--file", metavar="FILE", help="The client's config file, if it is not in the usual place.")
@config_options()
def install(source: ConfigSource, client: str, dry_run: bool, name: str, file: str | None) -> None:
    """Set a client up to start skillrack."""
    from skillrack.clients.client_file import snippet

    config = source.load()
    layout = CLIENTS_BY_NAME[client]  # The syntax of the client's file, and the shape of an entry in it.
    path = absolute_path(file or client_file(client), source.cwd)
    # A client may start it with a minimal PATH and in any folder, so Python is named by its full path.
    # -P keeps the modules in that folder from shadowing ours.
    command = [sys.executable, "-P", "-m", "skillrack", "serve", *config.flags()]
    entry = layout.entry(command)
    if dry_run:
        click.echo(f"This would be merged into {path}:", err=True)
        click.echo(snippet(layout, name, entry))
        return

    text = _text_with_entry(layout, path, name, entry)
    if not os.path.exists(config.file):  # The entry names this file, and `serve` would refuse to start without it.
        replace_text(config.file, "# skillrack's settings. `skillrack grant` adds to this file.\n")
    if text is None:
        print_text(f"{path} has this entry already.")
        return
    backup = back_up(path)
    if backup:
        print_text(f"The old file is kept as {backup}.")
    replace_text(path, text)
    print_text(f"Added {name} to {path}. Restart {client} to load it.")
    if layout.note:
        print_text(layout.note)
    _warn_of_secrets_in_variables(config)
    _warn_of_certificate_variables()


def _text_with_entry(layout: Client, path: str, name: str, entry: dict[str, Any]) -> str | None:
    """The new text of the client's file, with the entry merged in. None if that would change nothing."""
    from skillrack.clients.client_file import ClientFile, snippet

    try:
        settings = ClientFile(layout, path)
        present = settings.entry(name)
        merged = layout.merged(present, entry)
        if merged == present:
            return None
        return settings.text_with(name, merged)
    except ProblemError as error:
        advice = f"It was left as it is. Add this to it by hand:\n{snippet(layout, name, entry)}"
        raise click.ClickException(f"{error} {advice}") from None


def _warn_of_secrets_in_variables(config: Config) -> None:
    names = [name for name, source in config.settings.secrets.items() if source.startswith("env:")]
    if names:
        print_text(f"Desktop clients do not pass on your shell's variables. Move {', '.join(names)} to the keyring.")


def _warn_of_certificate_variables() -> None:
    names = [name for name in certificate_variables.INHERITED if os.environ.get(name)]
    if names:
        print_text(f"A client may not pass on {', '.join(names)}. On a company network, set that in the entry too.")
