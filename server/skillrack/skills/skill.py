"""A skill, whatever form it was written in, and the record of reading one."""

import hashlib
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from skillrack.kinds.workflow.steps import Workflow
from skillrack.paths import is_within
from skillrack.problems import KeyPath, Problem
from skillrack.schema.schema import Schema
from skillrack.skills.code import Code
from skillrack.skills.disk import DECORATED_SUFFIX, Stamps
from skillrack.skills.instructions import Instructions
from skillrack.skills.manifest import Manifest

Form = Literal["handler", "json", "decorator", "markdown", "workflow"]

_HEADLINE_CHARS = 160


def path_of_location(place: str) -> str:
    """A skill's place is its folder, its file or, for a decorated function, FILE::FUNCTION."""
    return re.sub(r"(?<=\.[pP][yY])::\w+$", "", place)


def files_beside(path: str, *names: str) -> list[str]:
    """A skill's files with these names, in any letter case: NAME in its folder, or STEM.NAME beside its file."""
    folder, file = (path, "") if os.path.isdir(path) else os.path.split(path)
    prefix = file and file.lower().removesuffix(".json").removesuffix(DECORATED_SUFFIX) + "."
    wanted = [prefix + name for name in names]
    return [os.path.join(folder, name) for name in sorted(os.listdir(folder)) if name.lower() in wanted]


@dataclass(frozen=True)
class ManifestFile:
    """Where a manifest's keys are written."""

    file: str
    line_of: Callable[[KeyPath], int | None]


@dataclass(frozen=True)
class Traits:
    """The ways in which kinds of skill differ, so that other packages need not ask for the kind."""

    yields_name: bool = False
    """It takes a qualified name when another skill wants its own."""
    has_own_parameters: bool = True
    """Its author wrote the parameters, so they say something about it and may change."""
    has_trigger_keys: bool = True
    """It is expected to have `use_when`, `avoid_when` and `examples`."""
    has_separate_schema: bool = False
    """Its function and its schema are written apart, so the two can disagree."""
    serves_files: bool = False
    """Its tool takes a `file` argument, and returns that bundled file."""
    local_result_keys: tuple[str, ...] = ()
    """Keys of its result that depend on where the skill lies, and so differ between two copies."""


@dataclass(frozen=True, eq=False)
class Skill:
    """One version of one skill. It holds all that a call needs, and never changes."""

    kind: Form
    manifest: Manifest
    category: str | None
    parameters: Schema
    returns: Schema | None
    code: Code
    manifest_file: ManifestFile
    instructions: Instructions | None = None
    workflow: Workflow | None = None
    with_scripts: "Skill | None" = None
    """What a SKILL.md skill is once its scripts are granted."""

    @property
    def traits(self) -> Traits:
        if self.kind == "markdown":
            return Traits(True, False, False, False, True, ("folder",))
        return Traits(has_separate_schema=self.kind in ("handler", "json"))

    @property
    def scripts(self) -> tuple[str, ...]:
        return self.instructions.scripts if self.instructions and self.kind == "markdown" else ()

    @property
    def planned_calls(self) -> dict[str, bool]:
        return dict.fromkeys(self.workflow.callees, False) if self.workflow else {}

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def version(self) -> str:
        return self.manifest.version

    @property
    def folder(self) -> str:
        return self.code.folder

    @property
    def location(self) -> str:
        return self.code.location

    @property
    def path(self) -> str:
        return path_of_location(self.location)

    @property
    def headline(self) -> str:
        line = self.manifest.description.partition("\n")[0]
        return line if len(line) <= _HEADLINE_CHARS else line[: _HEADLINE_CHARS - 1] + "…"

    @property
    def needs_worker(self) -> bool:
        return "script" in self.parameters.json["properties"] if self.kind == "markdown" else not self.workflow

    @property
    def content(self) -> object:
        """Equal for two readings of the same manifest and code."""
        return self.manifest, self.category, self.code.digest, self.instructions, self.needs_worker

    @cached_property
    def fingerprint(self) -> str:
        """The same on every machine that has this manifest and code."""
        return hashlib.sha256(
            repr((self.manifest.model_dump(), sorted(self.code.sources.items()))).encode()
        ).hexdigest()

    def qualified(self, base: str) -> "Skill":
        """The same skill, under a name that no other place can have. It moves with the config's folder, `base`."""
        place = (
            os.path.relpath(self.location, base).replace(os.sep, "/")
            if is_within(self.location, base)
            else self.location
        )
        if place not in self._qualified:
            name = f"{self.name[:57]}-{hashlib.sha256(os.fsencode(place)).hexdigest()[:6]}"
            scripted = self.with_scripts and self.with_scripts.qualified(base)
            self._qualified[place] = replace(self, manifest=self.manifest.changed(name=name), with_scripts=scripted)
        return self._qualified[place]

    @cached_property
    def _qualified(self) -> dict[str, "Skill"]:
        return {}

    def summary(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "version": self.version,
            "title": self.manifest.title,
            "description": self.manifest.published_description,
            "category": self.category,
            "tags": list(self.manifest.tags),
            "parameters": self.parameters.json,
        }


@dataclass(eq=False)
class ReadResult:
    """What a place held when it was read: a skill, a problem or, if it is switched off or no skill, neither."""

    name: str
    category: str | None
    skill: Skill | None = None
    problem: Problem | None = None
    warnings: list[Problem] = field(default_factory=list)
    stamps: Stamps = field(default_factory=Stamps)
    asset_stamps: Stamps = field(default_factory=Stamps)
    is_skill: bool = True
    """False for a file that only had the right extension."""
    yields_name: bool = False
    """A SKILL.md steps aside, to a qualified name, when another skill has its own."""
    undescribed: Code | None = None
    """A *.skill.py file that a worker has yet to read."""

    @property
    def content(self) -> object:
        return self.skill.content if self.skill else (self.problem, self.undescribed and self.undescribed.digest)

    def is_current(self) -> bool:
        return not self.undescribed and self.stamps.are_current() and self.asset_stamps.are_current()
