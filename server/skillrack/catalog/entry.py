"""What a catalog knows of one location: the folder, file or FILE::FUNCTION where a skill is written."""

from dataclasses import dataclass

from skillrack.problems import Problem
from skillrack.skills.read_result import ReadResult
from skillrack.skills.skill import Skill


@dataclass(frozen=True)
class CatalogEntry:
    """What a location holds now, and the skill that it offers. After a broken edit, the two differ."""

    read: ReadResult
    """What is on disk."""
    skill: Skill | None
    """The version to serve. None if there never was a good one, or if the skill is switched off."""
    problem: Problem | None
    """Why what is on disk cannot be served."""
    fallback: Skill | None = None
    """The last good version, while what is on disk has yet to be tried. That happens at its first call."""

    @classmethod
    def of(cls, result: ReadResult) -> "CatalogEntry":
        """The entry for what is on disk, with no last good version."""
        return cls(result, result.skill or result.stand_in, result.problem)

    @property
    def last_good(self) -> Skill | None:
        """The version to keep if an edit fails."""
        if self.skill is self.read.stand_in:
            return None
        return self.fallback or self.skill

    @property
    def name(self) -> str:
        """The name that it claims."""
        if self.skill:
            return self.skill.name
        return self.read.name


Claims = dict[str, dict[str, Skill | None]]
"""For each name, the locations that claim it and their skills. A broken one claims it too, with None."""
