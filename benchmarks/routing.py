"""How well, how fast and how cheaply skills are found, beside FastMCP's BM25 search.

    python benchmarks/routing.py FOLDER [--fastmcp PYTHON]

Each subfolder has a tools.jsonl (name, description, parameters), a dev.jsonl (query, expected) and perhaps an
examples.jsonl (name, examples). FastMCP 4.2 goes into a temporary environment unless --fastmcp names a Python that has
it.
"""

import argparse
import itertools
import json
import os
import platform
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import anyio.from_thread

from rig import Ask, connected
from routing_sets import Answer, Rack, Row, Set, confidence, heading, hits, read_sets, row, small_sets
from skillrack.config.settings import Search
from skillrack.jsontext import estimate_tokens
from skillrack.search.index import Index

Models = dict[str, str | None]

SMALL_CATALOGS = 40
TIMED_QUERIES = 45
CONTEXT_SKILLS = 500


class FastMCP:
    def __init__(self, python: str | None, scratch: Path) -> None:
        if not python:
            subprocess.run([sys.executable, "-m", "venv", scratch / "env"], check=True)
            python = str(scratch / "env" / ("Scripts" if os.name == "nt" else "bin") / "python")
            subprocess.run([python, "-m", "pip", "install", "-q", "fastmcp>=4.2,<4.3"], check=True)
        self._python, self._job = python, scratch / "job.json"
        self.version = subprocess.check_output([python, "-c", "import fastmcp; print(fastmcp.__version__)"], text=True)

    def command(self, action: str, data: Set) -> list[str]:
        self._job.write_text(json.dumps({"tools": data.tools, "queries": [case["query"] for case in data.cases]}))
        return [self._python, str(Path(__file__).with_name("routing_fastmcp.py")), action, str(self._job)]

    def run(self, action: str, data: Set) -> Any:
        return json.loads(subprocess.check_output(self.command(action, data)))


def quality(sets: list[Set], models: Models, fastmcp: FastMCP, scratch: Path) -> None:
    names, racks = [each.name for each in sets], [Rack(scratch, each.name, each.tools) for each in sets]
    heading("hit@1 / hit@5, %", names)
    row("skills, queries", (f"{len(each.tools)}, {len(each.cases)}" for each in sets))
    row("FastMCP", (hits(fastmcp.run("rank", each), each.cases) for each in sets))
    found = {}
    for label, model in models.items():
        found[label] = [rack.answers(each.cases, model) for rack, each in zip(racks, sets, strict=True)]
        pairs = zip(found[label], sets, strict=True)
        row(label, (hits((answer.names for answer in answers), each.cases) for answers, each in pairs))

    heading("Confident / right when confident / confident with the right skill removed, %", names)
    for label in models:
        row(label, map(confidence, found[label]))

    def in_small_catalogs(whole: Set, model: str | None) -> Iterable[Answer]:
        for number, small in enumerate(small_sets(whole, SMALL_CATALOGS)):
            yield from Rack(scratch, f"{whole.name}.{number}", small.tools).answers(small.cases, model)

    for label in ("default", "semantic"):
        row(f"{label}, 3 to 10 skills", (confidence(list(in_small_catalogs(each, models[label]))) for each in sets))


def learning(data: Set, models: Models, scratch: Path) -> None:
    taught, scored = data.cases[::2], data.cases[1::2]
    rack = Rack(scratch, "learning", data.tools)

    def score(model: str | None, feedback: list[Row]) -> str:
        rack.teach(feedback)
        return hits((answer.names for answer in rack.answers(scored, model)), scored)

    heading(f"{data.name}: {len(taught)} queries learned, hit@1 / hit@5 on {len(scored)} others", ["before", "after"])
    for label in ("default", "semantic"):
        row(label, (score(models[label], feedback) for feedback in ([], taught)))


def median_time(search: Callable[[str], object], cases: list[Row]) -> float:
    """In milliseconds, once the index is built."""
    search(cases[0]["query"])
    times = []
    for case in cases:
        began = time.perf_counter()
        search(case["query"])
        times.append((time.perf_counter() - began) * 1000)
    return statistics.median(times)


def caller(ask: Ask, tool: str) -> Callable[[str], Any]:
    def call(query: str) -> Any:
        result = ask("tools/call", {"name": tool, "arguments": {"query": query}})
        assert not result.get("isError"), result
        return result

    return call


def loadable(data: Set, scratch: Path) -> list[Row]:
    skills = Rack(scratch, data.name, data.tools).catalog(None).skills
    return [tool for tool in data.tools if tool["name"] in skills]


def speed(sets: list[Set], count: int, model: str | None, fastmcp: FastMCP, scratch: Path) -> None:
    pool = itertools.cycle([tool for each in sets for tool in loadable(each, scratch)])
    # Copies differ in punctuation alone, so that their texts are embedded once.
    marks = (f"{number:014b}".replace("0", "_").replace("1", "-") for number in range(count))
    tools = [{**tool, "name": f"{tool['name'][:48]}{mark}_"} for tool, mark in zip(pool, marks, strict=False)]
    data = Set("many", tools, [case for each in sets for case in each.cases[: TIMED_QUERIES // len(sets)]])
    rack = Rack(scratch, data.name, tools)
    with connected(fastmcp.command("serve", data)) as ask:
        theirs = median_time(caller(ask, "search_tools"), data.cases)
    heading(f"A query among {count:,} skills, median of {len(data.cases)}", ["ms", "against FastMCP"])
    row("FastMCP, over stdio", [f"{theirs:.1f}"])
    for label, each in (("default", None), ("semantic", model)):
        rack.configure(each, catalog="search")
        with connected(rack.command) as ask:
            find = caller(ask, "find_skills")
            while each and find("weather")["structuredContent"]["data"]["ranked_by"] != "semantic":
                time.sleep(0.5)
            ours = median_time(find, data.cases)
        row(f"{label}, over stdio", [f"{ours:.1f}", f"{ours / theirs:.3f}"])

    theirs = statistics.median(fastmcp.run("time", data))
    catalog, index = rack.catalog(None), Index()
    assert len(catalog.skills) == count, catalog.problems[:3]
    with anyio.from_thread.start_blocking_portal() as portal:
        ours = median_time(lambda query: portal.call(index.search, catalog, query, None, 5), data.cases)
    row("FastMCP, its index alone", [f"{theirs:.1f}"])
    row("default, its index alone", [f"{ours:.1f}", f"{ours / theirs:.3f}"])


def context(sets: list[Set], scratch: Path) -> None:
    def costs(data: Set) -> list[float]:
        tools = random.Random(0).sample(loadable(data, scratch), CONTEXT_SKILLS)
        rack, names = Rack(scratch, f"{data.name}.context", tools), [tool["name"] for tool in tools]
        queries = [case["query"] for case in data.cases if not set(case["expected"]).isdisjoint(names)]
        found = []
        for mode in ("all", "tiered", "search"):
            rack.configure(catalog=mode, tiered={"pinned": names})  # More than fit, so the tier is full.
            with connected(rack.command) as ask:
                cost = estimate_tokens(ask("tools/list", {})["tools"])
                if mode == "search":
                    results = map(caller(ask, "find_skills"), queries)
                    cost += statistics.fmean(estimate_tokens(each["structuredContent"]) for each in results)
            found.append(cost)
        return found

    measured = {each.name: costs(each) for each in sets if len(each.tools) >= CONTEXT_SKILLS}
    heading(f"Estimated tokens at {CONTEXT_SKILLS} skills, and the share saved", measured)
    for at, label in enumerate(("all", "tiered, full", "search, with one query")):
        row(label, (f"{each[at]:,.0f} / {1 - each[at] / each[0]:.1%}" for each in measured.values()))


def main(options: argparse.Namespace, scratch: Path) -> None:
    if not (sets := list(read_sets(options.folder))):
        sys.exit(f"No subfolder of {options.folder} has a tools.jsonl.")
    fastmcp, models = FastMCP(options.fastmcp, scratch), {"default": None, "semantic": Search().model}
    machine = f"Python {platform.python_version()}, {platform.system()}, {os.cpu_count()} cores"
    print(f"FastMCP {fastmcp.version.strip()}, {machine}")
    plain = [each for each in sets if not each.name.endswith("+examples")]
    quality(sets, models, fastmcp, scratch)
    learning(max(plain, key=lambda each: len(each.cases)), models, scratch)
    context(plain, scratch)
    speed(plain, options.skills, models["semantic"], fastmcp, scratch)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--fastmcp", metavar="PYTHON")
    parser.add_argument("--skills", type=int, default=10_000, help="for the query time")
    with tempfile.TemporaryDirectory() as temporary:
        main(parser.parse_args(), Path(temporary))
