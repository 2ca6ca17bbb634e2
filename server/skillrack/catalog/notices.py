"""Words the notice that a call was answered by an older version of a skill than the one on disk."""

from skillrack.catalog.catalog import Catalog
from skillrack.problems import Problem, printable
from skillrack.skills.skill import Skill

_MAX_PROBLEM_CHARS = 1000


def newer_version_notice(skill: Skill, catalog: Catalog) -> str | None:
    """What to tell the caller of a served skill. None if it is the version on disk."""
    entry = catalog.entries[skill.location]
    on_disk = catalog.snapshot.results[skill.location]
    # An entry keeps what was read before for as long as an edit is on trial.
    if on_disk is not entry.read or on_disk.undescribed:
        return f"A newer version of {skill.name} is still loading, so the one before it was used."
    problem: Problem | None = entry.problem or catalog.unfit.get(skill.name)
    if problem is None:
        return None
    reason = printable(str(problem))[:_MAX_PROBLEM_CHARS]
    return f"A newer version of {skill.name} is broken, so the last good one was used: {reason}"
