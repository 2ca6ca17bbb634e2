"""The half of a kind of skill that the catalog needs: reading it from disk.

A kind is one way of writing a skill, such as a handler folder, a workflow or a SKILL.md.
`kinds/kind.py` adds the other half, which tries an edit before it may serve, and runs a call.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from skillrack.config.grant import Grant
from skillrack.config.source import Config
from skillrack.problems import Problem
from skillrack.skills.disk import Listings
from skillrack.skills.folder_manifest import FolderManifest, read_folder_manifest
from skillrack.skills.read_result import ReadResult
from skillrack.skills.skill import Skill, Traits

FindSkill = Callable[[str], Skill | None]
"""Gives the skill that serves a name."""


@dataclass(eq=False)
class Candidate:
    """A folder or file that the scan found, while it is being read."""

    path: str
    listings: Listings
    """The contents of every folder that has been looked at. Index it by path."""
    result: ReadResult
    """Where a reader notes its warnings and, before reading a file, its stamp, by which a later edit is noticed."""
    config: Config
    """Its `state` is the folder of the server's own data, where a reader may keep a cache."""
    was_skill: bool = False
    """Whether this path held a skill when it was last read."""
    parts: dict[str, ReadResult] = field(default_factory=dict)
    """By location, the results of a file that holds several skills."""

    @property
    def is_skill_folder(self) -> bool:
        """Whether it is a folder with a manifest or a SKILL.md."""
        return self.listings.has(self.path) and self.listings[self.path].is_skill

    @cached_property
    def manifest(self) -> FolderManifest:
        """A skill folder's skill.yaml, parsed once for all readers. Raises `ProblemError` if it cannot be."""
        manifest = read_folder_manifest(self.path, self.listings[self.path], self.result.stamps)
        self.result.warnings += manifest.warnings
        return manifest

    def add_part(self, location: str, name: str) -> ReadResult:
        """Start the result for one of several skills in this file. They share the file's stamps."""
        part = replace(self.result, warnings=[])
        part.name_after(name)
        self.parts[location] = part
        return part


class SkillReader(ABC):
    """Recognises one kind of skill on disk, and reads it. None of the skill's code runs here."""

    name: str
    """Shown to users as the skill's form."""
    traits = Traits()
    """How its skills differ from the usual ones, for the packages that need to know."""
    file_suffix: str | None = None
    """For a kind that is written as one file, the ending of its name in lower case. The scan looks for those."""

    def claims(self, candidate: Candidate) -> bool:
        """Whether the folder or file is of this kind. The first reader that says so reads it.

        Like `read`, it may raise `ProblemError`.
        """
        if self.file_suffix is None or candidate.is_skill_folder:
            return False
        return candidate.path.lower().endswith(self.file_suffix)

    @abstractmethod
    def read(self, candidate: Candidate) -> Skill | None:
        """The skill. None if it is switched off, or if the skills are in `candidate.parts`.

        Raises `ProblemError` for a mistake in the user's files.
        """

    def as_granted(self, skill: Skill, grants: list[Grant], config: Config) -> Skill:
        """The version of a skill to serve under its grants. Only a kind that `takes_direct_grants` is asked."""
        return skill

    def check_fit(self, skill: Skill, find: FindSkill) -> Problem | None:
        """Why a skill cannot work with its `planned_calls`, the skills that its steps call. None if it can."""
        return None

    def graph(self, skill: Skill) -> dict[str, str] | None:
        """Drawings of a skill's steps, as "text" and as "mermaid". None for a skill with no steps."""
        return None


Readers = Mapping[str, SkillReader]
"""By name, in the order in which they are asked."""
