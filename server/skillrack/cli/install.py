"""Adds skillrack to a client's own config file."""

import json
import os
import sys
import time
from typing import Any

import click

from skillrack.cli.options import with_source
from skillrack.cli.output import say, say_json
from skillrack.config.clients import CLIENTS, FILE_BYTES, client_file, servers_key
from skillrack.config.source import Source, absolute
from skillrack.files import replace_text, write_private
from skillrack.problems import read_text


@click.command()
@click.argument("client", type=click.Choice(CLIENTS, case_sensitive=False))
@click.option("--print", "dry_run", is_flag=True, help="Show the entry and change nothing.")
@click.option("--name", default="skillrack", show_default=True, help="The entry's name in the client.")
@click.option("--file", metavar="FILE", help="The client's config file, if it is not in the usual place.")
@with_source()
def install(source: Source, client: str, dry_run: bool, name: str, file: str | None) -> None:
    """Set a client up to start skillrack."""
    config = source.load()
    file = absolute(file, source.cwd) if file else client_file(client)
    key = servers_key(client)
    # Clients give a bare PATH and any working folder. -P keeps that folder's modules from shadowing ours.
    entry: dict[str, Any] = {"command": sys.executable, "args": ["-P", "-m", "skillrack", "serve", *config.flags()]}
    if client in ("vscode", "claude-code"):
        entry = {"type": "stdio", **entry}
    if dry_run:
        click.echo(f"This would be merged into {file}:", err=True)
        say_json({key: {name: entry}})
        return
    before = read_text(file, FILE_BYTES) if os.path.exists(file) else ""
    try:
        document = json.loads(before.strip() or "{}")
        servers = document.setdefault(key, {})
        present = servers.get(name, {})
        # What the user added, such as `env`, stays; what made it a remote server goes.
        servers[name] = {**{k: v for k, v in present.items() if k not in ("url", "headers", "type")}, **entry}
    except (ValueError, AttributeError, RecursionError) as error:
        why = (
            f"is not plain JSON ({error}); it may have comments"
            if isinstance(error, ValueError)
            else "has an odd shape"
        )
        raise click.ClickException(
            f"{file} {why}. It was left as it is. Add this to it by hand:\n{json.dumps({key: {name: entry}}, indent=2)}"
        ) from None
    if not os.path.exists(config.file):
        replace_text(config.file, "# skillrack's settings. `skillrack grant` adds to this file.\n")
    if servers[name] == present:
        say(f"{file} has this entry already.")
        return
    if before:
        backup = f"{file}.{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}.bak"
        with open(file, encoding="utf-8", newline="") as original:
            write_private(backup, original.read())
        say(f"The old file is kept as {backup}.")
    text = json.dumps(document, ensure_ascii=False, indent=2) + "\n"
    replace_text(file, text.encode("utf-8", "backslashreplace").decode())  # A lone surrogate goes back as its escape.
    say(f"Added {name} to {file}. Restart {client} to load it.")
    if from_environment := [secret for secret, place in config.settings.secrets.items() if place.startswith("env:")]:
        say(
            f"Desktop clients do not pass on your shell's variables. Move {', '.join(from_environment)} to the keyring."
        )
