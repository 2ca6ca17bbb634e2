"""Writes to the server's log what has changed from one catalog to the next."""

import logging

from skillrack.catalog.catalog import Catalog
from skillrack.paths import is_within
from skillrack.problems import Problem

logger = logging.getLogger(__name__)


def log_new_problems(old: Catalog | None, new: Catalog) -> None:
    """Log the problems and warnings that the old catalog did not have."""
    already_logged = {*old.problems, *old.warnings} if old else set()
    for problem in new.problems:
        if problem in already_logged:
            continue
        if _is_still_served(problem, new):
            logger.error("%s (the last good version is still served)", problem)
        else:
            logger.error("%s", problem)
    for warning in new.warnings:
        if warning not in already_logged:
            logger.warning("%s", warning)


def log_skill_count(old: Catalog | None, new: Catalog) -> None:
    """Say how many skills are served, at the start and whenever the list of tools changes."""
    if old is None or not new.shows_the_same(old):
        logger.info("Serving %d skills from %s", len(new.skills), ", ".join(new.config.roots))


def _is_still_served(problem: Problem, catalog: Catalog) -> bool:
    """Whether the problem lies in the folder of a skill that is served, as it does after a broken edit."""
    skill = catalog.skills.get(problem.skill or "")
    if skill is None or skill is catalog.entries[skill.location].read.stand_in:
        return False
    return is_within(problem.file, skill.folder)
