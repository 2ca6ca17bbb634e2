"""Who is calling over HTTP, and which skills exist for them."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from skillrack.config.settings import Reach
from skillrack.load.catalog import Catalog
from skillrack.load.skill import Skill


@dataclass(frozen=True, slots=True)
class Principal:
    name: str | None
    reach: Reach

    @property
    def is_limited(self) -> bool:
        return self.reach.skills is not None or self.reach.tags is not None

    def knows_name(self, name: str | None) -> bool:
        """For what has no tags to go by, such as a folder that failed to load."""
        return not self.is_limited or any(name and fnmatchcase(name, each) for each in self.reach.skills or ())

    def may_use(self, skill: Skill) -> bool:
        return self.knows_name(skill.name) or any(tag in skill.manifest.tags for tag in self.reach.tags or ())

    def usable(self, catalog: Catalog) -> list[Skill]:
        return list(filter(self.may_use, catalog.skills.values()) if self.is_limited else catalog.skills.values())


LOCAL = Principal(None, Reach())
"""Whoever runs the command, starts the server on stdio, or reaches a loopback server that has no auth."""
