"""What `skillrack stats` and the dashboard cost on a log of 100,000 calls and on one of 1,000,000.

Usage: python benchmarks/big_log.py [--rounds N]. It needs about 1 GB in the temporary folder.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import accumulate, islice
from pathlib import Path
from typing import Any

import psutil

from rig import HANDLER, MANIFEST, write_files, write_rack
from skillrack.config.source import ConfigSource
from skillrack.store.database import Store

SIZES = 100_000, 1_000_000
SKILLS = 50
SECONDS = 29 * 86_400
ENDINGS = {
    (None, None): 92,
    ("invalid_arguments", "arguments"): 4,
    ("skill_error", "execution"): 2,
    ("timeout", "execution"): 1,
    ("rate_limited", "refused"): 1,
}
ROLLOUT = '[rollout.add_0]\nstable = "1.0.0"\ncanary = "2.0.0"\npercent = 10\n'
SKILLRACK = [sys.executable, "-m", "skillrack"]


def rows(count: int) -> Iterator[dict[str, Any]]:
    """Over 29 days. A few skills take most calls, the busiest has a canary, and a fifth of the calls are nested."""
    chance, start, top = random.Random(7), time.time() - SECONDS, None
    popularity = list(accumulate(1 / rank for rank in range(1, SKILLS + 1)))
    endings, shares = list(ENDINGS), list(accumulate(ENDINGS.values()))
    for number in range(count):
        [skill] = chance.choices(range(SKILLS), cum_weights=popularity)
        [(code, failure)] = chance.choices(endings, cum_weights=shares)
        call_id, is_nested = f"{chance.getrandbits(128):032x}", number % 5 == 4
        yield {
            "call_id": call_id,
            "parent_id": top if is_nested else None,
            "session_id": f"{number // 40:032x}",
            "skill": f"add_{skill}",
            "version": "2.0.0" if skill == 0 and chance.random() < 0.1 else "1.0.0",
            "arguments_hash": call_id * 2,
            "started_at": start + SECONDS * number / count,
            "duration_ms": round(chance.lognormvariate(2 + skill % 4, 0.8), 3),
            "status": "error" if code else "ok",
            "error_code": code,
            "failure": failure,
            "payload": "whole",
            "arguments": f'{{"order":{number},"note":"{"word " * chance.randrange(30)}"}}',
            "result": None if code else f'{{"text":"{"word " * chance.randrange(80)}"}}',
            "error_message": code and "The order could not be read.",
        }
        top = call_id


def fill(folder: Path, count: int) -> None:
    write_rack(folder, SKILLS)
    for name, version in (("add_0", "1.0.0"), ("next", "2.0.0")):
        manifest = f"name: add_0\nversion: {version}\n{MANIFEST}"
        write_files(folder / "skills" / name, {"skill.yaml": manifest, "handler.py": HANDLER})
    with (folder / "skillrack.toml").open("a") as file:
        file.write(ROLLOUT)
    store, pending = Store(ConfigSource(str(folder)).load()), rows(count)
    while batch := list(islice(pending, 50_000)):
        store.add(batch)
    store.close()


@contextmanager
def tasks(folder: Path, count: int) -> Iterator[dict[str, Callable[[], None]]]:
    """Each checks its answer, so that none is quick for having read less."""

    def stats() -> None:
        done = subprocess.run([*SKILLRACK, "stats", "--json"], cwd=folder, capture_output=True, check=True)
        assert json.loads(done.stdout)["total"]["calls"] == count

    def get(path: str) -> Any:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}api/{path}") as response:
            return json.load(response)

    def request(path: str, check: Callable[[Any], object]) -> Callable[[], None]:
        def run() -> None:
            assert check(get(path)), path

        return run

    def has_all(data: Any) -> bool:
        return sum(point["calls"] for point in data["points"]) == data["total"]["calls"] == count

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*SKILLRACK, "dashboard", "--no-open"], cwd=folder, text=True, **pipes) as dashboard:
        try:
            url = dashboard.stdout.readline().strip()
            nested = next(call["call_id"] for call in get("calls")["calls"] if call["parent_id"])
            yield {
                "`skillrack stats`, with its start": stats,
                "Overview, all time": request("overview?period=all", has_all),
                "Overview, 30 days (every row)": request("overview?period=30d", has_all),
                "Overview, 24 hours": request("overview", lambda data: data["total"]["calls"]),
                "Canaries": request("canaries", lambda data: data["rollouts"]["rows"][0]["figures"]["canary"]),
                "Latest calls": request("calls", lambda data: data["has_older"]),
                "Latest calls of the busiest skill": request("calls?skill=add_0", lambda data: data["has_older"]),
                "Calls, with a filter that none fits": request("calls?session=none", lambda data: not data["calls"]),
                "One call's tree": request(f"call?id={nested}", lambda data: data["tree"]["count"] == 2),
            }
        finally:
            dashboard.terminate()


def timed(task: Callable[[], None]) -> tuple[float, float]:
    """Milliseconds by the clock, and of our children's CPU time, which other work on the machine disturbs less."""

    def cpu() -> float:
        own = psutil.Process()
        return sum(own.cpu_times()[2:4]) + sum(sum(child.cpu_times()[:2]) for child in own.children())

    used, began = cpu(), time.perf_counter()
    task()
    return (time.perf_counter() - began) * 1000, (cpu() - used) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as stack:
        racks = []
        for count in SIZES:
            fill(folder := Path(temporary, str(count)), count)
            print(f"{count:,} rows: {(folder / 'state/calls.sqlite').stat().st_size / 1e6:.0f} MB", flush=True)
            racks.append(stack.enter_context(tasks(folder, count)))
        columns = f"{SIZES[0]:,} | {SIZES[1]:,} | Ratio"
        print(f"\n| Median of {rounds}, ms | {columns} | CPU: {columns} |\n|---|{'--:|' * 6}")
        for name in racks[0]:
            # In turns, so that other work on the machine falls on both.
            taken = [[timed(rack[name]) for rack in racks] for _ in range(rounds)]
            cells = []
            for measure in (0, 1):
                small, large = (statistics.median(each[size][measure] for each in taken) for size in (0, 1))
                cells += [f"{small:,.0f}", f"{large:,.0f}", f"{large / small:.1f}" if small else "-"]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
