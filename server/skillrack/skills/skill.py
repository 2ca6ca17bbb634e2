"""One version of one skill, as plain data. It is the same for every kind of skill.

A kind is one way of writing a skill, such as a handler folder, a workflow or a SKILL.md. It reads a skill's files into
a `Skill`, which the catalog then serves.
"""

import hashlib
import os
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from skillrack.paths import is_within
from skillrack.schema.schema import Schema
from skillrack.skills.code import Code
from skillrack.skills.instructions import Instructions
from skillrack.skills.location import path_of_location
from skillrack.skills.manifest import Manifest
from skillrack.skills.manifest_file import ManifestFile
from skillrack.skills.names import name_of_tool

_HEADLINE_CHARS = 160
# With a hyphen and the hash, a qualified name is then at most 64 characters, which is all that clients accept.
_QUALIFIED_STEM_CHARS = 57
_QUALIFIED_HASH_CHARS = 6


@dataclass(frozen=True)
class Traits:
    """The ways in which kinds of skill differ, so that other packages need not ask for the kind."""

    yields_name: bool = False
    """It takes a qualified name, NAME-HASH, when another skill wants its own."""
    has_own_parameters: bool = True
    """Its author wrote the parameters, so they say something about it and may change."""
    has_trigger_keys: bool = True
    """It is expected to have `use_when`, `avoid_when` and `examples`."""
    has_separate_schema: bool = False
    """Its function and its schema are written apart, so the two can disagree."""
    serves_files: bool = False
    """Its tool takes a `file` argument, and returns that bundled file."""
    takes_direct_grants: bool = False
    """It was written for other hosts, so a grant can give it a shell, and permissions that it does not ask for."""
    starts_program: bool = False
    """Its manifest names a program, or a server's URL, in place of code of its own."""
    local_result_keys: tuple[str, ...] = ()
    """Keys of its result that depend on where the skill lies, and so differ between two copies."""


@dataclass(frozen=True, eq=False)
class Tool:
    """One tool of an MCP server, as it was pinned."""

    remote_name: str
    """What the server calls it."""
    manifest: Manifest
    """Its `name` lacks the server's, which is put before it once that is settled."""
    parameters: Schema
    returns: Schema | None


@dataclass(frozen=True)
class ToolList:
    """What is known of an MCP server's tools."""

    served: tuple[Tool, ...] = ()
    held_back: dict[str, str] = field(default_factory=dict)
    """By the `name` that each would have in `served`, why it is not there."""
    digest: str = ""
    """A hash of the list that the server last gave."""


@dataclass(frozen=True, eq=False)
class Skill:
    """All that a call needs, the source code included. It never changes, so no call sees half an edit."""

    kind: str
    """The name of the kind that read it, and that runs it."""
    traits: Traits
    manifest: Manifest
    manifest_file: ManifestFile
    category: str | None
    parameters: Schema
    returns: Schema | None
    code: Code
    needs_worker: bool
    """Whether a call to it can run code of its own."""
    instructions: Instructions | None = None
    """The SKILL.md in its folder, if there is one."""
    scripts: tuple[str, ...] = ()
    """The bundled scripts that a grant of `scripts` lets it run."""
    has_shell: bool = False
    """Whether a grant lets it run any command."""
    is_direct: bool = False
    """Whether its manifest's permissions include those of a direct grant, which its author did not ask for."""
    planned_calls: dict[str, bool] = field(default_factory=dict)
    """The skills that its steps call. Each maps to whether this skill cannot succeed without that call."""
    own_name: str | None = None
    """What its folder, file or function is called, if no tool can be called so and its name was made from that."""
    tools: ToolList | None = None
    """For an MCP server, its tools. The catalog serves each as a skill, with this one's location and code."""
    server: "Skill | None" = None
    """For such a tool, its server."""
    remote_name: str | None = None
    """For such a tool, what its server calls it."""

    @property
    def holder(self) -> "Skill":
        """The skill whose grants, data folder and workers it uses: itself or, for a server's tool, the server."""
        return self.server or self

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def version(self) -> str:
        return self.manifest.version

    @property
    def yields_name(self) -> bool:
        """Whether it takes a qualified name, NAME-HASH, when another skill wants its own.

        A name that skillrack made up is no reason to refuse a skill.
        """
        return self.traits.yields_name or self.own_name is not None

    @property
    def is_hidden(self) -> bool:
        """Whether it is hidden from the model, so that only the user or another skill can start it."""
        if self.tools is not None:  # The model is shown the server's tools instead.
            return True
        return self.instructions is not None and self.instructions.is_hidden_from_model

    @property
    def prompt_name(self) -> str:
        """The name under which its prompt tells the model to call it.

        For a hidden skill this is NAME.HASH, which the model learns only if the user picks the prompt.
        """
        if self.instructions and self.is_hidden:
            return f"{self.name}.{self.instructions.digest}"
        return self.name

    @property
    def location(self) -> str:
        """Its folder, its file, or FILE::FUNCTION. No two skills have the same."""
        return self.code.location

    @property
    def path(self) -> str:
        """The folder or file that it is written in."""
        return path_of_location(self.location)

    @property
    def folder(self) -> str:
        """Its own folder, or the one that its file lies in."""
        return self.code.folder

    @property
    def code_beside(self) -> str | None:
        """For a skill in one file, the file beside it that holds its code, such as NAME.py for NAME.json."""
        if self.location == self.folder or not self.code.entry:
            return None
        entry_file = self.code.path(self.code.entry)
        if entry_file == self.path:
            return None
        return entry_file

    @property
    def headline(self) -> str:
        """The first line of its description, cut to fit a list."""
        line = self.manifest.description.partition("\n")[0]
        if len(line) <= _HEADLINE_CHARS:
            return line
        return line[: _HEADLINE_CHARS - 1] + "…"

    @property
    def content(self) -> object:
        """A value that is equal for two skills with the same manifest and code in the same location."""
        grants = (self.needs_worker, self.has_shell)
        return self.manifest, self.category, self.code.digest, self.instructions, grants, self._tool_definitions

    @property
    def _tool_definitions(self) -> object:
        """For an MCP server, a value that changes when its tools do."""
        return self.tools and (self.tools.digest, self.tools.held_back)

    @cached_property
    def fingerprint(self) -> str:
        """A hash that is the same on every machine that has this manifest and code."""
        described = (self.manifest.model_dump(), sorted(self.code.sources.items()), self._tool_definitions)
        return hashlib.sha256(repr(described).encode()).hexdigest()

    @cached_property
    def tool_skills(self) -> "list[Skill]":
        """For an MCP server, a skill for each tool that is not held back."""
        skills = []
        for tool in self.tools.served if self.tools else ():
            skill = replace(
                self,
                manifest=tool.manifest.changed(name=name_of_tool(self.name, tool.manifest.name)),
                parameters=tool.parameters,
                returns=tool.returns,
                own_name=None,
                tools=None,
                server=self,
                remote_name=tool.remote_name,
            )
            skills.append(skill)
        return skills

    @property
    def tool_names(self) -> list[str]:
        """For an MCP server, the names of its tools as skills, with those that are held back."""
        held_back = [name_of_tool(self.name, name) for name in self.tools.held_back] if self.tools else []
        return [tool.name for tool in self.tool_skills] + held_back

    def summary(self) -> dict[str, Any]:
        """What a search or a list shows of it."""
        return {
            "name": self.name,
            "version": self.version,
            "title": self.manifest.title,
            "description": self.manifest.published_description,
            "category": self.category,
            "tags": list(self.manifest.tags),
            "parameters": self.parameters.json,
        }

    def qualified(self, config_folder: str) -> "Skill":
        """The same skill under a name that ends in a hash of its location, so that no other skill has it.

        A location below the config's folder is taken relative to that, so the name survives a move of the project.
        """
        return self.variant(config_folder, lambda: self._with_qualified_name(config_folder))

    def variant(self, key: Hashable, make: Callable[[], "Skill"]) -> "Skill":
        """A changed copy, made once for each key. Skills are compared by identity, so each reload must get the same."""
        if key not in self._variants:
            self._variants[key] = make()
        return self._variants[key]

    @cached_property
    def _variants(self) -> dict[Hashable, "Skill"]:
        return {}

    def _with_qualified_name(self, config_folder: str) -> "Skill":
        location = self.location
        if is_within(location, config_folder):
            location = os.path.relpath(location, config_folder).replace(os.sep, "/")
        location_hash = hashlib.sha256(os.fsencode(location)).hexdigest()
        name = f"{self.name[:_QUALIFIED_STEM_CHARS]}-{location_hash[:_QUALIFIED_HASH_CHARS]}"
        return replace(self, manifest=self.manifest.changed(name=name))
