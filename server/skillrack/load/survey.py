"""One look at the config and every skill folder, reading again only what has changed since the last."""

import logging
import os
from dataclasses import dataclass, replace

from skillrack.config.source import Config, Source
from skillrack.load.disk import Listings, Stamps
from skillrack.load.scan import Tree, scan
from skillrack.load.skill import Reading, read_folder
from skillrack.problems import Problem, ProblemError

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
    kept = {"state": last.state, "log": last.settings.log, "sandbox": sandbox}
    return replace(defaults, settings=defaults.settings.model_copy(update=kept))


def survey(source: Source, last: Survey | None = None) -> Survey:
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
    readings = {}
    for folder, category in tree.categories.items():
        known = last.readings.get(folder) if last else None
        unchanged = known and known.category == category and known.holds()
        readings[folder] = known if known and unchanged else read_folder(folder, category, listings)
    return Survey(config, problem, stamps, listings, tree, readings)
