"""A real MCP client of a rack in the test's own process, for tests that give the rack a part of their own."""

from contextlib import asynccontextmanager

import anyio
from mcp import Client
from mcp.shared.memory import create_client_server_memory_streams

from skillrack.config.source import ConfigSource
from skillrack.protocol.server import RackServer
from skillrack.rack import Rack


@asynccontextmanager
async def connect_in_process(home, *, extra_kinds=(), **client_options):
    rack = Rack(ConfigSource(str(home.path)), extra_kinds=extra_kinds)
    server = RackServer(rack)
    client = Client(_memory_transport(server), **client_options)
    async with rack.running(serving=False), server.running(), client:
        yield rack, client


@asynccontextmanager
async def _memory_transport(server):
    async with create_client_server_memory_streams() as (client_end, server_end), anyio.create_task_group() as tasks:
        tasks.start_soon(server.serve_connection, *server_end)
        yield client_end
        tasks.cancel_scope.cancel()
