"""Keeps the catalog in step with the disk. An edit replaces a serving skill only once it is known to import."""

import asyncio
import itertools
import logging
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import anyio.to_thread

from skillrack.config.source import Config, Source
from skillrack.load.catalog import Catalog, Slot
from skillrack.load.code import Code, syntax_fault
from skillrack.load.disk import Stamps, stamp
from skillrack.load.faults import store_fault
from skillrack.load.forms.decorated import Description, Descriptions
from skillrack.load.skill import Reading, Skill
from skillrack.load.survey import Survey, survey
from skillrack.problems import Problem

logger = logging.getLogger(__name__)

_QUIET_SECONDS = 0.025
_QUIET_ROUNDS = 40
# Edits made together are swapped in together. They stop waiting for each other when no trial has ended for a while,
# and calls stop waiting for an edit after as long, and go to the last good version.
_TRIAL_PATIENCE = 5.0
_BATCH_SECONDS = 30.0
# How long a call waits for a reload that was not caused by its own skill or the config.
_BYSTANDER_SECONDS = 0.5
# An editor can take a file away some time before it writes the new one.
_VANISHED_SECONDS = 5.0
# A call checks files itself, so that it sees an edit before the watcher does. These bound what that costs.
_CHECKED_SOURCES = 2000
_CHECKED_OTHERS = 64
_CHECKED_FOLDERS = 500

Probe = Callable[[Skill, Catalog], Awaitable[Problem | None]]
Describe = Callable[[Code, Catalog], Awaitable[Description | Problem]]


@dataclass(frozen=True)
class _Trial:
    digest: str
    task: asyncio.Task[Problem | None]
    patience_ends: float


class Reloader:
    def __init__(self, source: Source, probe: Probe, describe: Describe) -> None:
        """Raises `ProblemError` if the config is broken."""
        self._descriptions = Descriptions()
        self.catalog = Catalog.first(survey(source, self._descriptions))
        self.listeners: list[Callable[[Catalog, Catalog], None]] = []
        """Called with the old catalog and the new one, at each swap."""
        self._source = source
        self._probe = probe
        self._describe = describe
        self._describing: dict[str, asyncio.Task[None]] = {}
        self._is_unread = self.catalog.has_undescribed
        self._faults: dict[str, Problem] = {}
        self._trials: dict[str, _Trial] = {}
        self._vanished: dict[str, tuple[Skill | None, float]] = {}
        self._wanted = asyncio.Event()
        self._next: asyncio.Future[None] | None = None

    async def current(self, name: str | None = None) -> Catalog:
        """The catalog, with every edit so far to the skill of this name or, with no name, to any."""
        if not self._is_fresh(name):
            await asyncio.wait([self.request()])
        elif not _first_hold(self.catalog.survey.tree.stamps, _CHECKED_OTHERS):  # A new folder may claim the name.
            await asyncio.wait([self.request()], timeout=_BYSTANDER_SECONDS)
        for skill in self.catalog.versions(name) if self._trials and name else ():
            trial = self._trials.get(skill.place)
            if trial and (patience := trial.patience_ends - asyncio.get_running_loop().time()) > 0:
                await asyncio.wait([trial.task], timeout=patience)
                await asyncio.wait([self.request()])
        return self.catalog

    async def described(self) -> Catalog:
        """The catalog, once every *.skill.py file has been read, however long its dependencies take."""
        while self.catalog.has_undescribed:
            await asyncio.wait([self.request()])
            if self._describing:
                await asyncio.wait(self._describing.values())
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
        slot = self.catalog.slots.get(code.place)
        if problem is None:
            self._faults.pop(code.digest, None)
        elif slot and slot.skill and slot.skill.code.digest == code.digest:
            if self._faults.get(code.digest) != problem:
                logger.error("%s", problem)
            self._faults[code.digest] = problem
        store_fault(self.catalog.config.state, code, problem)

    async def run(self) -> None:
        if self._is_unread:
            self.request()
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
            for task in (*(trial.task for trial in self._trials.values()), *self._describing.values()):
                task.cancel()

    def _is_fresh(self, name: str | None) -> bool:
        catalog = self.catalog
        last = catalog.survey
        if name in catalog.skills:
            readings = [last.readings[folder] for folder in catalog.claims[name]]
        else:
            few = len(last.readings) <= _CHECKED_FOLDERS
            readings = list(last.readings.values()) if few else [slot.reading for slot in catalog.idle_slots]
            if self._is_unread or not last.tree.stamps.hold():
                return False
        return last.config_stamps.hold() and all(
            _first_hold(each.stamps, _CHECKED_SOURCES) and _first_hold(each.asset_stamps, _CHECKED_OTHERS)
            for each in readings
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
            draft = Catalog.first(latest)
            pending: set[asyncio.Task[Any]] = {*self._start_trials(draft), *self._start_describing(draft)}
            if not pending or loop.time() >= batch_ends:
                break
            while pending and (patience := min(_TRIAL_PATIENCE, batch_ends - loop.time())) > 0:
                ended, pending = await asyncio.wait(pending, timeout=patience, return_when=asyncio.FIRST_COMPLETED)
                batch_ends = batch_ends if ended else 0
        old = self.catalog
        self._vanished = {folder: each for folder, each in self._vanished.items() if each[1] > loop.time()}
        for folder in old.slots.keys() - latest.readings.keys():
            self._vanished[folder] = old.slots[folder].skill, loop.time() + _VANISHED_SECONDS
        self.catalog = Catalog(
            latest, {folder: self._settle(folder, each) for folder, each in latest.readings.items()}, old
        )
        self._is_unread = False
        for listener in self.listeners:
            listener(old, self.catalog)

    async def _survey_when_quiet(self, last: Survey) -> Survey:
        """A save, a copy or a checkout takes several steps. Look until two looks agree."""
        for looks in range(_QUIET_ROUNDS):
            before, last = last, await anyio.to_thread.run_sync(survey, self._source, self._descriptions, last)
            if last.says_the_same(before) and not (looks and _git_is_writing(last.config.roots)):
                break
            await asyncio.sleep(_QUIET_SECONDS)
        return last

    def _start_trials(self, draft: Catalog) -> list[asyncio.Task[Problem | None]]:
        latest = draft.survey
        for folder, trial in list(self._trials.items()):
            skill = latest.readings[folder].skill if folder in latest.readings else None
            if not skill or skill.code.digest != trial.digest:
                self._trials.pop(folder).task.cancel()
        started = []
        for folder, reading in latest.readings.items():
            slot, good = self.catalog.slots.get(folder), self._last_good(folder)
            # A new grant or index can be all that a failed edit lacked.
            is_settled = (
                slot and slot.reading is reading and not (slot.problem and latest.config != self.catalog.config)
            )
            if is_settled or folder in self._trials or not (reading.skill and good):
                continue
            # With no good version to protect, nothing is run: the skill starts at its first call.
            if good.code.identity != reading.skill.code.identity and good.code.digest not in self._faults:
                task = asyncio.create_task(self._try(reading.skill, draft))
                task.add_done_callback(lambda _: self.request())
                patience_ends = asyncio.get_running_loop().time() + _TRIAL_PATIENCE
                self._trials[folder] = _Trial(reading.skill.code.digest, task, patience_ends)
                started.append(task)
        return started

    def _start_describing(self, draft: Catalog) -> list[asyncio.Task[None]]:
        async def describe(code: Code) -> None:
            try:
                self._descriptions.put(code, draft.config.state, await self._describe(code, draft))
            finally:
                del self._describing[code.digest]
                self.request()

        codes = {code.digest: code for each in draft.survey.readings.values() if (code := each.undescribed)}
        started = {digest: asyncio.create_task(describe(codes[digest])) for digest in codes.keys() - self._describing}
        self._describing |= started
        return list(started.values())

    def _last_good(self, folder: str) -> Skill | None:
        if folder in self.catalog.slots:
            return self.catalog.slots[folder].skill
        skill, until = self._vanished.get(folder, (None, 0))
        return skill if until > asyncio.get_running_loop().time() else None

    async def _try(self, skill: Skill, draft: Catalog) -> Problem | None:
        # Helpers too: one that is imported inside a function would pass the probe and fail the call.
        if problem := await anyio.to_thread.run_sync(syntax_fault, skill.code):
            return problem
        return await self._probe(skill, draft)

    def _settle(self, folder: str, reading: Reading) -> Slot:
        slot, good, trial = self.catalog.slots.get(folder), self._last_good(folder), self._trials.get(folder)
        if trial and not trial.task.done():
            return slot or Slot(replace(reading), good, None)
        if reading.undescribed:
            return Slot(reading, good, None)
        if trial:
            problem = self._trials.pop(folder).task.result()
        elif slot and slot.reading is reading:
            return slot
        elif reading.skill and not (good and good.code.digest == reading.skill.code.digest):
            problem = syntax_fault(reading.skill.code)
        else:
            problem = reading.problem
        if problem:
            return Slot(reading, good, replace(problem, skill=reading.name))
        return Slot(reading, reading.skill, None)


def _git_is_writing(roots: tuple[str, ...]) -> bool:
    """A checkout can pause between two files for longer than we wait between two looks."""
    return any(os.path.exists(above / ".git/index.lock") for root in roots for above in Path(root, "_").parents)


def _first_hold(stamps: Stamps, count: int) -> bool:
    return all(stamp(path) == taken for path, taken in itertools.islice(stamps.items(), count))
