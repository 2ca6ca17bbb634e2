"""One look at the config and every skill folder, reading again only what has changed since the last."""

import logging
import os
from collections.abc import Collection
from dataclasses import dataclass, replace

from skillrack.catalog.scan import ScanResult, scan
from skillrack.config.source import Config, ConfigSource
from skillrack.kinds.decorated import Descriptions, read_decorated
from skillrack.kinds.handler import read_folder
from skillrack.kinds.json_file import read_json_skill
from skillrack.problems import Problem, ProblemError, printable
from skillrack.skills.disk import Listings, Stamps, stamp
from skillrack.skills.skill import ReadResult, path_of_location

logger = logging.getLogger(__name__)

_MOST_REVISED = 100


@dataclass(frozen=True)
class Snapshot:
    config: Config
    """The last good one."""
    config_problem: Problem | None
    config_stamps: Stamps
    listings: Listings
    tree: ScanResult
    results: dict[str, ReadResult]

    def is_current(self) -> bool:
        return (
            self.config_stamps.are_current()
            and self.tree.stamps.are_current()
            and all(map(ReadResult.is_current, self.results.values()))
        )

    def says_the_same(self, other: "Snapshot") -> bool:
        return (
            (self.config, self.config_problem) == (other.config, other.config_problem)
            and self.results.keys() == other.results.keys()
            and all(
                reading is other.results[folder] or reading.content == other.results[folder].content
                for folder, reading in self.results.items()
            )
        )


def _without_file(defaults: Config, last: Config) -> Config:
    """Removing the config takes its grants away. It must not lift its restrictions or move the log."""
    logger.warning("%s is gone. Its grants have ended, and defaults apply.", last.file)
    sandbox = "require" if last.settings.sandbox == "require" else "auto"
    confirm = "require" if last.settings.confirm == "require" else "ask"
    kept = {"confirm": confirm, "state": last.state, "log": last.settings.log, "sandbox": sandbox}
    kept["replicas"] = last.settings.replicas
    return replace(defaults, settings=defaults.settings.model_copy(update=kept))


def _off_limits(config: Config) -> set[str]:
    """Skills write to these two, so what lies there must never become code."""
    return {config.state, config.workspace} - {*config.roots}


def revise(last: Snapshot, descriptions: Descriptions, only: Collection[str] | None = None) -> Snapshot | None:
    """A survey with no scan, or None if a file has come or gone. It is `last` itself if nothing has changed.

    With `only`, no other places are looked at.
    """
    places = last.results.keys() if only is None else last.results.keys() & only
    stale = tuple({path_of_location(place) for place in places if not last.results[place].is_current()})
    touched = [path for path, taken in last.tree.stamps.items() if stamp(path) != taken] if only is None else []
    if not stale and not touched:
        return last
    if len(stale) > _MOST_REVISED:
        return None
    known = {
        place: each
        for place, each in last.results.items()
        if place.startswith(stale) and path_of_location(place) in stale
    }
    touched += [path for each in known.values() for path in each.stamps if last.listings.has(path)]
    listings = Listings(last.listings, _off_limits(last.config), only=touched)
    if not all(listings[path].is_like(last.listings[path]) for path in touched):
        return None
    readings: dict[str, ReadResult] = {}
    for path in stale:
        its_own = {place: each for place, each in known.items() if path_of_location(place) == path}
        readings |= _read(path, last.tree.categories[path], listings, descriptions, last.config, its_own)
    if readings.keys() != known.keys():
        return None
    stamps = Stamps(last.tree.stamps | {path: listings[path].stamp for path in touched if path in last.tree.stamps})
    return replace(last, listings=listings, tree=replace(last.tree, stamps=stamps), results=last.results | readings)


def take_snapshot(source: ConfigSource, descriptions: Descriptions, last: Snapshot | None = None) -> Snapshot:
    """`last` itself if nothing has changed. With none to fall back on, a broken config raises `ProblemError`."""
    if last and last.config_stamps.are_current():
        if revised := revise(last, descriptions):
            return revised
        config, problem, stamps = last.config, last.config_problem, last.config_stamps
    else:
        stamps, problem = Stamps(), None
        for file in source.candidates:
            if stamps.take(file):
                break
        try:
            config = source.load()
        except ProblemError as error:
            if last is None:
                raise
            config, problem = last.config, error.problem
        if last and last.config.settings.model_fields_set and not os.path.exists(config.file):
            config = _without_file(config, last.config)
    listings = Listings(last.listings if last else None, _off_limits(config))
    tree = scan(config, listings)
    if source.candidate and source.candidate not in tree.categories:
        tree.categories[source.candidate] = None
        listings[source.candidate if os.path.isdir(source.candidate) else os.path.dirname(source.candidate)]
    earlier: dict[str, dict[str, ReadResult]] = {}
    for place, reading in last.results.items() if last else ():
        earlier.setdefault(path_of_location(place), {})[place] = reading
    readings: dict[str, ReadResult] = {}
    is_reconfigured = bool(last and last.config != config)
    for path, category in tree.categories.items():
        known = earlier.get(path, {})
        first = next(iter(known.values()), None)
        if first and first.category == category and first.is_current() and not (first.problem and is_reconfigured):
            readings |= known
        else:
            readings |= _read(path, category, listings, descriptions, config, known)
    return Snapshot(config, problem, stamps, listings, tree, readings)


def _read(
    path: str,
    category: str | None,
    listings: Listings,
    descriptions: Descriptions,
    config: Config,
    known: dict[str, ReadResult],
) -> dict[str, ReadResult]:
    reading = ReadResult(printable(os.path.basename(path)), category)
    try:
        if listings.has(path) and listings[path].is_skill:
            reading.skill = read_folder(path, listings, reading)
        elif path.lower().endswith(".json"):
            reading.skill = read_json_skill(path, listings, reading, was_skill=path in known and known[path].is_skill)
        elif functions := read_decorated(path, listings, reading, descriptions, config.state):
            return functions
    except ProblemError as error:
        reading.problem = replace(error.problem, skill=reading.name)
    except Exception as error:  # The load boundary: no folder may stop the others from loading.
        logger.exception("%s could not be read", path)
        reading.problem = Problem(path, None, f"could not be read: {error!r}", reading.name)
    # While a file cannot be read, the functions that it had keep their places, and so their last good versions.
    kept = {place: replace(reading, name=each.name) for place, each in known.items() if place != path}
    return kept or {path: reading}
