"""Edits that are being imported in a worker, to see whether they may replace the versions that serve."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass

import anyio.to_thread

from skillrack.catalog.catalog import Catalog
from skillrack.catalog.snapshot import Snapshot
from skillrack.problems import Problem
from skillrack.skills.code import syntax_fault
from skillrack.skills.skill import Skill

# Edits made together are swapped in together. They stop waiting for each other when no trial has ended for a while,
# and calls stop waiting for an edit after as long, and go to the last good version.
PATIENCE = 5.0

Probe = Callable[[Skill, Catalog], Awaitable[Problem | None]]
Verdict = asyncio.Task[Problem | None]


@dataclass(frozen=True)
class Trial:
    identity: tuple[str, int]
    task: Verdict
    patience_ends: float

    @property
    def has_failed(self) -> bool:
        return self.task.done() and self.task.result() is not None

    def is_of(self, skill: Skill | None) -> bool:
        """A pass stands though a data file changes, or one that never rests would hold every edit up."""
        if skill is None or skill.code.digest != self.identity[0]:
            return False
        return skill.code.identity == self.identity or not self.has_failed


class Trials(dict[str, Trial]):
    """By place."""

    def __init__(self, probe: Probe, on_end: Callable[[], object]) -> None:
        self._probe = probe
        self._on_end = on_end

    def start(self, skill: Skill, draft: Catalog) -> Verdict:
        task = asyncio.create_task(self._try(skill, draft))
        task.add_done_callback(lambda _: self._on_end())
        self[skill.location] = Trial(skill.code.identity, task, asyncio.get_running_loop().time() + PATIENCE)
        return task

    def cancel(self, places: Iterable[str]) -> None:
        for place in list(places):
            self.pop(place).task.cancel()

    def cancel_outdated(self, latest: Snapshot) -> None:
        now = {place: latest.results[place].skill for place in self if place in latest.results}
        self.cancel(place for place, trial in self.items() if not trial.is_of(now.get(place)))

    async def _try(self, skill: Skill, draft: Catalog) -> Problem | None:
        # Helpers too: one that is imported inside a function would pass the probe and fail the call.
        if problem := await anyio.to_thread.run_sync(syntax_fault, skill.code):
            return problem
        return await self._probe(skill, draft)


def is_one_edit(last: Snapshot, latest: Snapshot) -> bool:
    """Whether the code of one skill alone has changed. Then the grants stand as they are."""
    if latest.tree.categories is not last.tree.categories:
        return False
    before = last.results
    changed = [(each.skill, before[at].skill) for at, each in latest.results.items() if each is not before[at]]
    return len(changed) == 1 and all(new and old and new.manifest == old.manifest for new, old in changed)
