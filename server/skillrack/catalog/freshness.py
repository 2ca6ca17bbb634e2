"""Checks, in the time that a call can spare, whether a catalog is out of date.

A call checks its skill's files itself, so that it sees an edit before the watcher does. What lies past the bounds
here is left to the watcher. A stamp is a path's inode, size and times, which are compared with those at the last read.
"""

import itertools

from skillrack.catalog.catalog import Catalog
from skillrack.skills.disk import Stamps, stamp
from skillrack.skills.read_result import ReadResult

# The most that a call checks of one skill's sources, which include its manifest, and of its assets, the other files.
_CHECKED_SOURCES = 2000
_CHECKED_ASSETS = 64
_CHECKED_FOLDERS = 64
_CHECKED_SKILLS = 500


def is_name_fresh(catalog: Catalog, name: str) -> bool:
    """Whether the config, and every location that claims a served name, are as they were read."""
    snapshot = catalog.snapshot
    if not snapshot.config_stamps.are_current():
        return False
    return all(_is_unchanged(snapshot.results[location]) for location in catalog.claims[name])


def is_catalog_fresh(catalog: Catalog) -> bool:
    """Whether the config and the tree are as they were read.

    Past `_CHECKED_SKILLS` skills, only those that are broken or switched off have their files checked.
    """
    snapshot = catalog.snapshot
    if not snapshot.tree.stamps.are_current() or not snapshot.config_stamps.are_current():
        return False
    if len(snapshot.results) <= _CHECKED_SKILLS:
        return all(map(_is_unchanged, snapshot.results.values()))
    return all(_is_unchanged(entry.read) for entry in catalog.idle_entries)


def may_have_new_folder(catalog: Catalog) -> bool:
    """Whether one of the topmost folders of the tree has changed, as it does when a skill is dropped in."""
    return not _first_are_current(catalog.snapshot.tree.stamps, _CHECKED_FOLDERS)


def _is_unchanged(result: ReadResult) -> bool:
    if not _first_are_current(result.stamps, _CHECKED_SOURCES):
        return False
    return _first_are_current(result.asset_stamps, _CHECKED_ASSETS)


def _first_are_current(stamps: Stamps, count: int) -> bool:
    return all(stamp(path) == taken for path, taken in itertools.islice(stamps.items(), count))
