"""Who is calling over HTTP, and which skills exist for them."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from skillrack.catalog.catalog import Catalog
from skillrack.config.settings import SkillFilter
from skillrack.skills.skill import Skill


@dataclass(frozen=True, slots=True)
class Principal:
    name: str | None
    skill_filter: SkillFilter

    @property
    def is_limited(self) -> bool:
        return self.skill_filter.skills is not None or self.skill_filter.tags is not None

    def knows_name(self, name: str | None) -> bool:
        """For what has no tags to go by, such as a folder that failed to load."""
        return not self.is_limited or any(name and fnmatchcase(name, each) for each in self.skill_filter.skills or ())

    def may_use(self, skill: Skill) -> bool:
        return self.knows_name(skill.name) or any(tag in skill.manifest.tags for tag in self.skill_filter.tags or ())

    def usable(self, catalog: Catalog) -> list[Skill]:
        return list(filter(self.may_use, catalog.skills.values()) if self.is_limited else catalog.skills.values())


LOCAL = Principal(None, SkillFilter())
"""Whoever runs the command, starts the server on stdio, or reaches a loopback server that has no auth."""
