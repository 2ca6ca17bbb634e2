"""Reads the config and every skill folder at one moment. A later snapshot reads again only what has changed.

A catalog is built from a snapshot. What has changed is told by stamps: each path's inode, size and times when it was
read. A location is where one skill is written: a folder, a file, or FILE::FUNCTION for one of several in a file.
"""

import logging
import os
from collections.abc import Collection
from dataclasses import dataclass, replace

from skillrack.catalog.read_path import read_path
from skillrack.catalog.scan import ScanResult, scan
from skillrack.config.source import Config, ConfigSource
from skillrack.problems import Problem, ProblemError
from skillrack.skills.disk import Listings, Stamps, stamp
from skillrack.skills.location import path_of_location
from skillrack.skills.read_result import ReadResult
from skillrack.skills.reader import Readers

logger = logging.getLogger(__name__)

# With more edited paths than this, a whole scan is as quick as a refresh.
_MAX_REFRESHED_PATHS = 100


@dataclass(frozen=True)
class Snapshot:
    """What was on disk. It says nothing yet of which skill serves a name: that is the catalog's to decide."""

    readers: Readers
    """The kinds of skill that it was read with."""
    config: Config
    """The last config that was good."""
    config_problem: Problem | None
    """What is wrong with the config file now, if anything."""
    config_stamps: Stamps
    listings: Listings
    """The contents of each folder that was looked at."""
    tree: ScanResult
    """The folders and files that may hold skills. They are the keys of its `categories`."""
    results: dict[str, ReadResult]
    """What was read at each location."""

    def is_current(self) -> bool:
        """Whether another look would find the same."""
        return self.are_files_unchanged() and not any(result.undescribed for result in self.results.values())

    def are_files_unchanged(self) -> bool:
        """Whether nothing that was read has changed on disk since."""
        if not self.config_stamps.are_current() or not self.tree.stamps.are_current():
            return False
        return all(result.are_files_unchanged() for result in self.results.values())

    def has_same_content(self, other: "Snapshot") -> bool:
        """Whether both found the same config, skills and problems, whatever the files' times."""
        if self.config != other.config or self.config_problem != other.config_problem:
            return False
        if self.results.keys() != other.results.keys():
            return False
        for location, result in self.results.items():
            other_result = other.results[location]
            if result is not other_result and result.content != other_result.content:
                return False
        return True


def take_snapshot(
    source: ConfigSource, readers: Readers, last: Snapshot | None = None, served: Snapshot | None = None
) -> Snapshot:
    """Look at the disk. Gives `last` itself if nothing has changed since that.

    `served` is what to fall back on, if not `last`, which may have caught a file half-written or missing. It gives the
    config in place of a broken one. With nothing to fall back on, a broken config raises `ProblemError`.
    """
    served = served or last
    if last and last.config_stamps.are_current():
        refreshed = refresh_snapshot(last)
        if refreshed:
            return refreshed
        config, config_problem, config_stamps = last.config, last.config_problem, last.config_stamps
    else:
        config_stamps = _stamp_config_files(source)
        config, config_problem = _read_config(source, served.config if served else None)

    listings = Listings(last.listings if last else None, _off_limits(config))
    suffixes = tuple(reader.file_suffix for reader in readers.values() if reader.file_suffix)
    tree = scan(config.roots, listings, suffixes)
    if source.candidate:
        _add_candidate(source.candidate, tree, listings)
    results = _read_all(tree, readers, listings, config, last, served)
    return Snapshot(readers, config, config_problem, config_stamps, listings, tree, results)


def refresh_snapshot(last: Snapshot, only: Collection[str] | None = None) -> Snapshot | None:
    """Read the edited skills again, without a scan. With `only`, no other locations are looked at.

    Gives `last` itself if nothing has changed, and None if a scan is needed because a file has come or gone.
    """
    edited_paths = _edited_paths(last, only)
    touched_folders = []
    if only is None:
        touched_folders = [path for path, taken in last.tree.stamps.items() if stamp(path) != taken]
    if not edited_paths and not touched_folders:
        return last
    if len(edited_paths) > _MAX_REFRESHED_PATHS:
        return None

    earlier = _results_by_path(last, edited_paths)
    for results in earlier.values():
        for result in results.values():
            touched_folders += filter(last.listings.has, result.stamps)
    listings = Listings(last.listings, _off_limits(last.config), only=touched_folders)
    if not all(listings[path].is_like(last.listings[path]) for path in touched_folders):
        return None
    return _with_paths_read_again(last, earlier, listings, touched_folders)


def _with_paths_read_again(
    last: Snapshot, earlier: dict[str, dict[str, ReadResult]], listings: Listings, touched_folders: list[str]
) -> Snapshot | None:
    """`last` with new results for the paths in `earlier`. None if one of them now holds other locations."""
    results = dict(last.results)
    for path, old_results in earlier.items():
        category = last.tree.categories[path]
        new_results = read_path(
            path, category, old_results, readers=last.readers, listings=listings, config=last.config
        )
        if new_results.keys() != old_results.keys():
            return None
        results |= new_results

    stamps = Stamps(last.tree.stamps)
    for path in touched_folders:
        if path in stamps:
            stamps[path] = listings[path].stamp
    return replace(last, listings=listings, tree=replace(last.tree, stamps=stamps), results=results)


def _edited_paths(last: Snapshot, only: Collection[str] | None) -> tuple[str, ...]:
    locations: Collection[str] = last.results.keys()
    if only is not None:
        locations = last.results.keys() & only
    return tuple({path_of_location(location) for location in locations if not last.results[location].is_current()})


def _results_by_path(snapshot: Snapshot, paths: tuple[str, ...] | None = None) -> dict[str, dict[str, ReadResult]]:
    """A snapshot's results, grouped by the folder or file that they came from. With `paths`, only for those."""
    grouped: dict[str, dict[str, ReadResult]] = {}
    for location, result in snapshot.results.items():
        if paths is not None and not location.startswith(paths):  # A quick test, which rules out nearly all.
            continue
        path = path_of_location(location)
        if paths is None or path in paths:
            grouped.setdefault(path, {})[location] = result
    return grouped


def _read_all(
    tree: ScanResult,
    readers: Readers,
    listings: Listings,
    config: Config,
    last: Snapshot | None,
    served: Snapshot | None,
) -> dict[str, ReadResult]:
    """Read each path that the scan found, unless its earlier results still stand."""
    earlier = _results_by_path(last) if last else {}
    if served and served is not last:
        earlier = _results_by_path(served) | earlier
    is_reconfigured = last is not None and last.config != config
    results: dict[str, ReadResult] = {}
    for path, category in tree.categories.items():
        old_results = earlier.get(path, {})
        if _still_stand(old_results, category, is_reconfigured=is_reconfigured):
            results |= old_results
        else:
            results |= read_path(path, category, old_results, readers=readers, listings=listings, config=config)
    return results


def _still_stand(results: dict[str, ReadResult], category: str | None, *, is_reconfigured: bool) -> bool:
    """Whether one path's earlier results can be used again without reading it."""
    if not results:
        return False
    first = next(iter(results.values()))  # The results of one path share their stamps.
    if (first.problem or first.stand_in) and is_reconfigured:  # The new config may be all that it lacked.
        return False
    return first.category == category and first.is_current()


def _add_candidate(path: str, tree: ScanResult, listings: Listings) -> None:
    """Have the skill that `replay --against` names read too, though it lies outside the roots."""
    if path in tree.categories:
        return
    tree.categories[path] = None
    folder = path if os.path.isdir(path) else os.path.dirname(path)
    listings[folder]  # Looking a folder up lists it, and readers expect that to have been done.


def _off_limits(config: Config) -> set[str]:
    """The folders that are never scanned. Skills write to them, so what lies there must never become code."""
    return {config.state, config.workspace} - set(config.roots)


def _stamp_config_files(source: ConfigSource) -> Stamps:
    """Stamp the config file, and each place that is tried before it, where another could appear."""
    stamps = Stamps()
    for file in source.candidates:
        if stamps.take(file):  # It exists, so it is the config.
            break
    return stamps


def _read_config(source: ConfigSource, good: Config | None) -> tuple[Config, Problem | None]:
    """The config to use, and what is wrong with the file if that is the last good config instead."""
    if good is None:
        return source.load(), None
    try:
        config = source.load()
    except ProblemError as error:
        return good, error.problem
    had_settings = bool(good.settings.model_fields_set)
    if had_settings and not config.settings.model_fields_set and _is_gone_or_empty(config.file):
        return _after_removal(config, good), None
    return config, None


def _is_gone_or_empty(file: str) -> bool:
    try:
        return os.path.getsize(file) == 0
    except OSError:
        return True


def _after_removal(defaults: Config, last: Config) -> Config:
    """The config once its file is gone or empty. Its grants end, but no restriction is lifted and the log stays."""
    logger.warning("%s is gone or empty. Its grants have ended, and defaults apply.", last.file)
    kept = {
        "sandbox": "require" if last.settings.sandbox == "require" else "auto",
        "confirm": "require" if last.settings.confirm == "require" else "ask",
        "approvals": last.settings.approvals,
        "isolate_principals": last.settings.isolate_principals,
        "state": last.state,
        "log": last.settings.log,
        "replicas": last.settings.replicas,
    }
    return replace(defaults, settings=defaults.settings.model_copy(update=kept))
