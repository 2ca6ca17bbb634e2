"""Builds the next catalog from the present one and the disk.

It waits until the files have stopped changing, puts each edit to a serving skill on trial, and keeps the last good
version wherever an edit fails. Edits that were made together go into one catalog.

A snapshot is one look at the disk. In a trial, a worker imports the edited code, and the verdict is a problem or None.
In a description, a worker imports a NAME.skill.py file to list its skills. Until then that file is `undescribed`.
"""

import os
from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import anyio
import anyio.to_thread
from anyio import TaskHandle

from skillrack.catalog.catalog import Catalog
from skillrack.catalog.entry import CatalogEntry
from skillrack.catalog.snapshot import Snapshot, refresh_snapshot, take_snapshot
from skillrack.catalog.trials import WAIT_SECONDS, Trial, Trials, has_ended
from skillrack.paths import ancestors
from skillrack.skills.code import syntax_problem
from skillrack.skills.read_result import ReadResult
from skillrack.skills.skill import Skill

# The pause between two looks at the disk, and how many are taken before files that keep changing are used as they are.
_QUIET_SECONDS = 0.025
_MAX_QUIET_WAITS = 40
# The longest that edits wait for each other's trials.
_BATCH_SECONDS = 30.0
# An editor can take a file away some time before it writes the new one.
_VANISHED_SECONDS = 5.0


@dataclass(frozen=True)
class _Vanished:
    """The skill of a location that has just gone from the disk. It is the last good version if that comes back."""

    skill: Skill | None
    forget_at: float


class Rebuilder:
    """Does one rebuild at a time. Trials that outlast a rebuild are taken up by a later one."""

    def __init__(self, trials: Trials, failed_digests: Container[str]) -> None:
        """`failed_digests` are those of serving code that has failed to import, and so is no good version."""
        self._trials = trials
        self._failed_digests = failed_digests
        self._vanished: dict[str, _Vanished] = {}

    async def rebuild(self, present: Catalog, suspects: set[str]) -> Catalog | None:
        """The next catalog, or None if nothing has changed. `suspects` are locations where a call saw a change."""
        snapshot = await _first_look(present.snapshot, suspects)
        has_verdicts = any(trial.has_verdict for trial in self._trials.by_location.values())
        if snapshot is present.snapshot and not has_verdicts:
            return None
        snapshot = await self._try_edits(present, snapshot)
        self._note_vanished(present, snapshot)
        entries = {}
        for location, result in snapshot.results.items():
            entries[location] = self._next_entry(present, location, result)
        return Catalog(snapshot, entries, present)

    async def _try_edits(self, present: Catalog, snapshot: Snapshot) -> Snapshot:
        """Run trials until every edit on disk has had one, or time is up. Gives the snapshot with those edits."""
        deadline = anyio.current_time() + _BATCH_SECONDS
        # The trial of a lone edit starts early, while we wait for the files to stop changing, since starting a worker
        # takes as long as that wait. It is cancelled if they do change again.
        early: dict[str, Trial] = {}
        if _is_one_code_edit(present.snapshot, snapshot):
            early = self._start_trials(present, snapshot, lambda: present)

        while True:
            first_seen = snapshot
            snapshot = await _wait_until_quiet(snapshot, present.snapshot)
            if not snapshot.has_same_content(first_seen):
                self._trials.cancel(early)
                early = {}

            started = self._start_work(present, snapshot)
            early = {location: trial for location, trial in early.items() if location in self._trials.by_location}
            tasks = started + [trial.task for trial in early.values()]
            if not tasks or anyio.current_time() >= deadline:
                return snapshot

            if not await self._wait_for_all(tasks, deadline):
                deadline = anyio.current_time()  # Look once more, and leave the slow ones to a later rebuild.
            elif not started and self._early_trials_hold(early, snapshot):
                return snapshot
            early = {}
            snapshot = await _look(snapshot)

    def _early_trials_hold(self, early: dict[str, Trial], snapshot: Snapshot) -> bool:
        """Whether those edits have passed, and have not been edited again meanwhile."""
        for location in early:
            if not snapshot.results[location].is_current() or self._trials.by_location[location].has_failed:
                return False
        return True

    async def _wait_for_all(self, tasks: list[TaskHandle[Any]], deadline: float) -> bool:
        """Whether the tasks all ended. It gives up at the deadline, or when none has ended for a while."""
        while tasks:
            with anyio.CancelScope(deadline=min(deadline, anyio.current_time() + WAIT_SECONDS)) as wait:
                await self._trials.wait_for_any(tasks)
            if wait.cancelled_caught:
                return False
            tasks = [task for task in tasks if not has_ended(task)]
        return True

    def _start_work(self, present: Catalog, snapshot: Snapshot) -> list[TaskHandle[Any]]:
        """Start the trials and descriptions that a snapshot needs and that are not under way."""
        draft = cache(partial(Catalog.first, snapshot))  # Only built if something is to run.
        trials = self._start_trials(present, snapshot, draft)
        tasks: list[TaskHandle[Any]] = [trial.task for trial in trials.values()]
        for result in snapshot.results.values():
            code = result.undescribed
            if code and code.digest not in self._trials.descriptions:
                tasks.append(self._trials.start_description(result.kind, code, draft()))
        return tasks

    def _start_trials(self, present: Catalog, snapshot: Snapshot, draft: Callable[[], Catalog]) -> dict[str, Trial]:
        """Start a trial for each edit that needs one. `draft` gives the catalog whose grants they run with."""
        self._trials.cancel_outdated(snapshot)
        is_reconfigured = snapshot.config != present.config
        started = {}
        for location, result in snapshot.results.items():
            entry = present.entries.get(location)
            # An edit that failed is tried again under a new config, since a grant or an index can be all it lacked.
            if entry and entry.read is result and not (entry.problem and is_reconfigured):
                continue
            if result.skill and self._needs_trial(present, result.skill):
                started[location] = self._trials.start(result.skill, draft())
        return started

    def _needs_trial(self, present: Catalog, skill: Skill) -> bool:
        if skill.location in self._trials.by_location:
            return False
        good = self._last_good(present, skill.location)
        if good is None or good.code.digest in self._failed_digests:
            return False  # With no good version to protect, nothing is run: the skill starts at its first call.
        return good.code.identity != skill.code.identity  # That covers its data files, as well as its code.

    def _note_vanished(self, present: Catalog, snapshot: Snapshot) -> None:
        now = anyio.current_time()
        self._vanished = {location: gone for location, gone in self._vanished.items() if gone.forget_at > now}
        for location in present.entries.keys() - snapshot.results.keys():
            self._vanished[location] = _Vanished(present.entries[location].skill, now + _VANISHED_SECONDS)

    def _last_good(self, present: Catalog, location: str) -> Skill | None:
        if location in present.entries:
            return present.entries[location].skill
        gone = self._vanished.get(location)
        if gone and gone.forget_at > anyio.current_time():
            return gone.skill
        return None

    def _next_entry(self, present: Catalog, location: str, result: ReadResult) -> CatalogEntry:
        """The entry for a location: with what was read there if that is good, and else with the last good version."""
        entry = present.entries.get(location)
        trial = self._trials.by_location.get(location)
        if entry and entry.read is result and not trial:
            return entry

        good = self._last_good(present, location)
        if trial and not trial.has_verdict:
            # A copy of the result, so that the next rebuild does not take this entry for settled.
            return entry or CatalogEntry(replace(result), skill=good, problem=None)
        if result.undescribed:
            return CatalogEntry(result, skill=good, problem=None)

        problem = result.problem
        if trial:
            problem = self._trials.by_location.pop(location).task.return_value
        elif result.skill and _has_new_code(result.skill, good):
            problem = syntax_problem(result.skill.code)
        if problem:
            return CatalogEntry(result, skill=good, problem=replace(problem, skill=result.name))
        return CatalogEntry(result, skill=result.skill, problem=None)


def _has_new_code(skill: Skill, good: Skill | None) -> bool:
    return good is None or good.code.digest != skill.code.digest


async def _look(last: Snapshot) -> Snapshot:
    return await anyio.to_thread.run_sync(take_snapshot, last.config.source, last.readers, last)


async def _first_look(last: Snapshot, suspects: set[str]) -> Snapshot:
    """A new snapshot. If the suspects have changed, only they are read, which is quick among thousands of skills."""
    if suspects and last.config_stamps.are_current():
        refreshed = await anyio.to_thread.run_sync(refresh_snapshot, last, suspects)
        if refreshed and not refreshed.has_same_content(last):
            return refreshed
    return await _look(last)


async def _wait_until_quiet(snapshot: Snapshot, served: Snapshot) -> Snapshot:
    """Look until two looks agree, since a save, a copy or a checkout takes several steps."""
    if snapshot.has_same_content(served):
        return snapshot
    for _ in range(_MAX_QUIET_WAITS):
        await anyio.sleep(_QUIET_SECONDS)
        before = snapshot
        snapshot = await _look(before)
        if snapshot.has_same_content(before) and not _is_git_writing(snapshot.config.roots):
            break
    return snapshot


def _is_git_writing(roots: tuple[str, ...]) -> bool:
    """Whether git is at work on a root. A checkout can pause for longer than the wait between two looks."""
    for root in roots:
        if any(os.path.exists(os.path.join(folder, ".git", "index.lock")) for folder in ancestors(root)):
            return True
    return False


def _is_one_code_edit(before: Snapshot, after: Snapshot) -> bool:
    """Whether only the code of one skill has changed. Then it can be tried under the present grants."""
    if after.tree.categories is not before.tree.categories:  # The tree was scanned again, so skills may have moved.
        return False
    changed = [location for location, result in after.results.items() if result is not before.results[location]]
    if len(changed) != 1:
        return False
    old = before.results[changed[0]].skill
    new = after.results[changed[0]].skill
    return old is not None and new is not None and old.manifest == new.manifest
