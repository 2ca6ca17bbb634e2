"""Calls to two published MCP servers, made directly, through skillrack and through FastMCP's proxy, in turns.

python benchmarks/proxy.py
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rig import Ask, connected, write_files
from rivals import install_fastmcp

ROUNDS, CALLS = 20, 50
VERSION = "2026.10.19"
CONFIG = 'state = "state"\nsandbox = "require"\n[grants."*"]\nread = ["${workspace}"]\n'
MANIFEST = """\
description: A published server.
dependencies: [mcp-server-{name}=={version}]
server: {{command: [mcp-server-{name}]}}
permissions: {{read: ["${{workspace}}"]}}
"""
PROXY = """\
import sys
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy

create_proxy(StdioTransport(sys.argv[1], [])).run(show_banner=False)
"""


def install_server(folder: Path, name: str) -> str:
    """Returns its program."""
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "-q", f"mcp-server-{name}=={VERSION}"], check=True)
    return str(folder / f"bin/mcp-server-{name}")


def median_call(ask: Ask, tool: str, arguments: dict[str, Any], expected: str) -> float:
    """In milliseconds."""
    times = []
    for _ in range(CALLS):
        began = time.perf_counter()
        result = ask("tools/call", {"name": tool, "arguments": arguments})
        times.append(time.perf_counter() - began)
        assert expected in json.dumps(result), result
    return statistics.median(times) * 1000


def compare(folder: Path, fastmcp: str, name: str, tool: str, arguments: dict[str, Any], expected: str) -> None:
    server = install_server(folder / name, name)
    write_files(folder, {f"skills/{name}/skill.yaml": MANIFEST.format(name=name, version=VERSION)})
    skillrack = [sys.executable, "-m", "skillrack"]
    config = ["--config", str(folder / "skillrack.toml")]
    subprocess.run([*skillrack, "list", *config], check=True, capture_output=True)  # This installs it.
    routes = {
        "direct": ([server], tool),
        "skillrack": ([*skillrack, "serve", *config], f"{name}_{tool}"),
        "FastMCP's proxy": ([fastmcp, str(folder / "proxy.py"), server], tool),
    }

    medians: dict[str, list[float]] = {route: [] for route in routes}
    with ExitStack() as stack:
        clients = {route: stack.enter_context(connected(command)) for route, (command, _) in routes.items()}
        for _ in range(1 + ROUNDS):
            for route, (_, name_there) in routes.items():
                medians[route].append(median_call(clients[route], name_there, arguments, expected))

    direct = medians["direct"][1:]  # The first round warms up.
    for route, rounds in medians.items():
        ratios = sorted(own / other for own, other in zip(rounds[1:], direct, strict=True))
        ratio = f"{statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
        print(f"{tool}, {route}: {statistics.median(rounds[1:]):.2f} ms, {ratio} times the direct call")


def main(folder: Path) -> None:
    fastmcp = install_fastmcp(folder / "fastmcp")
    write_files(folder, {"skillrack.toml": CONFIG, "proxy.py": PROXY, "work/notes.txt": ""})
    subprocess.run(["git", "init", "-q", folder / "work"], check=True)
    noon = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Shanghai"}
    compare(folder, fastmcp, "time", "convert_time", noon, expected="T20:00:00+08:00")
    compare(folder, fastmcp, "git", "git_status", {"repo_path": str(folder / "work")}, expected="notes.txt")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
