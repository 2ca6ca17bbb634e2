"""Latency when 200 principals, who each have workers of their own, call 20 skills over HTTP.

python benchmarks/principals.py [--max-workers N]
"""

import argparse
import random
import re
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil

from rig import CLIENT, addition, number_in, workers_of, write_files, write_rack

PRINCIPALS, SKILLS, CLIENTS, CALLS = 200, 20, 2, 600
VERSION = "2026-07-28"
META = {
    "io.modelcontextprotocol/protocolVersion": VERSION,
    "io.modelcontextprotocol/clientInfo": CLIENT,
    "io.modelcontextprotocol/clientCapabilities": {},
}
Call = Callable[[int, int], float]
"""Has a principal call a skill, and gives the milliseconds that it took."""


def token(principal: int) -> str:
    return f"the-token-of-principal-{principal}"


@contextmanager
def serving(max_workers: int, *, is_isolated: bool) -> Iterator[tuple[Call, psutil.Process]]:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        command = write_rack(folder, SKILLS)
        lines = ['state = "state"', f"isolate_principals = {str(is_isolated).lower()}"]
        lines.append(f"limits.max_workers = {max_workers}")
        for principal in range(PRINCIPALS):
            lines.append(f'auth.tokens.p{principal}.source = "file:secrets/{principal}"')
            write_files(folder, {f"secrets/{principal}": token(principal)})
        write_files(folder, {"skillrack.toml": "\n".join(lines)})

        command += ["--transport", "http", "--port", "0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            url = next(found[1] for line in server.stderr if (found := re.search(r"Listening on (\S+)", line)))
            with httpx.Client(trust_env=False, timeout=60) as http:
                try:
                    yield (lambda principal, skill: call(http, url, principal, skill)), psutil.Process(server.pid)
                finally:
                    server.terminate()


def call(http: httpx.Client, url: str, principal: int, skill: int) -> float:
    name = f"add_{skill}"
    headers = {"Authorization": f"Bearer {token(principal)}", "MCP-Protocol-Version": VERSION}
    headers |= {"Accept": "application/json", "Mcp-Method": "tools/call", "Mcp-Name": name}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {**addition(41, name), "_meta": META}}
    began = time.perf_counter()
    result = http.post(url, json=body, headers=headers).json()["result"]
    took = time.perf_counter() - began
    assert number_in(result) == 42, result
    return took * 1000


def evenly(choose: random.Random) -> list[tuple[int, int]]:
    """Any principal calls any skill, so nearly every call needs a new worker."""
    return [(choose.randrange(PRINCIPALS), choose.randrange(SKILLS)) for _ in range(CALLS)]


def in_visits(choose: random.Random) -> list[tuple[int, int]]:
    """A principal makes ten calls to two skills, and then the next one comes."""
    calls = []
    while len(calls) < CALLS:
        principal = choose.randrange(PRINCIPALS)
        skills = choose.sample(range(SKILLS), 2)
        calls += [(principal, choose.choice(skills)) for _ in range(10)]
    return calls


def measure(calls: list[tuple[int, int]], max_workers: int, *, is_isolated: bool) -> str:
    with serving(max_workers, is_isolated=is_isolated) as (make_call, server):
        for skill in range(SKILLS):
            make_call(0, skill)
        counts = []
        is_over = threading.Event()

        def count_processes() -> None:
            while not is_over.wait(0.25):
                counts.append(len(workers_of(server.pid)))

        counter = threading.Thread(target=count_processes)
        counter.start()
        with ThreadPoolExecutor(CLIENTS) as clients:
            times = list(clients.map(lambda each: make_call(*each), calls))
        is_over.set()
        counter.join()
    p95 = statistics.quantiles(times, n=20)[-1]
    return f"p50 {statistics.median(times):.1f} ms, p95 {p95:.1f} ms, at most {max(counts)} workers"


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--max-workers", type=int, default=32)
max_workers = parser.parse_args().max_workers
for pattern in (evenly, in_visits):
    for is_isolated in (False, True):
        figures = measure(pattern(random.Random(19)), max_workers, is_isolated=is_isolated)
        print(f"{pattern.__name__}, {'isolated' if is_isolated else 'shared'}: {figures}")
