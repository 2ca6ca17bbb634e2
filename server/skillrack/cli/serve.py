"""`skillrack serve`: runs the MCP server, on stdio or over HTTP."""

import gc
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

import click

from skillrack.cli.options import config_options
from skillrack.cli.session import run_with_rack
from skillrack.config.secrets import SecretError, read_source_blocking
from skillrack.config.source import Config, ConfigSource

if TYPE_CHECKING:
    from skillrack.protocol.server import RackServer
    from skillrack.rack import Rack

Transport = Callable[["RackServer", "Rack"], Awaitable[None]]
"""Carries clients' requests to the server, and returns when it is time to stop."""

_URL_PATHS = {"http": "/mcp", "sse": "/sse"}
_MIN_KEY_CHARS = 32


@click.command()
@click.option("--transport", type=click.Choice(["stdio", *_URL_PATHS], case_sensitive=False), default="stdio")
@click.option("--host", default="127.0.0.1", show_default=True, help="Any but a loopback address needs auth.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 picks a free one.")
@config_options()
def serve(source: ConfigSource, transport: str, host: str, port: int) -> None:
    """Serve the skills to MCP clients."""
    # A launch makes many objects and no garbage. `run_with_rack` turns collection on once the skills are loaded.
    gc.disable()
    config = source.load()
    replica_keys = _read_replica_keys(config)

    from skillrack.protocol.server import RackServer

    if transport == "stdio":
        run_transport = _stdio_transport()
    else:
        run_transport = _http_transport(config, host, port, url_path=_URL_PATHS[transport])

    async def run_server(rack: "Rack") -> None:
        server = RackServer(rack, replica_keys)
        # Choose the skills for the tool list now. That goes by call counts, which new calls could change.
        await server.tiers.current(rack.reloader.catalog)
        await run_transport(server, rack)

    run_with_rack(source, run_server, serving=True)


def _stdio_transport() -> Transport:
    from skillrack.protocol.stdio import serve_stdio

    if sys.stdin.isatty():
        click.echo("Waiting for an MCP client on stdin. `skillrack install` sets one up; Ctrl-C stops.", err=True)
    return serve_stdio


def _http_transport(config: Config, host: str, port: int, *, url_path: str) -> Transport:
    """Start listening now, so that a bad address ends the command before any skill is loaded."""
    from skillrack.protocol.http import ListenError, listen, serve_http

    try:
        listener = listen(host, port, config.settings.auth)
    except ListenError as error:
        raise click.ClickException(str(error)) from None
    return partial(serve_http, listener=listener, path=url_path)


def _read_replica_keys(config: Config) -> list[str]:
    """Read the keys that the config names under [replicas]. They keep their order, and repeats are dropped.

    Replicas are servers behind one load balancer. The keys let any of them take the answer to another's question.
    """
    try:
        keys = [read_source_blocking(config, source) for source in config.settings.replicas.keys]
        if any(len(key) < _MIN_KEY_CHARS for key in keys):
            raise SecretError(f"it is shorter than {_MIN_KEY_CHARS} characters")
    except SecretError as error:
        advice = "Make one with: openssl rand -hex 32"
        raise click.ClickException(f"A key under [replicas] cannot be used: {error}. {advice}") from None
    return list(dict.fromkeys(keys))
