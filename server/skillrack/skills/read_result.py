"""What was found at one location when it was read, and how to tell whether it has changed since.

A location is a folder, a file, or FILE::FUNCTION. The reader for that kind of skill fills this in, and the catalog is
built from it.
"""

import unicodedata
from dataclasses import dataclass, field

from skillrack.problems import Problem, printable
from skillrack.skills.code import Code
from skillrack.skills.disk import Stamps
from skillrack.skills.names import tool_name
from skillrack.skills.skill import Skill


@dataclass(eq=False)
class ReadResult:
    """A skill or a problem. It has neither if the skill is switched off, or if the file is no skill at all."""

    name: str
    """The skill's name as far as it is known. A broken skill still claims it."""
    category: str | None
    """The category that its place in the tree gives it."""
    kind: str = ""
    """The name of the kind that read it."""
    skill: Skill | None = None
    problem: Problem | None = None
    warnings: list[Problem] = field(default_factory=list)
    stamps: Stamps = field(default_factory=Stamps)
    """The sizes and times of its manifest, sources and folders when they were read."""
    asset_stamps: Stamps = field(default_factory=Stamps)
    """The same for its other files."""
    is_skill: bool = True
    """False for a file that only had the right extension."""
    own_name: str | None = None
    """What its folder, file or function is called, if no tool can be called so and `name` was made from that."""
    kind_yields_name: bool = False
    """Whether it is of a kind that gives up its name to another skill."""
    undescribed: Code | None = None
    """Code that a worker must import before the skills in it are known, as for a NAME.skill.py file."""
    stand_in: Skill | None = None
    """For an MCP server whose tools are not known yet, the server alone. It is served if no good version is."""

    def name_after(self, own_name: str) -> None:
        """Name the skill after its folder, file or function."""
        own_name = unicodedata.normalize("NFC", printable(own_name))  # macOS may store an accent apart from its letter.
        self.name = tool_name(own_name)
        self.own_name = own_name if own_name != self.name else None

    @property
    def yields_name(self) -> bool:
        """The same as `Skill.yields_name`, but known even while the skill is broken."""
        return self.kind_yields_name or self.own_name is not None

    @property
    def content(self) -> object:
        """A value that is equal for two results that found the same."""
        if self.skill:
            return self.skill.content
        if self.undescribed:
            return self.problem, self.undescribed.digest
        return self.problem, None

    def is_current(self) -> bool:
        """Whether reading the location again would find the same."""
        return not self.undescribed and self.are_files_unchanged()

    def are_files_unchanged(self) -> bool:
        return self.stamps.are_current() and self.asset_stamps.are_current()
