"""What the benchmarks share: one trivial skill and a bare client."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

MANIFEST = """\
description: Add two whole numbers.
parameters:
  type: object
  properties:
    a: {type: integer}
    b: {type: integer}
  required: [a, b]
"""
HANDLER = "def run(a: int, b: int) -> int:\n    return a + b\n"
Ask = Callable[[str, dict[str, Any]], Any]


@contextmanager
def connected(command: list[str]) -> Iterator[Ask]:
    """A bare JSON-RPC client, so that the time measured is the server's."""
    environment = {**os.environ, "FASTMCP_CHECK_FOR_UPDATES": "off"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=environment, bufsize=1 << 16, **pipes) as server:

        def send(message: dict[str, Any]) -> None:
            server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            server.stdin.flush()

        def ask(method: str, params: dict[str, Any]) -> Any:
            send({"id": time.monotonic_ns(), "method": method, "params": params})
            while "id" not in (reply := json.loads(server.stdout.readline())):
                pass
            return reply["result"]

        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
        ask("initialize", hello)
        send({"method": "notifications/initialized"})
        yield ask


def write_files(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def write_rack(folder: Path, count: int, sandbox: str = "auto") -> list[str]:
    """Skills add_0, add_1 and so on. Returns the command that serves them."""
    write_files(folder, {"skillrack.toml": f'state = "state"\nsandbox = "{sandbox}"\n'})
    for number in range(count):
        write_files(folder / "skills" / f"add_{number}", {"skill.yaml": MANIFEST, "handler.py": HANDLER})
    return [sys.executable, "-m", "skillrack", "serve", "--config", str(folder / "skillrack.toml")]


def timed_call(ask: Ask, name: str = "add_0") -> float:
    """In milliseconds."""
    began = time.perf_counter()
    result = ask("tools/call", {"name": name, "arguments": {"a": 41, "b": 1}})
    took = time.perf_counter() - began
    assert result["content"][0]["text"].split("\n")[-1] == "42", result
    return took * 1000


def warm_up(ask: Ask) -> None:
    until = time.monotonic() + 1.5
    while time.monotonic() < until:
        timed_call(ask)
