"""Keeps the catalog in step with the disk. An edit replaces a serving skill only once it is known to import."""

import asyncio
import itertools
import logging
import os
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import anyio.to_thread

from skillrack.catalog.catalog import Catalog, CatalogEntry
from skillrack.catalog.import_faults import store_fault
from skillrack.catalog.snapshot import Snapshot, revise, take_snapshot
from skillrack.catalog.trials import PATIENCE, Probe, Trials, Verdict, is_one_edit
from skillrack.config.source import Config, ConfigSource
from skillrack.kinds.decorated import Description, Descriptions
from skillrack.problems import Problem
from skillrack.skills.code import Code, syntax_fault
from skillrack.skills.disk import Stamps, stamp
from skillrack.skills.skill import ReadResult, Skill

logger = logging.getLogger(__name__)

_QUIET_SECONDS = 0.025
_QUIET_ROUNDS = 40
_BATCH_SECONDS = 30.0
# How long a call waits for a reload that was not caused by its own skill or the config.
_BYSTANDER_SECONDS = 0.5
# An editor can take a file away some time before it writes the new one.
_VANISHED_SECONDS = 5.0
# A call checks files itself, so that it sees an edit before the watcher does. These bound what that costs.
_CHECKED_SOURCES = 2000
_CHECKED_OTHERS = 64
_CHECKED_FOLDERS = 500

Describe = Callable[[Code, Catalog], Awaitable[Description | Problem]]


class Reloader:
    def __init__(self, source: ConfigSource, probe: Probe, describe: Describe) -> None:
        """Raises `ProblemError` if the config is broken."""
        self._descriptions = Descriptions()
        self.catalog = Catalog.first(take_snapshot(source, self._descriptions))
        self.listeners: list[Callable[[Catalog, Catalog], None]] = []
        """Called with the old catalog and the new one, at each swap."""
        self._source = source
        self._describe = describe
        self._describing: dict[str, asyncio.Task[None]] = {}
        self._is_unread = self.catalog.has_undescribed
        self._faults: dict[str, Problem] = {}
        self._trials = Trials(probe, self.request)
        self._vanished: dict[str, tuple[Skill | None, float]] = {}
        self._wanted = asyncio.Event()
        self._next: asyncio.Future[None] | None = None
        self._running: asyncio.Future[None] | None = None
        self._suspects: set[str] = set()
        """The places where a call has seen a change."""

    async def current(self, name: str | None = None) -> Catalog:
        """The catalog, with every edit so far to the skill of this name or, with no name, to any."""
        if not self._is_fresh(name):
            if running := self._running:  # It may have seen the edit already.
                await asyncio.wait([running])
            if not (running and self._is_fresh(name)):
                self._suspects.update(self.catalog.claims.get(name or "", ()))
                await asyncio.wait([self.request()])
        elif not _first_hold(self.catalog.snapshot.tree.stamps, _CHECKED_OTHERS):  # A new folder may claim the name.
            await asyncio.wait([self.request()], timeout=_BYSTANDER_SECONDS)
        for skill in self.catalog.versions(name) if self._trials and name else ():
            trial = self._trials.get(skill.location)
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
        if not self.catalog.snapshot.config_stamps.are_current():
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
        slot = self.catalog.entries.get(code.location)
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
                self._running, self._next = self._next, None
                try:
                    await self._reload()
                except Exception:  # The reload boundary.
                    logger.exception("A reload failed. The skills stay as they were.")
                finally:
                    if self._running:
                        self._running.set_result(None)
                    self._running = None
        finally:
            for task in (*(trial.task for trial in self._trials.values()), *self._describing.values()):
                task.cancel()

    def _is_fresh(self, name: str | None) -> bool:
        catalog = self.catalog
        last = catalog.snapshot
        if name in catalog.skills:
            readings = [last.results[folder] for folder in catalog.claims[name]]
        else:
            few = len(last.results) <= _CHECKED_FOLDERS
            readings = list(last.results.values()) if few else [slot.read for slot in catalog.idle_entries]
            if self._is_unread or not last.tree.stamps.are_current():
                return False
        return last.config_stamps.are_current() and all(
            _first_hold(each.stamps, _CHECKED_SOURCES) and _first_hold(each.asset_stamps, _CHECKED_OTHERS)
            for each in readings
        )

    async def _reload(self) -> None:
        loop = asyncio.get_running_loop()
        latest = await self._first_look()
        if latest is self.catalog.snapshot and not any(trial.task.done() for trial in self._trials.values()):
            return
        batch_ends = loop.time() + _BATCH_SECONDS
        # Starting a worker takes as long as making sure that the edit is whole, so the two go side by side.
        early = self._start_trials(latest, lambda: self.catalog) if is_one_edit(self.catalog.snapshot, latest) else {}
        while True:
            first, latest = latest, await self._survey_when_quiet(latest)
            if not latest.says_the_same(first):
                self._trials.cancel(early)
                early = {}
            draft = cache(partial(Catalog.first, latest))
            started = {*self._start_trials(latest, draft).values(), *self._start_describing(latest, draft)}
            early = {place: task for place, task in early.items() if place in self._trials}
            pending: set[asyncio.Task[Any]] = started | set(early.values())
            if not pending or loop.time() >= batch_ends:
                break
            while pending and (patience := min(PATIENCE, batch_ends - loop.time())) > 0:
                ended, pending = await asyncio.wait(pending, timeout=patience, return_when=asyncio.FIRST_COMPLETED)
                batch_ends = batch_ends if ended else 0
            stands = all(latest.results[place].is_current() and not self._trials[place].has_failed for place in early)
            if stands and not started and not pending:
                break
            early = {}
            latest = await self._look(latest)
        old = self.catalog
        self._vanished = {folder: each for folder, each in self._vanished.items() if each[1] > loop.time()}
        for folder in old.entries.keys() - latest.results.keys():
            self._vanished[folder] = old.entries[folder].skill, loop.time() + _VANISHED_SECONDS
        self.catalog = Catalog(
            latest, {folder: self._settle(folder, each) for folder, each in latest.results.items()}, old
        )
        self._is_unread = False
        for listener in self.listeners:
            listener(old, self.catalog)

    async def _look(self, last: Snapshot) -> Snapshot:
        return await anyio.to_thread.run_sync(take_snapshot, self._source, self._descriptions, last)

    async def _first_look(self) -> Snapshot:
        last, suspects, self._suspects = self.catalog.snapshot, self._suspects, set()
        if suspects and last.config_stamps.are_current():
            revised = await anyio.to_thread.run_sync(revise, last, self._descriptions, suspects)
            if revised and not revised.says_the_same(last):
                return revised
        return await self._look(last)

    async def _survey_when_quiet(self, last: Snapshot) -> Snapshot:
        """A save, a copy or a checkout takes several steps. Look until two looks agree."""
        for _ in range(_QUIET_ROUNDS if not last.says_the_same(self.catalog.snapshot) else 0):
            await asyncio.sleep(_QUIET_SECONDS)
            before, last = last, await self._look(last)
            if last.says_the_same(before) and not _git_is_writing(last.config.roots):
                break
        return last

    def _start_trials(self, latest: Snapshot, draft: Callable[[], Catalog]) -> dict[str, Verdict]:
        self._trials.cancel_outdated(latest)
        started, is_reconfigured = {}, latest.config != self.catalog.config
        for folder, reading in latest.results.items():
            slot = self.catalog.entries.get(folder)
            # A new grant or index can be all that a failed edit lacked.
            if slot and slot.read is reading and not (slot.problem and is_reconfigured):
                continue
            if folder in self._trials or not (reading.skill and (good := self._last_good(folder))):
                continue
            # With no good version to protect, nothing is run: the skill starts at its first call.
            if good.code.identity != reading.skill.code.identity and good.code.digest not in self._faults:
                started[folder] = self._trials.start(reading.skill, draft())
        return started

    def _start_describing(self, latest: Snapshot, draft: Callable[[], Catalog]) -> list[asyncio.Task[None]]:
        async def describe(code: Code) -> None:
            try:
                self._descriptions.put(code, latest.config.state, await self._describe(code, draft()))
            finally:
                del self._describing[code.digest]
                self.request()

        codes = {code.digest: code for each in latest.results.values() if (code := each.undescribed)}
        started = {digest: asyncio.create_task(describe(codes[digest])) for digest in codes.keys() - self._describing}
        self._describing |= started
        return list(started.values())

    def _last_good(self, folder: str) -> Skill | None:
        if folder in self.catalog.entries:
            return self.catalog.entries[folder].skill
        skill, until = self._vanished.get(folder, (None, 0))
        return skill if until > asyncio.get_running_loop().time() else None

    def _settle(self, folder: str, reading: ReadResult) -> CatalogEntry:
        slot, trial = self.catalog.entries.get(folder), self._trials.get(folder)
        if slot and slot.read is reading and not trial:
            return slot
        good = self._last_good(folder)
        if trial and not trial.task.done():
            return slot or CatalogEntry(replace(reading), good, None)
        if reading.undescribed:
            return CatalogEntry(reading, good, None)
        if trial:
            problem = self._trials.pop(folder).task.result()
        elif reading.skill and not (good and good.code.digest == reading.skill.code.digest):
            problem = syntax_fault(reading.skill.code)
        else:
            problem = reading.problem
        if problem:
            return CatalogEntry(reading, good, replace(problem, skill=reading.name))
        return CatalogEntry(reading, reading.skill, None)


def _git_is_writing(roots: tuple[str, ...]) -> bool:
    """A checkout can pause between two files for longer than we wait between two looks."""
    return any(os.path.exists(above / ".git/index.lock") for root in roots for above in Path(root, "_").parents)


def _first_hold(stamps: Stamps, count: int) -> bool:
    return all(stamp(path) == taken for path, taken in itertools.islice(stamps.items(), count))
