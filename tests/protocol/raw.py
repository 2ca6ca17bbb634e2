"""What the tests need to act as a client that misbehaves: messages by hand, and a server with smaller limits."""

import json
import sys

from soak.clients import LEGACY, MODERN

HELLO = {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": {"name": "raw", "version": "1"}}
MODERN_META = {"io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {}}
HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
HELD = """
import asyncio, pathlib

async def run(ctx):
    ctx.progress(0)
    while not pathlib.Path(__file__).parents[2].joinpath("work", "open").exists():
        await asyncio.sleep(0.02)
    return "done"
"""
"""A handler that reports progress, and then waits for the file work/open."""


def message(method, request_id=None, /, **params):
    """A request as a line of bytes, or a notification if it has no id."""
    body = {"jsonrpc": "2.0", "method": method, "params": params}
    if request_id is not None:
        body["id"] = request_id
    return json.dumps(body).encode() + b"\n"


def post(url, body, **headers):
    """A POST as the bytes to send. `url` has been split."""
    headers = {"Host": url.netloc, "Content-Length": len(body), **HEADERS, **headers}
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"POST {url.path} HTTP/1.1\r\n{head}\r\n".encode() + body


async def next_event(lines):
    """The data of the next event among the lines of an event stream, or None at its end."""
    async for line in lines:
        if line.startswith("data: "):
            return line.removeprefix("data: ")
    return None


def peak_memory(pid):
    """The most memory that a process has held, in bytes. Linux only."""
    with open(f"/proc/{pid}/status") as status:
        [line] = [line for line in status if line.startswith("VmHWM")]
    return int(line.split()[1]) * 1024


def with_limits(**values):
    """The command for a skillrack with other fixed limits, so that a test need not wait for the real ones."""
    code = f"import runpy, skillrack.limits; vars(skillrack.limits).update({values})"
    return [sys.executable, "-c", f"{code}; runpy.run_module('skillrack', run_name='__main__')"]
