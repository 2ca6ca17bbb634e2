"""The work that a reload gives to workers: trying edits, and describing files whose skills are not known yet.

An edit is on trial while it is probed, which for most skills means that a worker imports its code. The verdict is a
problem, or None for a pass. Until it has passed, the version before it serves.
`draft` is the catalog whose grants the worker runs with, which may not be served yet.
"""

import logging
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

import anyio
import anyio.to_thread
from anyio import TaskHandle
from anyio.abc import TaskGroup

from skillrack.catalog.catalog import Catalog
from skillrack.catalog.snapshot import Snapshot
from skillrack.config.source import Config
from skillrack.problems import Problem
from skillrack.skills.code import Code, syntax_problem
from skillrack.skills.skill import Skill

logger = logging.getLogger(__name__)

WAIT_SECONDS = 5.0
"""How long a call waits for a trial before it goes to the last good version, and a reload for the next one to end."""


class Prober(Protocol):
    """Runs skill code for a reload, under the grants that it would have in the `draft` catalog."""

    async def probe(self, skill: Skill, draft: Catalog) -> Problem | None:
        """Why an edited skill must not be served, if it must not."""

    async def describe(self, kind: str, code: Code, draft: Catalog) -> None:
        """Have a kind find out which skills some code holds, so that it knows at the next read."""

    def hurry(self, location: str) -> AbstractContextManager[None]:
        """While the block runs, the work on this location goes ahead of the rest."""


@dataclass(frozen=True)
class Trial:
    """One edit that is being probed, or whose verdict no catalog has taken up yet."""

    code: Code
    config: Config
    """The one whose grants it runs with."""
    task: TaskHandle[Problem | None]
    wait_until: float
    """When calls stop waiting for it."""

    @property
    def has_verdict(self) -> bool:
        return self.task.status is TaskHandle.Status.FINISHED

    @property
    def has_failed(self) -> bool:
        return self.has_verdict and self.task.return_value is not None

    async def wait(self) -> None:
        """For a call: give it the rest of its time."""
        with anyio.CancelScope(deadline=self.wait_until):
            await self.task.wait()

    def is_about(self, skill: Skill | None) -> bool:
        """Whether its verdict holds for the skill as it is now."""
        if skill is None or skill.code.digest != self.code.digest:
            return False
        # `digest` covers the code, and `identity` the data files too. A change to those undoes a failure but not a
        # pass, since a file that is always changing would otherwise hold up every edit.
        return skill.code.identity == self.code.identity or not self.has_failed


class Trials:
    """The trials by location, and the descriptions under way. Each runs as a task of its own."""

    def __init__(self, prober: Prober, tasks: TaskGroup, on_end: Callable[[], object]) -> None:
        """`on_end` is called whenever a trial or a description ends."""
        self.by_location: dict[str, Trial] = {}
        self.descriptions: dict[str, TaskHandle[None]] = {}
        """By the digest of the code."""
        self._descriptions_awaited_until: dict[str, float] = {}
        self._prober = prober
        self._tasks = tasks
        self._on_end = on_end
        self._one_ended = anyio.Event()

    @property
    def pending_count(self) -> int:
        """The number of trials and descriptions that have not ended."""
        return len(self.descriptions) + sum(not has_ended(trial.task) for trial in self.by_location.values())

    def start(self, skill: Skill, draft: Catalog, wait_seconds: float = WAIT_SECONDS) -> Trial:
        """`wait_seconds` is how long calls wait for it."""
        task = self._tasks.create_task(self._probe(skill, draft))
        trial = Trial(skill.code, draft.config, task, wait_until=anyio.current_time() + wait_seconds)
        self.by_location[skill.location] = trial
        return trial

    def start_description(self, kind: str, code: Code, draft: Catalog) -> TaskHandle[None]:
        self.descriptions[code.digest] = self._tasks.create_task(self._describe(kind, code, draft))
        return self.descriptions[code.digest]

    def cancel(self, locations: Iterable[str]) -> None:
        for location in locations:
            self.by_location.pop(location).task.cancel()

    def cancel_outdated(self, snapshot: Snapshot) -> None:
        """Cancel the trials of code that has been edited again or is gone, and those whose grants may have changed."""
        for location, trial in list(self.by_location.items()):
            result = snapshot.results.get(location)
            if result is None or not trial.is_about(result.skill) or trial.config != snapshot.config:
                self.cancel([location])

    async def wait_for_any(self, tasks: list[TaskHandle[Any]]) -> None:
        """Wait until one of these trials or descriptions has ended."""
        while not any(map(has_ended, tasks)):
            await self._one_ended.wait()

    async def wait_for_description(self, code: Code) -> bool:
        """For a call: give the description of some code the rest of its time. Returns whether it has ended."""
        task = self.descriptions.get(code.digest)
        if task is None:
            return True
        # Its time counts from the first call, since until then it may only have stood in a queue.
        deadline = self._descriptions_awaited_until.setdefault(code.digest, anyio.current_time() + WAIT_SECONDS)
        with anyio.CancelScope(deadline=deadline):
            await task.wait()
        return has_ended(task)

    async def _probe(self, skill: Skill, draft: Catalog) -> Problem | None:
        try:
            # Compile first: a probe would miss a syntax error in a helper that is imported inside a function.
            problem = await anyio.to_thread.run_sync(syntax_problem, skill.code)
            return problem or await self._prober.probe(skill, draft)
        except Exception as error:  # The reload boundary.
            logger.exception("A reload failed to try the edit in %s.", skill.location)
            return Problem(skill.path, None, f"could not be tried: {error!r}")
        finally:
            self._note_end()

    async def _describe(self, kind: str, code: Code, draft: Catalog) -> None:
        try:
            await self._prober.describe(kind, code, draft)
        except Exception:  # The reload boundary.
            logger.exception("A reload failed to describe %s.", code.location)
        finally:
            del self.descriptions[code.digest]
            self._descriptions_awaited_until.pop(code.digest, None)
            self._note_end()

    def _note_end(self) -> None:
        self._one_ended.set()
        self._one_ended = anyio.Event()
        self._on_end()


def has_ended(task: TaskHandle[Any]) -> bool:
    return task.status is not TaskHandle.Status.PENDING
