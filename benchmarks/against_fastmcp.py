"""Warm call latency and launch time over stdio, for skillrack and FastMCP, with the same trivial tools.

    python benchmarks/against_fastmcp.py [--fastmcp PYTHON]

FastMCP 4.2 goes into a temporary environment unless --fastmcp names a Python that has it.
"""

import argparse
import compileall
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import skillrack
from rig import connected, timed_call, warm_up, write_files, write_rack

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


def write_servers(folder: Path, count: int, fastmcp: str) -> dict[str, list[str]]:
    write_files(folder, {"serve.py": FASTMCP_SERVER})
    for name in (f"add_{number}" for number in range(count)):
        for place, kind in (("sync", "def"), ("async", "async def")):
            write_files(folder / f"{place}_tools", {f"{name}.py": TOOL.format(kind=kind, name=name)})
    compileall.compile_dir(folder, quiet=1)  # FastMCP gets the bytecode that its first launch would leave.
    return {
        "skillrack": write_rack(folder, count),
        "FastMCP": [fastmcp, str(folder / "serve.py"), str(folder / "sync_tools")],
        "FastMCP, async tools": [fastmcp, str(folder / "serve.py"), str(folder / "async_tools")],
    }


def call_times(command: list[str], calls: int) -> list[float]:
    with connected(command) as ask:
        warm_up(ask)
        return [timed_call(ask) for _ in range(calls)]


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
