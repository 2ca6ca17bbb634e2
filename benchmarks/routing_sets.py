"""Public tool-selection sets as real skill folders, skillrack's rankings on them, and their scores."""

import json
import random
import statistics
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import anyio
import tomlkit

from foreign_schemas import rows
from skillrack.catalog.catalog import Catalog
from skillrack.cli.lookup import load_catalog
from skillrack.config.source import ConfigSource
from skillrack.search.index import Index
from skillrack.search.ranking import Ranking

Row = dict[str, Any]


@dataclass(frozen=True)
class Set:
    name: str
    tools: list[Row]
    cases: list[Row]


@dataclass(frozen=True)
class Answer:
    expected: list[str]
    ranking: Ranking
    without: Ranking
    """With the right skills hidden."""

    @property
    def names(self) -> list[str]:
        return [hit.skill.name for hit in self.ranking.hits]


def read_sets(folder: Path) -> Iterator[Set]:
    for file in sorted(folder.glob("*/tools.jsonl"), reverse=True):
        plain = Set(file.parent.name, rows(file), rows(file.with_name("dev.jsonl")))
        yield plain
        if (more := file.with_name("examples.jsonl")).exists():
            examples = {row["name"]: row["examples"] for row in rows(more)}
            tools = [{**tool, "examples": examples.get(tool["name"], [])} for tool in plain.tools]
            yield replace(plain, name=f"{plain.name}+examples", tools=tools)


def small_sets(whole: Set, count: int) -> Iterator[Set]:
    """Catalogs of 3 to 10 skills, as most people have, each with up to two queries a skill."""
    chance = random.Random(0)
    asked = [tool for tool in whole.tools if any(tool["name"] in case["expected"] for case in whole.cases)]
    for _ in range(count):
        tools = chance.sample(asked, min(chance.randint(3, 10), len(asked)))
        each = ([case for case in whole.cases if tool["name"] in case["expected"]][:2] for tool in tools)
        yield Set(whole.name, tools, [case for cases in each for case in cases])


class Rack:
    """A folder of skills. Racks under one scratch folder share their cache of vectors."""

    def __init__(self, scratch: Path, name: str, tools: Sequence[Row]) -> None:
        self.folder, self._state = scratch / name, scratch / "state"
        self.config_file = self.folder / "skillrack.toml"
        self.command = [sys.executable, "-m", "skillrack", "serve", "--config", str(self.config_file)]
        for number, tool in enumerate(tools):
            skill = self.folder / "skills" / str(number)
            skill.mkdir(parents=True, exist_ok=True)
            (skill / "skill.json").write_text(json.dumps(tool))
            (skill / "handler.py").write_text("def run(**arguments): return None")

    def configure(self, model: str | None = None, **settings: Any) -> None:
        search = {"semantic": True, "model": model} if model else {}
        document = {"state": str(self._state), "search": search, **settings}
        self.config_file.write_text(tomlkit.dumps(document), encoding="utf-8")

    def teach(self, cases: Sequence[Row]) -> None:
        lines = (json.dumps({key: case[key] for key in ("query", "expected")}) + "\n" for case in cases)
        (self.folder / "feedback.jsonl").write_text("".join(lines))

    def catalog(self, model: str | None) -> Catalog:
        self.configure(model)
        return load_catalog(ConfigSource(str(self.folder), str(self.config_file)))

    def answers(self, cases: Sequence[Row], model: str | None) -> list[Answer]:
        catalog, index = self.catalog(model), Index()

        async def answer(query: str, expected: list[str]) -> Answer:
            without = await index.search(catalog, query, lambda skill: skill.name not in expected, 5)
            return Answer(expected, await index.search(catalog, query, None, 5), without)

        async def answer_all() -> list[Answer]:
            if trouble := await index.wait_until_ready(catalog):
                raise SystemExit(trouble)
            return [await answer(case["query"], case["expected"]) for case in cases]

        try:
            return anyio.run(answer_all)
        finally:
            index.close()


def row(label: str, cells: Iterable[str]) -> None:
    print(f"{label:34}{''.join(f'{cell:>20}' for cell in cells)}", flush=True)


def heading(title: str, cells: Iterable[str]) -> None:
    print(f"\n{title}")
    row("", cells)


def percent(flags: Iterable[bool]) -> float:
    return 100 * statistics.fmean(list(flags) or [float("nan")])


def hits(rankings: Iterable[list[str]], cases: Sequence[Row]) -> str:
    pairs = [(names, set(case["expected"])) for names, case in zip(rankings, cases, strict=True)]
    return " / ".join(f"{percent(not right.isdisjoint(names[:k]) for names, right in pairs):.1f}" for k in (1, 5))


def confidence(answers: list[Answer]) -> str:
    sure = percent(each.ranking.verdict == "clear" for each in answers)
    right = percent(each.names[0] in each.expected for each in answers if each.ranking.verdict == "clear")
    return f"{sure:.0f} / {right:.0f} / {percent(each.without.verdict == 'clear' for each in answers):.0f}"
