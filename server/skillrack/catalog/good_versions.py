"""Carries each skill's last good version over a restart.

A version is stored once it has answered a call, or when a broken edit is all that is left on the disk. So a skill that
is never used costs nothing. A location is where one skill is written, and its entry is what a catalog knows of it.
"""

import os
from dataclasses import replace

import anyio
import anyio.to_thread

from skillrack.catalog.catalog import Catalog
from skillrack.catalog.entry import CatalogEntry
from skillrack.catalog.good_files import Header, read_headers, read_skill, write_skill
from skillrack.catalog.import_faults import known_fault
from skillrack.catalog.snapshot import Snapshot
from skillrack.skills.location import path_of_location
from skillrack.skills.read_result import ReadResult
from skillrack.skills.skill import Skill

# Storing waits this long, so that it does not slow a first call's answer.
_WRITE_DELAY_SECONDS = 0.2


class GoodVersions:
    """Restores the stored versions at launch, and keeps them up to date from then on."""

    def __init__(self) -> None:
        self._stored: dict[str, Skill] = {}
        """By location, the version that is stored or soon will be."""
        self._unwritten: dict[tuple[str, str], Skill | None] = {}
        """By state folder and location, what to store, or None for what to remove."""
        self._has_unwritten = anyio.Event()

    def first_catalog(self, snapshot: Snapshot) -> Catalog:
        """The catalog at launch, with the stored version behind each skill that has changed since it was stored."""
        restored = self._restore(snapshot)
        results = dict(snapshot.results)
        for location, good in restored.items():
            if location not in results:  # Its file of several skills cannot be read. Each keeps its own location.
                path = path_of_location(location)
                results.pop(path, None)
                results[location] = replace(snapshot.results[path], name=good.name)
        entries = {}
        for location, result in results.items():
            entries[location] = _entry(result, restored.get(location), snapshot.config.state)
        return Catalog(replace(snapshot, results=results), entries)

    def note_success(self, skill: Skill, catalog: Catalog) -> None:
        """Store a skill that has just answered a call, unless its folder has other code by now."""
        entry = catalog.entries.get(skill.location)
        if entry is None or entry.skill is None or self._stored.get(skill.location) is entry.skill:
            return
        if entry.skill.code.digest == skill.code.digest and skill.name not in catalog.unfit:
            self._store(skill.location, entry.skill, catalog)

    def follow(self, old: Catalog, new: Catalog) -> None:
        """Bring what is stored in line with a new catalog."""
        for location in self._stored.keys() - new.entries.keys():
            self._store(location, None, old)
        for location, entry in new.entries.items():
            if entry is old.entries.get(location):
                continue
            good = _last_good(entry, new)
            is_only_in_memory = good is not entry.read.skill
            if location in self._stored or is_only_in_memory:
                self._store(location, good, new)

    async def write_when_needed(self) -> None:
        """Write the changes out, until cancelled. What is left is written then."""
        try:
            while True:
                if not self._unwritten:
                    await self._has_unwritten.wait()
                self._has_unwritten = anyio.Event()
                await anyio.sleep(_WRITE_DELAY_SECONDS)
                await self._write()
        finally:
            await self._write()

    def _restore(self, snapshot: Snapshot) -> dict[str, Skill]:
        """Take stock of what is stored. Returns, by location, the versions that differ from what is on disk."""
        state = snapshot.config.state
        restored = {}
        for location, header in read_headers(state).items():
            result = _result_at(location, snapshot)
            if result is None:
                if not os.path.exists(path_of_location(location)):  # If it is there, it may be another project's.
                    self._unwritten[state, location] = None
            elif result.skill and Header.of(result.skill) == header:
                self._stored[location] = result.skill
            elif result.skill or result.problem or result.undescribed:
                good = read_skill(state, location)
                if good and good.kind in snapshot.readers:
                    restored[location] = good
            else:  # It has been switched off.
                self._unwritten[state, location] = None
        self._stored |= restored
        return restored

    async def _write(self) -> None:
        changes = self._unwritten
        self._unwritten = {}
        with anyio.CancelScope(shield=True):
            for (state, location), skill in changes.items():
                await anyio.to_thread.run_sync(write_skill, state, location, skill)

    def _store(self, location: str, skill: Skill | None, catalog: Catalog) -> None:
        if self._stored.get(location) is skill:
            return
        if skill:
            self._stored[location] = skill
        else:
            del self._stored[location]
        self._unwritten[catalog.config.state, location] = skill
        self._has_unwritten.set()


def _result_at(location: str, snapshot: Snapshot) -> ReadResult | None:
    """What was read at a location or, if its whole file could not be read, at that file."""
    result = snapshot.results.get(location) or snapshot.results.get(path_of_location(location))
    if result and result.is_skill:
        return result
    return None


def _entry(result: ReadResult, good: Skill | None, state_folder: str) -> CatalogEntry:
    """A location's first entry. No code runs at launch, so code that has changed is tried at its first call."""
    if good is None:
        return CatalogEntry.of(result)
    if result.skill is None:
        return CatalogEntry(result, good, result.problem)
    # Code that failed is tried again too, since a grant or an index may be all that it lacked.
    fault = known_fault(state_folder, result.skill)
    if fault:
        return CatalogEntry(result, good, fault, fallback=good)
    return CatalogEntry(result, result.skill, problem=None, fallback=good)


def _last_good(entry: CatalogEntry, catalog: Catalog) -> Skill | None:
    if entry.skill and entry.name in catalog.unfit:  # A workflow whose edit does not fit the skills that it calls.
        serving = catalog.skills.get(entry.name)
        if serving and serving.location == entry.skill.location:
            return serving
    return entry.last_good
