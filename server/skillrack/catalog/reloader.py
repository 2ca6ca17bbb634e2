"""Holds the current catalog, and swaps in the next one when a call or the watcher sees a change on disk.

Two parts of a reload need a worker, and can outlast it: a trial, which imports an edit before that may serve, and a
description, which lists the skills in a NAME.skill.py file. The `prober` carries out both.
"""

import logging
import math
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager

import anyio

from skillrack.catalog.catalog import Catalog
from skillrack.catalog.entry import CatalogEntry
from skillrack.catalog.freshness import is_catalog_fresh, is_name_fresh, may_have_new_folder
from skillrack.catalog.good_versions import GoodVersions
from skillrack.catalog.import_faults import store_fault
from skillrack.catalog.rebuild import Rebuilder
from skillrack.catalog.snapshot import take_snapshot
from skillrack.catalog.trials import WAIT_SECONDS, Prober, Trials, has_ended
from skillrack.config.source import Config, ConfigSource
from skillrack.problems import Problem
from skillrack.skills.code import Code
from skillrack.skills.reader import Readers
from skillrack.skills.skill import Skill
from skillrack.tasks import side_tasks

logger = logging.getLogger(__name__)

# How long a call waits for a reload that neither its own skill nor the config has caused.
_BYSTANDER_SECONDS = 0.5


class Reloader:
    """Reloads run one at a time, inside `running`. Requests that arrive during one share the next."""

    _trials: Trials

    def __init__(self, source: ConfigSource, readers: Readers, prober: Prober, *, keeps_good_versions: bool) -> None:
        """Read the first catalog. Raises `ProblemError` if the config is broken.

        With `keeps_good_versions`, the last good version of a broken skill is taken over from earlier runs.
        """
        self.listeners: list[Callable[[Catalog, Catalog], None]] = []
        """Called with the old catalog and the new one, at each swap."""
        snapshot = take_snapshot(source, readers)
        self._good_versions: GoodVersions | None = None
        if keeps_good_versions:
            self._good_versions = GoodVersions()
            self.catalog = self._good_versions.first_catalog(snapshot)
            self.listeners.append(self._good_versions.follow)
        else:
            self.catalog = Catalog.first(snapshot)
        self._awaited_names: Counter[str] = Counter()
        """The names of the calls that wait for a reload."""
        self._prober = prober
        self._awaits_first_descriptions = self.catalog.has_undescribed
        self._import_faults: dict[str, Problem] = {}
        """By digest, the serving code that has failed to import."""
        self._suspects: set[str] = set()
        """The locations where a call has seen a change."""
        # An event cannot be cleared, so each of these is replaced by a new one once it has served.
        self._is_requested = anyio.Event()
        self._next_reload_ended = anyio.Event()
        self._this_reload_ended: anyio.Event | None = None  # None between reloads.
        self._swapped = anyio.Event()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Carry out requested reloads while the block runs."""
        async with side_tasks() as tasks:
            self._trials = Trials(self._prober, tasks, on_end=self.request)
            rebuilder = Rebuilder(self._trials, self._import_faults, self._awaited_names)
            tasks.start_soon(self._serve_requests, rebuilder)
            if self._good_versions:
                tasks.start_soon(self._good_versions.write_when_needed)
            if self._awaits_first_descriptions:
                self.request()
            yield

    def request(self) -> anyio.Event:
        """Ask for a reload. The event is set when one that began after this request has ended."""
        self._is_requested.set()
        return self._next_reload_ended

    async def current(self, name: str | None = None) -> Catalog:
        """The catalog, with every edit so far to the skill of this name or, with no name, to any skill."""
        is_fresh = self._is_fresh(name)
        if is_fresh and may_have_new_folder(self.catalog):  # It could claim the name.
            with anyio.move_on_after(_BYSTANDER_SECONDS):
                await self.request().wait()
        if name is None:
            if not is_fresh:
                await self._catch_up(name)
        elif not is_fresh or self._has_pending_edit(name):
            await self._bring_up_to_date(name, is_fresh)
        return self.catalog

    async def current_config(self) -> Config:
        """The config, with every edit so far."""
        if not self.catalog.snapshot.config_stamps.are_current():
            await self.request().wait()
        return self.catalog.config

    async def described(self) -> Catalog:
        """The catalog, once workers have described every file that needs it, however long its dependencies take."""
        while self.catalog.has_undescribed:
            await self.request().wait()
            for description in list(self._trials.descriptions.values()):
                await description.wait()
        return self.catalog

    async def catalog_after(self, catalog: Catalog) -> Catalog:
        """Wait until a catalog has been replaced, and give the current one."""
        while self.catalog is catalog:
            await self._swapped.wait()
        return self.catalog

    def problems(self) -> list[Problem]:
        """The catalog's problems, and those of serving skills that have since failed to import."""
        problems = list(self.catalog.problems)
        if self._import_faults:
            for skill in self.catalog.holders.values():
                if skill.code.digest in self._import_faults:
                    problems.append(self._import_faults[skill.code.digest])
        return problems

    def note_success(self, skill: Skill) -> None:
        """Record that a skill has answered a call, which shows that it is a good version."""
        if self._good_versions:
            self._good_versions.note_success(skill, self.catalog)

    def note_import(self, code: Code, problem: Problem | None) -> None:
        """Record why a worker failed to import this code or, with None, that it succeeded."""
        entry = self.catalog.entries.get(code.location)
        if problem is None:
            self._import_faults.pop(code.digest, None)
        elif entry and entry.skill and entry.skill.code.digest == code.digest:
            if self._import_faults.get(code.digest) != problem:
                logger.error("%s", problem)
            self._import_faults[code.digest] = problem
        store_fault(self.catalog.config.state, code, problem)

    def _is_fresh(self, name: str | None) -> bool:
        if name is not None and name in self.catalog.skills:
            return is_name_fresh(self.catalog, name)
        return not self._awaits_first_descriptions and is_catalog_fresh(self.catalog)

    async def _catch_up(self, name: str | None) -> None:
        if self._this_reload_ended:  # That reload may have seen the edit already.
            await self._this_reload_ended.wait()
            if self._is_fresh(name):
                return
        if name:
            self._suspects.update(self.catalog.claims.get(name, ()))
        await self.request().wait()

    def _has_pending_edit(self, name: str) -> bool:
        for skill in self.catalog.versions(name):
            entry = self.catalog.entries[skill.location]
            if entry.fallback or entry.read.undescribed or skill.location in self._trials.by_location:
                return True
        return False

    async def _bring_up_to_date(self, name: str, is_fresh: bool) -> None:
        """For a call: read its skill again if need be, and have an edit to that tried ahead of all others."""
        self._awaited_names[name] += 1
        try:
            with ExitStack() as hurrying:
                for skill in self.catalog.versions(name):
                    hurrying.enter_context(self._prober.hurry(skill.location))
                if not is_fresh:
                    await self._catch_up(name)
                for skill in self.catalog.versions(name):
                    await self._wait_for_description(skill.location)
                    await self._wait_for_trial(skill.location)
        finally:
            self._awaited_names -= Counter([name])  # This also drops a count that has reached zero.

    async def _wait_for_description(self, location: str) -> None:
        entry = self.catalog.entries.get(location)
        if entry and entry.read.undescribed and await self._trials.wait_for_description(entry.read.undescribed):
            await self.request().wait()

    async def _wait_for_trial(self, location: str) -> None:
        """Wait for the trial of a location's edit, and start it if that was left to the first call."""
        entry = self.catalog.entries.get(location)
        if entry is None:
            return
        trial = self._trials.by_location.get(location)
        if trial is None:
            if entry.fallback is None or entry.read.skill is None:
                return
            trial = self._trials.start(entry.read.skill, self.catalog, _seconds_to_wait_for(entry))
        await trial.wait()
        if not has_ended(trial.task):
            return
        is_serving = entry.skill is not None and entry.skill.code is trial.code
        if is_serving and trial.has_verdict and not trial.has_failed:
            return  # The verdict only confirms the catalog that there is.
        await self.request().wait()

    async def _serve_requests(self, rebuilder: Rebuilder) -> None:
        while True:
            await self._is_requested.wait()
            self._is_requested = anyio.Event()
            ended = self._this_reload_ended = self._next_reload_ended
            self._next_reload_ended = anyio.Event()
            try:
                await self._reload(rebuilder)
            except Exception:  # The reload boundary.
                logger.exception("A reload failed. The skills stay as they were.")
            finally:
                self._this_reload_ended = None
                ended.set()

    async def _reload(self, rebuilder: Rebuilder) -> None:
        old = self.catalog
        suspects = self._suspects
        self._suspects = set()
        new = await rebuilder.rebuild(old, suspects)
        if new is None:
            return
        self.catalog = new
        self._awaits_first_descriptions = False
        self._swapped.set()
        self._swapped = anyio.Event()
        for listener in self.listeners:
            listener(old, new)


def _seconds_to_wait_for(entry: CatalogEntry) -> float:
    """How long calls wait for a trial that one of them has started.

    Untried code that serves is waited for to the end, since the call could only wait for the same import by itself.
    New packages are not: the call reports their progress, and gives up in time.
    """
    assert entry.skill
    assert entry.fallback
    if entry.problem or entry.skill.code.packages != entry.fallback.code.packages:
        return WAIT_SECONDS
    return math.inf
