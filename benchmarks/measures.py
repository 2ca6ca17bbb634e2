"""One sample of each measure. Every answer is checked."""

import asyncio
import contextlib
import itertools
import shutil
import statistics
import subprocess
import sys
import time
import timeit
from pathlib import Path

import psutil

from bare_http import MODERN, Connection, listening
from rig import addition, connected, number_in, timed_call, warm_up, workers_pss

IN_FLIGHT = 32
_SECONDS = 3


def latencies(commands: dict[str, list[str]]) -> dict[str, float]:
    """Median milliseconds of 2,000 calls to each. The servers run side by side, and take turns of 100 calls."""
    with contextlib.ExitStack() as stack:
        clients = {name: stack.enter_context(connected(command)) for name, command in commands.items()}
        times: dict[str, list[float]] = {name: [] for name in clients}
        for client in clients.values():
            warm_up(client)
        for _, (name, client) in itertools.product(range(20), clients.items()):
            times[name] += [timed_call(client) for _ in range(100)]
    return {name: statistics.median(each) for name, each in times.items()}


def stdio_rate(command: list[str]) -> float:
    with connected(command) as client:
        warm_up(client)
        began, numbers, waiting = time.perf_counter(), itertools.count(), set()
        while True:
            while len(waiting) < IN_FLIGHT and time.perf_counter() - began < _SECONDS:
                waiting.add(number := next(numbers))
                client.send(id=number, method="tools/call", params=addition(number))
            if not waiting:
                return next(numbers) / (time.perf_counter() - began)
            reply = client.receive()
            waiting.remove(reply["id"])
            assert number_in(reply["result"]) == reply["id"] + 1, reply


def http_rate(command: list[str], version: str) -> float:
    async def load(connections: list[Connection], seconds: float) -> float:
        began, numbers = time.perf_counter(), itertools.count(1)

        async def keep_calling(connection: Connection) -> None:
            while time.perf_counter() - began < seconds:
                number = next(numbers)
                assert number_in(await connection.call(number, addition(number))) == number + 1

        await asyncio.gather(*map(keep_calling, connections))
        return (next(numbers) - 1) / (time.perf_counter() - began)

    async def measure() -> float:
        async with listening(command) as port, contextlib.AsyncExitStack() as stack:
            connections = [await stack.enter_async_context(Connection(port, version)) for _ in range(IN_FLIGHT)]
            await load(connections, 1.5)
            return await load(connections, _SECONDS)

    return asyncio.run(measure())


def launch(command: list[str], count: int, state: Path) -> tuple[float, float]:
    """Seconds until the tools are listed, from an empty state folder, and the server's RSS then, in MB."""
    shutil.rmtree(state, ignore_errors=True)
    began = time.perf_counter()
    with connected(command) as client:
        tools = client("tools/list", {})["tools"]
        took = time.perf_counter() - began
        assert sum(tool["name"].startswith("add_") for tool in tools) == count
        return took, psutil.Process(client.server.pid).memory_info().rss / 1e6


def edit_time(command: list[str], file: Path, cwd: Path) -> float:
    """Median milliseconds of three edits, from saving a file until a call over HTTP gets the new answer."""

    async def answer(port: int) -> int | None:
        with contextlib.suppress(OSError, asyncio.IncompleteReadError):  # FastMCP restarts.
            async with Connection(port, MODERN) as connection:
                return number_in(await connection.call(1, addition(0)))
        return None

    async def measure() -> float:
        times = []
        async with listening(command, cwd) as port:
            assert await answer(port) == 1
            for more in (1, 2, 3):
                await asyncio.sleep(2)
                file.write_text(original.replace("a + b", f"a + b + {more}"))
                began = time.perf_counter()
                while await asyncio.wait_for(answer(port), 60) != 1 + more:
                    await asyncio.sleep(0.01)
                times.append((time.perf_counter() - began) * 1000)
        return statistics.median(times)

    original = file.read_text()
    try:
        return asyncio.run(measure())
    finally:
        file.write_text(original)


def cold_calls(command: list[str]) -> dict[str, float]:
    """Median milliseconds of the first calls of nine skills, one straight after another, and of a bare Python's run."""
    with connected(command) as client:
        warm_up(client)
        calls = [timed_call(client, f"add_{number}") for number in range(1, 10)]
    runs = timeit.repeat(lambda: subprocess.run([sys.executable, "-I", "-c", "pass"], check=True), number=1, repeat=9)
    return {"skillrack": statistics.median(calls), "python -I -c pass": statistics.median(runs) * 1000}


def further_pss(command: list[str]) -> float:
    """The MB that each of nine further warm skills adds to the server and all its processes."""
    with connected(command) as client:
        server = psutil.Process(client.server.pid)

        def total() -> float:
            return sum(each.memory_full_info().pss for each in (server, *server.children(recursive=True))) / 1e6

        warm_up(client)
        before = total()
        for number in list(range(1, 10)) * 50:
            timed_call(client, f"add_{number}")
        return (total() - before) / 9


def worker_pss(command: list[str]) -> float:
    """In MB, of a lone worker."""
    with connected(command) as client:
        warm_up(client)
        [pss] = workers_pss(client)
        return pss
