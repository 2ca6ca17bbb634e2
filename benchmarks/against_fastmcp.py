"""Warm call latency and launch time over stdio, for skillrack and FastMCP, with the same trivial tools.

    python benchmarks/against_fastmcp.py [--fastmcp PYTHON]

FastMCP 4.2 goes into a temporary environment unless --fastmcp names a Python that has it.
"""

import argparse
import compileall
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import skillrack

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
TOOL = '''\
from fastmcp.tools import tool

@tool
{kind} {name}(a: int, b: int) -> int:
    """Add two whole numbers."""
    return a + b
'''
FASTMCP_SERVER = """\
import sys
from fastmcp import FastMCP
from fastmcp.server.providers import FileSystemProvider

FastMCP("bench", providers=[FileSystemProvider(sys.argv[1], reload=False)]).run(show_banner=False)
"""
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


def write_servers(folder: Path, count: int, fastmcp: str) -> dict[str, list[str]]:
    files = {"skillrack.toml": 'state = "state"\n', "serve.py": FASTMCP_SERVER}
    for number in range(count):
        name = f"add_{number}"
        files |= {f"skills/{name}/skill.yaml": MANIFEST, f"skills/{name}/handler.py": HANDLER}
        files |= {
            f"{kind.split()[0]}_tools/{name}.py": TOOL.format(kind=kind, name=name) for kind in ("def", "async def")
        }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    compileall.compile_dir(folder, quiet=1)  # FastMCP gets the bytecode that its first launch would leave.
    return {
        "skillrack": [sys.executable, "-m", "skillrack", "serve", "--config", str(folder / "skillrack.toml")],
        "FastMCP": [fastmcp, str(folder / "serve.py"), str(folder / "def_tools")],
        "FastMCP, async tools": [fastmcp, str(folder / "serve.py"), str(folder / "async_tools")],
    }


def call_times(command: list[str], calls: int) -> list[float]:
    times = []
    with connected(command) as ask:
        warm_until = time.monotonic() + 1.5
        while len(times) < calls:
            began = time.perf_counter()
            result = ask("tools/call", {"name": "add_0", "arguments": {"a": len(times), "b": 1}})
            took = time.perf_counter() - began
            assert result["content"][0]["text"].split("\n")[-1] == str(len(times) + 1), result
            if time.monotonic() > warm_until:
                times.append(took * 1000)
    return times


def launch_time(command: list[str], count: int) -> float:
    began = time.perf_counter()
    with connected(command) as ask:
        tools = ask("tools/list", {})["tools"]
        took = time.perf_counter() - began
    assert sum(tool["name"].startswith("add_") for tool in tools) == count
    return took


def main(options: argparse.Namespace, scratch: Path) -> None:
    fastmcp = options.fastmcp
    if not fastmcp:
        subprocess.run([sys.executable, "-m", "venv", scratch / "env"], check=True)
        fastmcp = str(scratch / "env" / ("Scripts" if os.name == "nt" else "bin") / "python")
        subprocess.run([fastmcp, "-m", "pip", "install", "-q", "fastmcp>=4.2,<4.3"], check=True)
    compileall.compile_dir(Path(skillrack.__file__).parent, quiet=1)
    version = subprocess.check_output([fastmcp, "-c", "import fastmcp; print(fastmcp.__version__)"], text=True).strip()
    print(f"FastMCP {version}, Python {platform.python_version()}, {platform.system()}, {os.cpu_count()} cores")

    servers = write_servers(scratch / "few", 10, fastmcp)
    calls: dict[str, list[float]] = {name: [] for name in servers}
    for _ in range(options.rounds):  # In turns, so that a busy moment on the machine falls on all.
        for name, command in servers.items():
            calls[name] += call_times(command, options.calls)
    print(
        f"\nWarm call, {options.rounds} x {options.calls} calls{'median ms':>16}{'p99 ms':>9}{'skillrack / this':>18}"
    )
    for name, times in calls.items():
        median, p99 = statistics.median(times), statistics.quantiles(times, n=100)[98]
        print(f"  {name:30}{median:10.3f}{p99:9.3f}{statistics.median(calls['skillrack']) / median:18.2f}")

    servers = write_servers(scratch / "many", options.skills, fastmcp)
    launches: dict[str, list[float]] = {"skillrack": [], "FastMCP": []}
    for _ in range(options.rounds):
        for name, times in launches.items():
            times.append(launch_time(servers[name], options.skills))
    print(f"\nLaunch to a list of {options.skills} tools{'median s':>12}{'skillrack / this':>27}")
    for name, times in launches.items():
        median = statistics.median(times)
        print(f"  {name:30}{median:10.2f}{statistics.median(launches['skillrack']) / median:27.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--fastmcp", metavar="PYTHON")
    parser.add_argument("--skills", type=int, default=5000)
    parser.add_argument("--calls", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=3)
    with tempfile.TemporaryDirectory() as temporary:
        main(parser.parse_args(), Path(temporary))
