"""Bearer tokens, and a client that sends one."""

from contextlib import asynccontextmanager

import httpx2
from mcp import Client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from harness import Session

ADMIN, READER = "dummy-admin-token-0001", "dummy-reader-token-0002"


@asynccontextmanager
async def signed_in(url, token, mode="auto"):
    headers = {"Authorization": f"Bearer {token}"}
    async with httpx2.AsyncClient(headers=headers) as http:
        transport = sse_client(url, headers) if url.endswith("/sse") else streamable_http_client(url, http_client=http)
        async with Client(transport, mode=mode) as client:
            yield Session(client)
