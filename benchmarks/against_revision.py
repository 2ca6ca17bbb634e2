"""This checkout beside an earlier git revision, in one run, to show whether a change has cost any speed.

Both are installed in the same way, each in a temporary environment with the versions that CI pins.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from uv import find_uv_bin

import measures
from bare_http import MODERN
from rig import connected, timed_call, write_rack

PROJECT = Path(__file__).parents[1]

Commands = dict[str, list[str]]
"""The command that starts each of the two servers."""
Sample = dict[str, float]


def install(source: Path, environment: Path) -> str:
    """Install skillrack from a folder, and return the Python that has it."""
    uv = find_uv_bin()
    subprocess.run([uv, "venv", "-q", "--python", sys.executable, environment], check=True)
    options = [
        "--compile-bytecode",
        "--reinstall-package",
        "skillrack",
        "--constraints",
        PROJECT / ".ci/constraints.txt",
    ]
    subprocess.run([uv, "pip", "install", "-q", "--python", environment, *options, source], check=True)
    return str(environment / "bin" / "python")


def check_out(revision: str, folder: Path) -> Path:
    archive = folder.with_suffix(".tar")
    subprocess.run(["git", "-C", PROJECT, "archive", "--output", archive, revision], check=True)
    shutil.unpack_archive(archive, folder)
    return folder


def rack_of(command: list[str]) -> Path:
    return Path(command[-1]).parent


def first_call(command: list[str]) -> float:
    """Milliseconds for the call that starts the skill's worker."""
    with connected(command) as client:
        return timed_call(client)


def launch(count: int) -> Callable[[list[str]], float]:
    return lambda command: measures.launch(command, count, rack_of(command) / "state")[0]


def edit(command: list[str]) -> float:
    return measures.edit_time(command, rack_of(command) / "skills/add_0/handler.py", rack_of(command))


def in_turn(measure: Callable[[list[str]], float]) -> Callable[[Commands], Sample]:
    return lambda commands: {name: measure(command) for name, command in commands.items()}


# By key: the title, the number of skills, and one round.
MEASURES = {
    "call": ("Warm call on stdio, ms", 10, measures.latencies),
    "first": ("First call, ms", 10, in_turn(first_call)),
    "stdio": ("Calls a second on stdio", 10, in_turn(measures.stdio_rate)),
    "http": ("Calls a second on HTTP", 10, in_turn(lambda command: measures.http_rate(command, MODERN))),
    "launch": ("Launch with 10 skills, s", 10, in_turn(launch(10))),
    "many": ("Launch with 5,000 skills, s", 5000, in_turn(launch(5000))),
    "edit": ("Edit to answer, ms", 10, in_turn(edit)),
    "worker": ("A worker's PSS, MB", 10, in_turn(measures.worker_pss)),
}


def main(options: argparse.Namespace, scratch: Path) -> None:
    pythons = {
        "now": install(PROJECT, scratch / "new"),
        "before": install(check_out(options.revision, scratch / "source"), scratch / "old"),
    }
    print(f"Beside {options.revision}, on {os.cpu_count()} cores")
    for key in options.only or MEASURES:
        title, skill_count, sample = MEASURES[key]
        commands = {}
        for name, python in pythons.items():
            commands[name] = [python, *write_rack(scratch / f"{name}-{skill_count}", skill_count)[1:]]
        rounds = []
        for _ in range(options.rounds):
            rounds.append(sample(commands))
            commands = dict(reversed(commands.items()))  # So that neither always goes first.
        now = statistics.median(figures["now"] for figures in rounds)
        before = statistics.median(figures["before"] for figures in rounds)
        ratios = [figures["now"] / figures["before"] for figures in rounds]
        spread = f"{statistics.median(ratios):.3f} ({min(ratios):.2f} to {max(ratios):.2f})"
        print(f"{title}: now {now:.4g}, before {before:.4g}, ratio {spread}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("revision")
    parser.add_argument("--rounds", type=int, default=6)
    parser.add_argument("--only", nargs="+", choices=MEASURES)
    with tempfile.TemporaryDirectory() as temporary:
        main(parser.parse_args(), Path(temporary))
