"""Bare JSON-RPC clients. They pass on every line that they hear, so that a second answer is noticed too."""

import asyncio
import contextlib
import json
from urllib.parse import urlsplit

from harness import stop_reading

MODERN, LEGACY = "2026-07-28", "2025-11-25"
_INFO = {"name": "soak", "version": "1"}
_HELLO = {
    "id": "hello",
    "method": "initialize",
    "params": {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": _INFO},
}
_READY = {"method": "notifications/initialized"}
_META = {
    "io.modelcontextprotocol/protocolVersion": MODERN,
    "io.modelcontextprotocol/clientInfo": _INFO,
    "io.modelcontextprotocol/clientCapabilities": {},
}


def _encoded(message):
    return json.dumps({"jsonrpc": "2.0", **message}).encode()


def _call(era, ticket, name, arguments):
    meta = {"progressToken": ticket} | (_META if era == MODERN else {})
    return {"id": ticket, "method": "tools/call", "params": {"name": name, "arguments": arguments, "_meta": meta}}


def _cancel(ticket):
    return {"method": "notifications/cancelled", "params": {"requestId": ticket}}


class Stdio:
    """`hear` takes a line, and returns the id that it answers, if any."""

    def __init__(self, server, era, hear):
        self.label = f"stdio {era}"
        self._server, self._era, self._hear = server, era, hear
        self._waiting = {}
        self._reader = asyncio.create_task(self._read())

    async def open(self):
        if self._era == LEGACY:
            await self._request(_HELLO)
            self._send(_READY)
        return self

    async def call(self, ticket, name, arguments):
        await self._request(_call(self._era, ticket, name, arguments))

    async def cancel(self, ticket):
        self._send(_cancel(ticket))

    async def stall(self, seconds):
        """Stop reading for a while, as a client that hangs does."""
        pipe = stop_reading(self._server)
        await asyncio.sleep(seconds)
        pipe.resume_reading()

    async def close(self):
        self._server.stdin.close()
        await self._reader
        await self._server.wait()

    def _send(self, message):
        self._server.stdin.write(_encoded(message) + b"\n")

    async def _request(self, message):
        if self._reader.done():
            raise ConnectionError("the server has gone")
        answered = self._waiting[message["id"]] = asyncio.Event()
        self._send(message)
        try:
            await answered.wait()
        finally:
            del self._waiting[message["id"]]

    async def _read(self):
        while line := await self._server.stdout.readline():
            if answered := self._waiting.get(self._hear(line)):
                answered.set()
        for answered in self._waiting.values():
            answered.set()


class Http:
    def __init__(self, url, era, hear):
        self.label = f"http {era}"
        self._address, self._era, self._hear = urlsplit(url), era, hear
        self._session = {}
        self._idle = []

    async def open(self):
        """Any earlier session is left as a client that died would leave it."""
        if self._era == LEGACY:
            _, headers = await self.post(_encoded(_HELLO), {})
            session = {"Mcp-Session-Id": headers["mcp-session-id"], "MCP-Protocol-Version": LEGACY}
            await self.post(_encoded(_READY), session)
            self._session = session
        return self

    async def begin_request(self):
        """Send the start of a request and no more. Returns the connection."""
        _, writer = await asyncio.open_connection(self._address.hostname, self._address.port)
        writer.write(f"POST {self._address.path} HTTP/1.1\r\n".encode())
        return writer.transport

    async def call(self, ticket, name, arguments):
        await self.post(_encoded(_call(self._era, ticket, name, arguments)), self.headers(name))

    def headers(self, name):
        return self._session or {"MCP-Protocol-Version": MODERN, "Mcp-Method": "tools/call", "Mcp-Name": name}

    async def cancel(self, ticket):
        """A new client cancels by hanging up, which leaving `call` does."""
        if self._era == LEGACY:
            await self.post(_encoded(_cancel(ticket)), self._session)

    async def close(self):
        while self._idle:
            self._idle.pop()[1].transport.abort()

    async def post(self, body, headers):
        """The status and the headers. The body goes to `hear`."""
        reader, writer = await self._connection()
        headers = {
            "Host": self._address.netloc,
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "Content-Length": len(body),
            **headers,
        }
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        try:
            writer.write(f"POST {self._address.path} HTTP/1.1\r\n{head}\r\n".encode() + body)
            status, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            headers = dict(line.lower().split(": ", 1) for line in lines)
            for line in (await _body(reader, headers)).splitlines():
                if line.startswith((b"{", b"data: {")):
                    self._hear(line.removeprefix(b"data: "))
        except BaseException:
            writer.transport.abort()
            raise
        self._idle.append((reader, writer, asyncio.get_running_loop().time()))
        return int(status.split()[1]), headers

    async def _connection(self):
        with contextlib.suppress(IndexError):
            while True:
                reader, writer, since = self._idle.pop()
                if asyncio.get_running_loop().time() - since < 1:  # Long before the server would close it.
                    return reader, writer
                writer.transport.abort()
        return await asyncio.open_connection(self._address.hostname, self._address.port)


async def _body(reader, headers):
    if "content-length" in headers:
        return await reader.readexactly(int(headers["content-length"]))
    chunks = []
    while size := int(await reader.readuntil(b"\r\n"), 16):
        chunks.append((await reader.readexactly(size + 2))[:-2])
    await reader.readexactly(2)
    return b"".join(chunks)
