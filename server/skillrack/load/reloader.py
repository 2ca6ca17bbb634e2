"""Keeps the catalog in step with the disk. An edit replaces a serving skill only once it is known to import."""

import asyncio
import itertools
import logging
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from pathlib import Path

import anyio.to_thread

from skillrack.config.source import Config, Source
from skillrack.load.catalog import Catalog, Slot
from skillrack.load.code import Code, syntax_fault
from skillrack.load.disk import Stamps, stamp
from skillrack.load.faults import store_fault
from skillrack.load.skill import Reading, Skill
from skillrack.load.survey import Survey, survey
from skillrack.problems import Problem

logger = logging.getLogger(__name__)

_QUIET_SECONDS = 0.025
_QUIET_ROUNDS = 40
# Edits made together are swapped in together, unless one of them takes longer than this to import.
_BATCH_SECONDS = 2.0
# After this long, calls stop waiting for an edit to import and go to the last good version.
_TRIAL_PATIENCE = 5.0
_TRIALS_AT_ONCE = 8
# A call checks files itself, so that it sees an edit before the watcher does. These bound what that costs.
_CHECKED_PATHS = 64
_CHECKED_FOLDERS = 500

Probe = Callable[[Skill, Catalog], Awaitable[Problem | None]]


@dataclass(frozen=True)
class _Trial:
    digest: str
    task: asyncio.Task[Problem | None]
    patience_ends: float


class Reloader:
    def __init__(self, source: Source, probe: Probe) -> None:
        """Raises `ProblemError` if the config is broken."""
        self.catalog = Catalog.first(survey(source))
        self.listeners: list[Callable[[Catalog, Catalog], None]] = []
        """Called with the old catalog and the new one, at each swap."""
        self._source = source
        self._probe = probe
        self._faults: dict[str, Problem] = {}
        self._trials: dict[str, _Trial] = {}
        self._trial_turns = asyncio.Semaphore(_TRIALS_AT_ONCE)
        self._wanted = asyncio.Event()
        self._next: asyncio.Future[None] | None = None

    async def current(self, name: str | None = None) -> Catalog:
        """The catalog, with every edit so far to the skill of this name or, with no name, to any."""
        if not self._is_fresh(name):
            await asyncio.wait([self.request()])
        if self._trials and name in self.catalog.skills:
            trial = self._trials.get(self.catalog.skills[name].folder)
            if trial and (patience := trial.patience_ends - asyncio.get_running_loop().time()) > 0:
                await asyncio.wait([trial.task], timeout=patience)
                await asyncio.wait([self.request()])
        return self.catalog

    async def current_config(self) -> Config:
        if not self.catalog.survey.config_stamps.hold():
            await asyncio.wait([self.request()])
        return self.catalog.config

    def request(self) -> asyncio.Future[None]:
        """Ask for a reload. The future is done when one that began after this request has ended."""
        if self._next is None:
            self._next = asyncio.get_running_loop().create_future()
            self._wanted.set()
        return self._next

    def problems(self) -> list[Problem]:
        serving = self.catalog.skills.values() if self._faults else ()
        return [*self.catalog.problems, *filter(None, (self._faults.get(skill.code.digest) for skill in serving))]

    def note_import(self, code: Code, problem: Problem | None) -> None:
        """Record how an attempt to import this code went."""
        slot = self.catalog.slots.get(code.folder)
        if problem is None:
            self._faults.pop(code.digest, None)
        elif slot and slot.skill and slot.skill.code.digest == code.digest:
            if self._faults.get(code.digest) != problem:
                logger.error("%s", problem)
            self._faults[code.digest] = problem
        store_fault(self.catalog.config.state, code, problem)

    async def run(self) -> None:
        try:
            while True:
                await self._wanted.wait()
                self._wanted.clear()
                done, self._next = self._next, None
                try:
                    await self._reload()
                except Exception:  # The reload boundary.
                    logger.exception("A reload failed. The skills stay as they were.")
                finally:
                    if done:
                        done.set_result(None)
        finally:
            for trial in self._trials.values():
                trial.task.cancel()

    def _is_fresh(self, name: str | None) -> bool:
        catalog = self.catalog
        last = catalog.survey
        if name in catalog.skills:
            readings = [last.readings[folder] for folder in catalog.claims[name]]
            places = _first_hold(last.tree.stamps)
        else:
            few = len(last.readings) <= _CHECKED_FOLDERS
            readings = list(last.readings.values()) if few else [slot.reading for slot in catalog.idle_slots]
            places = last.tree.stamps.hold()
        return (
            places
            and last.config_stamps.hold()
            and all(_first_hold(each.stamps) and _first_hold(each.asset_stamps) for each in readings)
        )

    async def _reload(self) -> None:
        loop = asyncio.get_running_loop()
        latest = self.catalog.survey
        if not any(trial.task.done() for trial in self._trials.values()) and await anyio.to_thread.run_sync(
            latest.holds
        ):
            return
        batch_ends = loop.time() + _BATCH_SECONDS
        while True:
            latest = await self._survey_when_quiet(latest)
            started = self._start_trials(latest)
            if not started or loop.time() >= batch_ends:
                break
            await asyncio.wait(started, timeout=batch_ends - loop.time())
        old = self.catalog
        self.catalog = Catalog(
            latest, {folder: self._settle(folder, each) for folder, each in latest.readings.items()}, old
        )
        for listener in self.listeners:
            listener(old, self.catalog)

    async def _survey_when_quiet(self, last: Survey) -> Survey:
        """A save, a copy or a checkout takes several steps. Look until two looks agree."""
        for looks in range(_QUIET_ROUNDS):
            before, last = last, await anyio.to_thread.run_sync(survey, self._source, last)
            if last.says_the_same(before) and not (looks and _git_is_writing(last.config.roots)):
                break
            await asyncio.sleep(_QUIET_SECONDS)
        return last

    def _start_trials(self, latest: Survey) -> list[asyncio.Task[Problem | None]]:
        for folder, trial in list(self._trials.items()):
            skill = latest.readings[folder].skill if folder in latest.readings else None
            if not skill or skill.code.digest != trial.digest:
                self._trials.pop(folder).task.cancel()
        started, draft = [], Catalog.first(latest)
        for folder, reading in latest.readings.items():
            slot = self.catalog.slots.get(folder)
            # A new grant or index can be all that a failed edit lacked.
            is_settled = (
                slot and slot.reading is reading and not (slot.problem and latest.config != self.catalog.config)
            )
            if not reading.skill or folder in self._trials or is_settled:
                continue
            good = slot.skill if slot and slot.skill and slot.skill.code.digest not in self._faults else None
            if not (slot and slot.skill and slot.skill.code.digest == reading.skill.code.digest):
                task = asyncio.create_task(self._try(reading.skill, good, draft))
                task.add_done_callback(lambda _: self.request())
                patience_ends = asyncio.get_running_loop().time() + _TRIAL_PATIENCE
                self._trials[folder] = _Trial(reading.skill.code.digest, task, patience_ends)
                started.append(task)
        return started

    async def _try(self, skill: Skill, good: Skill | None, draft: Catalog) -> Problem | None:
        """With no good version to protect, nothing is run: a new skill starts at its first call."""
        code = skill.code
        if good is None:
            return syntax_fault(code, [code.entry])
        async with self._trial_turns:
            edited = [name for name, source in code.sources.items() if good.code.sources.get(name) != source]
            # Helpers too: one that is imported inside a function would pass the probe and fail the call.
            if problem := await anyio.to_thread.run_sync(syntax_fault, code, edited):
                store_fault(draft.config.state, code, replace(problem, skill=skill.name))
            return problem or await self._probe(skill, draft)

    def _settle(self, folder: str, reading: Reading) -> Slot:
        slot, trial = self.catalog.slots.get(folder), self._trials.get(folder)
        if trial and not trial.task.done():
            return slot or Slot(replace(reading), None, None)
        if slot and slot.reading is reading and not trial:
            return slot
        problem = self._trials.pop(folder).task.result() if trial else reading.problem
        if problem:
            return Slot(reading, slot.skill if slot else None, replace(problem, skill=reading.name))
        return Slot(reading, reading.skill, None)


def _git_is_writing(roots: tuple[str, ...]) -> bool:
    """A checkout can pause between two files for longer than we wait between two looks."""
    return any(os.path.exists(above / ".git/index.lock") for root in roots for above in Path(root, "_").parents)


def _first_hold(stamps: Stamps) -> bool:
    return all(stamp(path) == taken for path, taken in itertools.islice(stamps.items(), _CHECKED_PATHS))
