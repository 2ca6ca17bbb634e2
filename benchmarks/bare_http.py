"""A bare Streamable HTTP client. A full one would take more of the machine than the servers do."""

import asyncio
import json
import os
import re
import socket
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from rig import CLIENT, ENVIRONMENT, HELLO

MODERN, LEGACY = "2026-07-28", "2025-11-25"
_META = {"protocolVersion": MODERN, "clientInfo": CLIENT, "clientCapabilities": {}}


class Connection:
    def __init__(self, port: int, version: str) -> None:
        self._port, self._version = port, version
        self._headers = {
            "Host": f"127.0.0.1:{port}",
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
        }

    async def __aenter__(self) -> "Connection":
        self._reader, self._writer = await asyncio.open_connection("127.0.0.1", self._port)
        if self._version == LEGACY:
            await self._post({"id": 0, "method": "initialize", "params": HELLO})
        self._headers["MCP-Protocol-Version"] = self._version
        if self._version == LEGACY:
            await self._post({"method": "notifications/initialized"})
        return self

    async def __aexit__(self, *_: object) -> None:
        self._writer.close()

    async def call(self, number: int, params: dict[str, Any]) -> dict[str, Any]:
        if self._version == MODERN:
            self._headers |= {"Mcp-Method": "tools/call", "Mcp-Name": params["name"]}
            params = {**params, "_meta": {f"io.modelcontextprotocol/{key}": value for key, value in _META.items()}}
        body = await self._post({"id": number, "method": "tools/call", "params": params})
        reply = json.loads(body[body.index(b"{") : body.rindex(b"}") + 1])
        assert reply["id"] == number and "result" in reply, reply
        return reply["result"]

    async def _post(self, message: dict[str, Any]) -> bytes:
        body = json.dumps({"jsonrpc": "2.0", **message})
        headers = "".join(f"{key}: {value}\r\n" for key, value in self._headers.items())
        self._writer.write(f"POST /mcp HTTP/1.1\r\n{headers}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        head = (await self._reader.readuntil(b"\r\n\r\n")).decode()
        if session := re.search(r"(?i)mcp-session-id: (\S+)", head):
            self._headers["Mcp-Session-Id"] = session[1]
        if length := re.search(r"(?i)content-length: (\d+)", head):
            return await self._reader.readexactly(int(length[1]))
        chunks = b""
        while size := int(await self._reader.readline(), 16):
            chunks += (await self._reader.readexactly(size + 2))[:-2]
        await self._reader.readline()
        return chunks


@asynccontextmanager
async def listening(command: list[str], cwd: Path | None = None) -> AsyncIterator[int]:
    """Starts a server, and gives its port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    # `fastmcp run --reload` starts itself again by name.
    environment = ENVIRONMENT | {"PATH": os.pathsep.join([os.path.dirname(command[0]), os.defpath])}
    server = psutil.Popen([*command, "--transport", "http", "--port", str(port)], cwd=cwd, env=environment, **quiet)
    try:
        while True:
            assert server.poll() is None, command
            with suppress(OSError):
                async with Connection(port, MODERN):
                    break
            await asyncio.sleep(0.05)
        yield port
    finally:
        for process in (*server.children(recursive=True), server):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        server.wait()
