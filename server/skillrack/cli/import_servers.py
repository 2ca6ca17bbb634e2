"""`skillrack import`: makes a confined skill of each server in an MCP client's config."""

import os

import click

from skillrack.cli.options import config_options
from skillrack.clients.known import CLIENTS, client_file
from skillrack.config.source import ConfigSource
from skillrack.paths import absolute_path


@click.command("import")
@click.argument("client", type=click.Choice(CLIENTS, case_sensitive=False))
@click.option("--file", metavar="FILE", help="The client's config file, if it is not in the usual place.")
@click.option("--replace", is_flag=True, help="Take the servers that work here out of the client, keeping a backup.")
@click.option("--yes", "-y", is_flag=True, help="Ask nothing, not even which hosts a server needs.")
@config_options(creates_config=True)
def import_servers(source: ConfigSource, client: str, file: str | None, replace: bool, yes: bool) -> None:
    """Make a confined skill of each MCP server that a client has."""
    from skillrack.cli.import_run import run_import

    path = absolute_path(file or client_file(client), source.cwd)
    if not os.path.exists(path):
        raise click.ClickException(f"There is no {path}. If {client} keeps its servers elsewhere, give --file.")
    run_import(source, client, path, replaces=replace, is_asking=not yes)
