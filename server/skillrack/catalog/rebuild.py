"""Builds the next catalog from the present one and the disk.

It waits until the files have stopped changing, puts each edit to a serving skill on trial, and keeps the last good
version wherever an edit fails. Edits that were made together go into one catalog. Where they are too many to try first,
as after a checkout, all go in untried, and each is tried at its first call.

A snapshot is one look at the disk. In a trial, a worker imports the edited code, and the verdict is a problem or None.
In a description, a worker imports a NAME.skill.py file to list its skills. Until then that file is `undescribed`.
"""

from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import anyio
from anyio import TaskHandle

from skillrack.catalog.catalog import Catalog
from skillrack.catalog.entry import CatalogEntry
from skillrack.catalog.settle import first_look, look, settle
from skillrack.catalog.snapshot import Snapshot
from skillrack.catalog.trials import WAIT_SECONDS, Trial, Trials, has_ended
from skillrack.skills.code import syntax_problem
from skillrack.skills.read_result import ReadResult
from skillrack.skills.skill import Skill

# The most edits that are tried before any of them serves.
_SMALL_BATCH = 8
# The longest that edits wait for each other's trials.
_BATCH_SECONDS = 30.0
_POLL_SECONDS = 0.05
# An editor can take a file away some time before it writes the new one.
_VANISHED_SECONDS = 5.0


@dataclass(frozen=True)
class _Vanished:
    """The skill of a location that has just gone from the disk. It is the last good version if that comes back."""

    skill: Skill | None
    forget_at: float


class Rebuilder:
    """Does one rebuild at a time. Trials that outlast a rebuild are taken up by a later one."""

    def __init__(self, trials: Trials, failed_digests: Container[str], awaited_names: Container[str]) -> None:
        """`failed_digests` are those of serving code that has failed to import, and so is no good version.

        `awaited_names` are those of the calls that wait for a rebuild. Both collections change as it runs.
        """
        self._awaited_names = awaited_names
        self._trials = trials
        self._failed_digests = failed_digests
        self._vanished: dict[str, _Vanished] = {}

    async def rebuild(self, present: Catalog, suspects: set[str]) -> Catalog | None:
        """The next catalog, or None if nothing has changed. `suspects` are locations where a call saw a change."""
        snapshot = await first_look(present.snapshot, suspects)
        has_verdicts = any(trial.has_verdict for trial in self._trials.by_location.values())
        if snapshot is present.snapshot and not has_verdicts:
            return None
        snapshot = await self._try_edits(present, snapshot)
        self._trials.cancel_outdated(snapshot)  # A call may have started one meanwhile.
        self._note_vanished(present, snapshot)
        entries = {}
        for location, result in snapshot.results.items():
            entries[location] = self._next_entry(present, location, result)
        return Catalog(snapshot, entries, present)

    async def _try_edits(self, present: Catalog, snapshot: Snapshot) -> Snapshot:
        """Run trials until every edit on disk has had one, or time is up. Gives the snapshot with those edits."""
        deadline = anyio.current_time() + _BATCH_SECONDS
        snapshot, early = await self._settle_with_early_trial(present, snapshot)
        while True:
            if snapshot.config != present.config:  # It may revoke a grant, which must not wait for slow imports.
                deadline = min(deadline, anyio.current_time() + WAIT_SECONDS)
            started = self._start_work(present, snapshot)
            early = {location: trial for location, trial in early.items() if location in self._trials.by_location}
            tasks = started + [trial.task for trial in early.values()]
            if not tasks:
                return snapshot

            have_all_ended = await self._wait_for_all(tasks, snapshot, deadline)
            if have_all_ended and not started and self._early_trials_hold(early, snapshot):
                return snapshot
            early = {}
            # More may have been saved meanwhile, and that belongs to the same edit.
            latest = await look(snapshot, served=present.snapshot)
            snapshot = await settle(latest, settled=snapshot, served=present.snapshot)
            if not have_all_ended or anyio.current_time() >= deadline:
                self._start_work(present, snapshot)  # A later rebuild takes the slow ones up.
                return snapshot

    async def _settle_with_early_trial(
        self, present: Catalog, first_seen: Snapshot
    ) -> tuple[Snapshot, dict[str, Trial]]:
        """Wait for the files to stop changing. Gives their snapshot and, by location, any trial that has begun.

        The trial of a lone edit starts at once, since starting a worker takes as long as that wait.
        """
        early: dict[str, Trial] = {}
        if _is_one_code_edit(present.snapshot, first_seen):
            early = self._start_trials(present, first_seen, lambda: present)
        snapshot = await settle(first_seen, settled=present.snapshot, served=present.snapshot)
        if snapshot.has_same_content(first_seen):
            return snapshot, early
        self._trials.cancel(early)
        return snapshot, {}

    def _early_trials_hold(self, early: dict[str, Trial], snapshot: Snapshot) -> bool:
        """Whether those edits have passed, and have not been edited again meanwhile."""
        for location in early:
            if not snapshot.results[location].is_current() or self._trials.by_location[location].has_failed:
                return False
        return True

    async def _wait_for_all(self, tasks: list[TaskHandle[Any]], snapshot: Snapshot, deadline: float) -> bool:
        """Whether the tasks all ended.

        It gives up at the deadline, when none has ended for a while, when the config has been edited, or when there
        are many and a call is waiting.
        """
        are_many = self._trials.pending_count > _SMALL_BATCH
        last_ended_at = anyio.current_time()
        while tasks:
            is_out_of_time = anyio.current_time() >= min(deadline, last_ended_at + WAIT_SECONDS)
            holds_up_call = are_many and self._is_awaited(snapshot)
            if is_out_of_time or holds_up_call or not snapshot.config_stamps.are_current():
                return False
            with anyio.move_on_after(_POLL_SECONDS):
                await self._trials.wait_for_any(tasks)
                last_ended_at = anyio.current_time()
            tasks = [task for task in tasks if not has_ended(task)]
        return True

    def _is_awaited(self, snapshot: Snapshot) -> bool:
        """Whether a call waits for a skill that is known to be in a snapshot."""
        for location, result in snapshot.results.items():
            if result.undescribed and location == result.undescribed.location:
                continue  # This stands for a whole file, whose skills' names are not known yet.
            if result.name in self._awaited_names:
                return True
        return False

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
        """Start the trials that a snapshot needs before it serves. `draft` gives the catalog whose grants they have."""
        self._trials.cancel_outdated(snapshot)
        is_reconfigured = snapshot.config != present.config
        edits = []
        retries = []
        for location, result in snapshot.results.items():
            entry = present.entries.get(location)
            if entry and entry.read is result:
                # An edit that failed is tried again under a new config: a grant or an index can be all that it lacked.
                if entry.problem and is_reconfigured and result.skill and self._needs_trial(present, result.skill):
                    retries.append(result.skill)
            elif entry and entry.read.undescribed:
                continue  # Its description outlasted a rebuild, as in a large batch, and has just imported the code.
            elif result.skill and self._needs_trial(present, result.skill):
                edits.append(result.skill)
        if len(edits) > _SMALL_BATCH:
            edits = []
        return {skill.location: self._trials.start(skill, draft()) for skill in edits + retries}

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
            self._vanished[location] = _Vanished(present.entries[location].last_good, now + _VANISHED_SECONDS)

    def _last_good(self, present: Catalog, location: str) -> Skill | None:
        if location in present.entries:
            return present.entries[location].last_good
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
            return CatalogEntry(result, skill=good or result.stand_in, problem=None)

        problem = result.problem
        if trial:
            problem = self._trials.by_location.pop(location).task.return_value
        elif result.skill and self._needs_trial(present, result.skill):
            return CatalogEntry(result, skill=result.skill, problem=None, fallback=good)
        elif result.skill and _has_new_code(result.skill, good):
            problem = syntax_problem(result.skill.code)
        if problem:
            return CatalogEntry(result, skill=good or result.stand_in, problem=replace(problem, skill=result.name))
        return CatalogEntry(result, skill=result.skill, problem=None)


def _has_new_code(skill: Skill, good: Skill | None) -> bool:
    return good is None or good.code.digest != skill.code.digest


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
