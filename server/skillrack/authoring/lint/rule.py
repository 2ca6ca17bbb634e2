"""What a lint rule is: the subjects that one can examine, what else it is given, and what it reports."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from skillrack.catalog.catalog import Catalog
from skillrack.problems import KeyPath, format_key_path
from skillrack.schema.shape import Node
from skillrack.skills.skill import Skill


@dataclass(frozen=True)
class Fault:
    """Something that a rule objects to, where it is, and how to put it right."""

    skill: str | None
    file: str
    line: int
    message: str
    fix: str


def manifest_fault(skill: Skill, key_path: KeyPath, message: str, fix: str) -> Fault:
    """Return a fault at the line where a key of a skill's manifest is written."""
    line = skill.manifest_file.line_of(key_path) or 1
    return Fault(skill.name, skill.manifest_file.file, line, message, fix)


@dataclass(frozen=True)
class Parameter:
    """One parameter of a skill, at any depth of its schema."""

    skill: Skill
    names: tuple[str, ...]
    """The names of the parameters that it is nested in, and then its own."""
    key_path: KeyPath
    """Where it is in the manifest."""
    schema: Node

    @property
    def name(self) -> str:
        return self.names[-1]

    def fault(self, complaint: str, fix: str) -> Fault:
        """Return a fault whose message is the parameter's full name, followed by the complaint."""
        return manifest_fault(self.skill, self.key_path, f"{format_key_path(self.names)} {complaint}", fix)


@dataclass(frozen=True)
class Change:
    """A skill as it was at the git revision that `--against` names, and as it is now."""

    old: Skill
    new: Skill
    revision: str


@dataclass(frozen=True)
class Context:
    """What every rule may look at, besides its subject."""

    catalog: Catalog
    skills: list[Skill]
    """Every skill that is checked, including versions that are not served."""
    glossary: dict[tuple[str, ...], str]
    """The config's preferred name for a parameter, by the words of each name that means the same."""
    error_ids: frozenset[str]
    warning_ids: frozenset[str]


Subject = TypeVar("Subject", Catalog, Skill, Parameter, Change)


@dataclass(frozen=True)
class Rule(Generic[Subject]):
    """A function that finds one kind of fault, with the id and severity under which its faults are reported."""

    id: str
    severity: Literal["error", "warning"]
    """A skill can switch off a warning with `lint_ignore`, but not an error."""
    subject: type[Subject]
    """The function is called once for each thing of this type."""
    check: Callable[[Subject, Context], Iterator[Fault]]
