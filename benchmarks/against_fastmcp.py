"""skillrack with its defaults, beside FastMCP and a trivial SDK server, against each target in docs/figures.md.

FastMCP 4.2 goes into a temporary environment unless --fastmcp names a Python that has it.
"""

import argparse
import compileall
import os
import platform
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import measures
import skillrack
from bare_http import LEGACY, MODERN
from chart import draw
from rig import HANDLER, write_rack
from rivals import install_fastmcp, write_servers

Sample = dict[str, float]


@dataclass(frozen=True)
class Measure:
    key: str
    title: str
    sample: Callable[[], Sample]
    """One round, in which each server has its turn. The ratio is of the first to the second."""
    target: float
    is_rate: bool = False


def plan(scratch: Path, fastmcp: str) -> Iterator[Measure]:
    few = write_servers(scratch / "10", 10, fastmcp)
    many = cache(lambda: write_servers(scratch / "5000", 5000, fastmcp))
    rack = cache(lambda count: write_rack(scratch / str(count), count))

    def each(measure: Callable[[list[str]], float]) -> Callable[[], Sample]:
        return lambda: {name: measure(command) for name, command in few.items()}

    def launch(command: list[str], count: int) -> tuple[float, float]:
        return measures.launch(command, count, scratch / str(count) / "state")

    def edits() -> Sample:
        reloading = [str(Path(fastmcp).with_name("fastmcp")), "run", "serve.py", "--reload"]
        return {
            "skillrack": measures.edit_time(many()["skillrack"], scratch / "5000/skills/add_0/handler.py", scratch),
            "FastMCP": measures.edit_time(reloading, scratch / "10/fast/tools/add_0.py", scratch / "10/fast"),
        }

    def growth(part: int) -> Callable[[], Sample]:
        return lambda: {f"{count:,} skills": launch(rack(count), count)[part] for count in (10_000, 1000)}

    yield Measure("call", "Warm call on stdio, ms", lambda: measures.latencies(few), 0.5)
    yield Measure("stdio", "Calls a second on stdio", each(measures.stdio_rate), 3, is_rate=True)
    for version in (MODERN, LEGACY):
        rate = each(lambda command, version=version: measures.http_rate(command, version))
        yield Measure("http", f"Calls a second on HTTP, {version}", rate, 1, is_rate=True)
    yield Measure("launch", "Launch with 10 skills, s", each(lambda command: launch(command, 10)[0]), 1)
    yield Measure(
        "many",
        "Launch with 5,000 skills, s",
        lambda: {name: launch(command, 5000)[0] for name, command in many().items()},
        0.15,
    )
    yield Measure("edit", "Edit to answer, ms", edits, 0.1)
    yield Measure(
        "scale",
        "Warm call, ms",
        lambda: measures.latencies({"10,000 skills": rack(10_000), "10 skills": few["skillrack"]}),
        1.1,
    )
    yield Measure("growth", "Launch, s", growth(0), 10)
    yield Measure("growth", "Server RSS, MB", growth(1), 10)
    asynchronous = write_rack(scratch / "async", 10, handler=f"async {HANDLER}")
    yield Measure("cold", "A cold skill's first call, ms", lambda: measures.cold_calls(few["skillrack"]), 2)
    yield Measure(
        "scale",
        "A cold skill's first call, ms",
        lambda: {f"{count:,} skills": measures.cold_calls(rack(count))["skillrack"] for count in (10_000, 10)},
        1.1,
    )
    yield Measure(
        "worker", "A further async skill, MB", lambda: {"skillrack": measures.further_pss(asynchronous), "limit": 8}, 1
    )


def main(options: argparse.Namespace, scratch: Path) -> None:
    fastmcp = options.fastmcp or install_fastmcp(scratch / "env")
    compileall.compile_dir(Path(skillrack.__file__).parent, quiet=1)
    version = subprocess.check_output([fastmcp, "-c", "import fastmcp; print(fastmcp.__version__)"], text=True).strip()
    print(f"FastMCP {version}, Python {platform.python_version()}, {platform.system()}, {os.cpu_count()} cores")
    bars = []
    for measure in plan(scratch, fastmcp):
        if options.only and measure.key not in options.only:
            continue
        rounds = [measure.sample() for _ in range(options.rounds)]
        medians = {name: statistics.median(each[name] for each in rounds) for name in rounds[0]}
        ours, theirs, *_ = medians
        ratio, ratios = medians[ours] / medians[theirs], [each[ours] / each[theirs] for each in rounds]
        is_met = ratio >= measure.target if measure.is_rate else ratio <= measure.target
        print(f"{measure.title}: {', '.join(f'{name} {value:.4g}' for name, value in medians.items())}")
        print(
            f"    ratio {ratio:.3f} ({min(ratios):.3f} to {max(ratios):.3f}), target {measure.target}: "
            f"{'met' if is_met else 'MISSED'}",
            flush=True,
        )
        if theirs == "FastMCP":
            speeds = (ratio, measure.target) if measure.is_rate else (1 / ratio, 1 / measure.target)
            bars.append((measure.title.removesuffix(", ms").removesuffix(", s"), *speeds))
    if options.chart:
        Path(options.chart).write_text(draw(bars))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fastmcp", metavar="PYTHON")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--only",
        nargs="+",
        choices=["call", "stdio", "http", "launch", "many", "edit", "scale", "growth", "cold", "worker"],
    )
    parser.add_argument("--chart", metavar="FILE", help="Draw the comparison as SVG.")
    with tempfile.TemporaryDirectory() as temporary:
        main(parser.parse_args(), Path(temporary))
