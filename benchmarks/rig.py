"""What the benchmarks share: one trivial skill and a bare client."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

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


ENVIRONMENT = {**os.environ, "FASTMCP_CHECK_FOR_UPDATES": "off"}
CLIENT = {"name": "bench", "version": "1"}
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": CLIENT}


class Stdio:
    """A bare JSON-RPC client, so that the time measured is the server's."""

    def __init__(self, server: subprocess.Popen[bytes]) -> None:
        self.server = server

    def __call__(self, method: str, params: dict[str, Any]) -> Any:
        self.send(id=time.monotonic_ns(), method=method, params=params)
        return self.receive()["result"]

    def send(self, **message: Any) -> None:
        self.server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.server.stdin.flush()

    def receive(self) -> dict[str, Any]:
        while "id" not in (reply := json.loads(self.server.stdout.readline())):
            pass
        return reply


@contextmanager
def connected(command: list[str]) -> Iterator[Stdio]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=ENVIRONMENT, bufsize=1 << 16, **pipes) as server:
        client = Stdio(server)
        client("initialize", HELLO)
        client.send(method="notifications/initialized")
        yield client


def addition(number: int, name: str = "add_0") -> dict[str, Any]:
    return {"name": name, "arguments": {"a": number, "b": 1}}


def number_in(result: dict[str, Any]) -> int:
    return int(result["content"][0]["text"].split("\n")[-1])


def write_files(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def write_rack(folder: Path, count: int, sandbox: str = "auto", handler: str = HANDLER) -> list[str]:
    """Skills add_0, add_1 and so on. Returns the command that serves them."""
    write_files(folder, {"skillrack.toml": f'state = "state"\nsandbox = "{sandbox}"\n'})
    for number in range(count):
        write_files(folder / "skills" / f"add_{number}", {"skill.yaml": MANIFEST, "handler.py": handler})
    return [sys.executable, "-m", "skillrack", "serve", "--config", str(folder / "skillrack.toml")]


def timed_call(ask: Ask, name: str = "add_0") -> float:
    """In milliseconds."""
    began = time.perf_counter()
    result = ask("tools/call", addition(41, name))
    took = time.perf_counter() - began
    assert number_in(result) == 42, result
    return took * 1000


def workers_pss(client: Stdio) -> list[float]:
    """In MB, for each of the server's workers."""
    return [worker.memory_full_info().pss / 1e6 for worker in workers_of(client.server.pid)]


def workers_of(server_pid: int) -> list[psutil.Process]:
    """Not the reaper or the template, but the template's forks."""
    workers = []
    for child in psutil.Process(server_pid).children():
        with suppress(psutil.Error):
            workers += [child] if ".main import main" in " ".join(child.cmdline()) else child.children()
    return workers


def warm_up(ask: Ask) -> None:
    until = time.monotonic() + 1.5
    while time.monotonic() < until:
        timed_call(ask)
