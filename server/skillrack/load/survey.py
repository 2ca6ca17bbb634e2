"""One look at the config and every skill folder, reading again only what has changed since the last."""

import logging
import os
from dataclasses import dataclass, replace

from skillrack.config.source import Config, Source
from skillrack.load.disk import Listings, Stamps
from skillrack.load.forms.decorated import Descriptions, read_decorated
from skillrack.load.forms.folder import read_folder
from skillrack.load.forms.single import read_json_skill
from skillrack.load.scan import Tree, scan
from skillrack.load.skill import Reading, path_of
from skillrack.problems import Problem, ProblemError, printable

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Survey:
    config: Config
    """The last good one."""
    config_problem: Problem | None
    config_stamps: Stamps
    listings: Listings
    tree: Tree
    readings: dict[str, Reading]

    def holds(self) -> bool:
        return self.config_stamps.hold() and self.tree.stamps.hold() and all(map(Reading.holds, self.readings.values()))

    def says_the_same(self, other: "Survey") -> bool:
        return (
            (self.config, self.config_problem) == (other.config, other.config_problem)
            and self.readings.keys() == other.readings.keys()
            and all(
                reading is other.readings[folder] or reading.content == other.readings[folder].content
                for folder, reading in self.readings.items()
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


def survey(source: Source, descriptions: Descriptions, last: Survey | None = None) -> Survey:
    """With no last survey to fall back on, a broken config raises `ProblemError`."""
    if last and last.config_stamps.hold():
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
    # Skills write to these two, so what lies there must never become code.
    listings = Listings(last.listings if last else None, {config.state, config.workspace} - {*config.roots})
    tree = scan(config, listings)
    if source.candidate and source.candidate not in tree.categories:
        tree.categories[source.candidate] = None
        listings[source.candidate if os.path.isdir(source.candidate) else os.path.dirname(source.candidate)]
    earlier: dict[str, dict[str, Reading]] = {}
    for place, reading in last.readings.items() if last else ():
        earlier.setdefault(path_of(place), {})[place] = reading
    readings: dict[str, Reading] = {}
    is_reconfigured = bool(last and last.config != config)
    for path, category in tree.categories.items():
        known = earlier.get(path, {})
        first = next(iter(known.values()), None)
        if first and first.category == category and first.holds() and not (first.problem and is_reconfigured):
            readings |= known
        else:
            readings |= _read(path, category, listings, descriptions, config, known)
    return Survey(config, problem, stamps, listings, tree, readings)


def _read(
    path: str,
    category: str | None,
    listings: Listings,
    descriptions: Descriptions,
    config: Config,
    known: dict[str, Reading],
) -> dict[str, Reading]:
    reading = Reading(printable(os.path.basename(path)), category)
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
