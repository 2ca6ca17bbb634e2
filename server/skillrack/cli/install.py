"""Adds skillrack to a client's own config file."""

import os
import sys
import time

import click

from skillrack.cli.options import with_source
from skillrack.cli.output import say
from skillrack.clients.known import CLIENTS, CLIENTS_BY_NAME, client_file
from skillrack.config.source import Config, ConfigSource
from skillrack.files import replace_text, write_private
from skillrack.paths import absolute_path
from skillrack.problems import ProblemError


@click.command()
@click.argument("client", type=click.Choice(CLIENTS, case_sensitive=False))
@click.option("--print", "dry_run", is_flag=True, help="Show the entry and change nothing.")
@click.option("--name", default="skillrack", show_default=True, help="The entry's name in the client.")
@click.option("--file", metavar="FILE", help="The client's config file, if it is not in the usual place.")
@with_source()
def install(source: ConfigSource, client: str, dry_run: bool, name: str, file: str | None) -> None:
    """Set a client up to start skillrack."""
    from skillrack.clients.client_file import ClientFile, snippet

    config = source.load()
    layout = CLIENTS_BY_NAME[client]
    path = absolute_path(file or client_file(client), source.cwd)
    # Clients give a bare PATH and any working folder. -P keeps that folder's modules from shadowing ours.
    entry = layout.entry([sys.executable, "-P", "-m", "skillrack", "serve", *config.flags()])
    if dry_run:
        click.echo(f"This would be merged into {path}:", err=True)
        click.echo(snippet(layout, name, entry))
        return
    try:
        settings = ClientFile(layout, path)
        present = settings.entry(name)
        merged = layout.merged(present, entry)
        text = None if merged == present else settings.text_with(name, merged)
    except ProblemError as error:
        advice = f"It was left as it is. Add this to it by hand:\n{snippet(layout, name, entry)}"
        raise click.ClickException(f"{error} {advice}") from None
    if not os.path.exists(config.file):
        replace_text(config.file, "# skillrack's settings. `skillrack grant` adds to this file.\n")
    if text is None:
        say(f"{path} has this entry already.")
        return
    _back_up(path)
    replace_text(path, text)
    say(f"Added {name} to {path}. Restart {client} to load it.")
    if layout.note:
        say(layout.note)
    _warn_of_secrets_in_variables(config)


def _back_up(path: str) -> None:
    """Keep a copy beside the file. Only the owner can read it, since other servers' entries often hold keys."""
    if not os.path.exists(path) or os.path.getsize(path) == 0:
        return
    backup = f"{path}.{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}.bak"
    with open(path, encoding="utf-8", newline="") as original:
        write_private(backup, original.read())
    say(f"The old file is kept as {backup}.")


def _warn_of_secrets_in_variables(config: Config) -> None:
    names = [name for name, source in config.settings.secrets.items() if source.startswith("env:")]
    if names:
        say(f"Desktop clients do not pass on your shell's variables. Move {', '.join(names)} to the keyring.")
