"""Bearer tokens, and a client that sends one."""

from contextlib import asynccontextmanager

import httpx2
from mcp import Client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from harness import Session

ADMIN, READER = "dummy-admin-token-0001", "dummy-reader-token-0002"


def token_of(name):
    return f"dummy-token-that-is-{name}s"


def team(home, *names, **keys_by_name):
    """An `[auth]` table with a token for each name, and any further keys for some."""
    tokens = {}
    for name in (*names, *keys_by_name):
        variable = f"TOKEN_{len(tokens)}"
        home.env[variable] = token_of(name)
        tokens[name] = {"source": f"env:{variable}", **keys_by_name.get(name, {})}
    return {"tokens": tokens}


async def request_as(token, method, url, **options):
    async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False) as http:
        return await http.request(method, url, **options)


@asynccontextmanager
async def signed_in(url, token, mode="auto", **options):
    headers = {"Authorization": f"Bearer {token}"}
    async with httpx2.AsyncClient(headers=headers) as http:
        transport = sse_client(url, headers) if url.endswith("/sse") else streamable_http_client(url, http_client=http)
        async with Client(transport, mode=mode, **options) as client:
            yield Session(client)
