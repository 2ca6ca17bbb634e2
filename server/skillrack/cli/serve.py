import gc
import sys
from functools import partial
from typing import TYPE_CHECKING

import anyio
import click

from skillrack.cli.options import with_source
from skillrack.cli.session import with_rack
from skillrack.config.secrets import SecretError, read_now
from skillrack.config.source import Config, ConfigSource

if TYPE_CHECKING:
    from skillrack.rack import Rack

_PATHS = {"http": "/mcp", "sse": "/sse"}
_SHORTEST_KEY = 32


@click.command()
@click.option("--transport", type=click.Choice(["stdio", *_PATHS], case_sensitive=False), default="stdio")
@click.option("--host", default="127.0.0.1", show_default=True, help="Any but a loopback address needs auth.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 picks a free one.")
@with_source()
def serve(source: ConfigSource, transport: str, host: str, port: int) -> None:
    """Serve the skills to MCP clients."""
    gc.disable()  # Until the skills are loaded: a launch makes many objects and no garbage.
    config = source.load()
    keys = _keys(config)
    from skillrack.protocol.server import RackServer

    if transport in _PATHS:
        from skillrack.protocol.http import ListenError, listen, serve_http

        try:
            run = partial(serve_http, listener=listen(host, port, config.settings.auth), path=_PATHS[transport])
        except ListenError as error:
            raise click.ClickException(str(error)) from None
    else:
        from skillrack.protocol.stdio import serve_stdio

        run = partial(serve_stdio)
        if sys.stdin.isatty():
            click.echo("Waiting for an MCP client on stdin. `skillrack install` sets one up; Ctrl-C stops.", err=True)

    async def work(rack: "Rack") -> None:
        server = RackServer(rack, keys)
        await server.tiers.current(rack.reloader.catalog)  # Before any call can change the counts.
        try:
            await run(server, rack)
        finally:
            with anyio.CancelScope(shield=True):
                await server.asking.close()  # Calls that wait for an answer are logged too.

    with_rack(source, work, serving=True)


def _keys(config: Config) -> list[str]:
    try:
        keys = [read_now(config, source) for source in config.settings.replicas.keys]
        if any(len(key) < _SHORTEST_KEY for key in keys):
            raise SecretError(f"it is shorter than {_SHORTEST_KEY} characters")
    except SecretError as error:
        advice = "Make one with: openssl rand -hex 32"
        raise click.ClickException(f"A key under [replicas] cannot be used: {error}. {advice}") from None
    return list(dict.fromkeys(keys))
