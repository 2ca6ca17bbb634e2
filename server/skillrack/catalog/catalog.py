"""Decides which folder serves each name. A catalog never changes; a reload swaps in the next."""

import os
import re
from dataclasses import dataclass
from functools import cached_property

from skillrack.catalog.canaries import canary_of
from skillrack.catalog.fit import settle_workflows
from skillrack.catalog.name_holders import name_holders
from skillrack.catalog.protected_paths import ProtectedPaths
from skillrack.catalog.snapshot import Snapshot
from skillrack.config.settings import Grant, Rollout
from skillrack.config.source import Config
from skillrack.kinds.workflow.draw import as_mermaid, as_text
from skillrack.paths import is_within
from skillrack.problems import Problem
from skillrack.skills.skill import ReadResult, Skill, path_of_location


@dataclass(frozen=True)
class CatalogEntry:
    """A folder: how it reads now, the last good skill that it held, and what is wrong if those differ."""

    read: ReadResult
    skill: Skill | None
    problem: Problem | None

    @property
    def name(self) -> str:
        return self.skill.name if self.skill else self.read.name


class Catalog:
    def __init__(self, survey: Snapshot, slots: dict[str, CatalogEntry], last: "Catalog | None" = None) -> None:
        self.snapshot = survey
        self.config: Config = survey.config
        self.entries = {place: slot for place, slot in slots.items() if slot.read.is_skill}
        self._displaced: list[str] = []
        if candidate := self.config.source.candidate:
            taken = {slot.name for place, slot in self.entries.items() if path_of_location(place) == candidate}
            self._displaced = [path_of_location(place) for place, slot in self.entries.items() if slot.name in taken]
            self.entries = {
                at: slot
                for at, slot in self.entries.items()
                if slot.name not in taken or path_of_location(at) == candidate
            }
        self._places: ProtectedPaths | None = None
        if (
            last
            and last.snapshot.tree.categories is survey.tree.categories
            and last.entries.keys() == self.entries.keys()
        ):
            self._places = last._places if last._twins == self._twins else None  # They take long to work out.
        self.problems = [*filter(None, [survey.config_problem]), *survey.tree.problems]
        self.warnings = list(survey.tree.warnings)
        self.claims: dict[str, dict[str, Skill | None]] = {}
        """For each name, the places that claim it. A broken one still does; one that is switched off does not."""
        for place, slot in self.entries.items():
            if slot.skill or slot.problem:
                self.claims.setdefault(slot.name, {})[place] = slot.skill
            self.problems += filter(None, [slot.problem])
            self.warnings += slot.read.warnings
        self.name_holders: set[str] = set()
        """The places of the SKILL.md skills that keep a name which others want too."""
        self.stepped_aside: set[str] = set()
        chosen = []
        for name in sorted(self.claims):
            serving = last.skills.get(name) if last else None
            rivals, renamed = self._share_out(name, serving)
            chosen += [self._choose(rivals, serving), *renamed] if rivals else renamed
        self.skills: dict[str, Skill] = {}
        for skill in chosen:
            self.skills.setdefault(skill.name, self._as_granted(skill))
        self.unfit = settle_workflows(self.skills, last.skills if last else {}, self.find)
        """By name, why a workflow as it is written now does not fit the skills that it calls."""
        self.problems += self.unfit.values()
        self.canaries: dict[str, Skill] = {}
        self.idle_canaries: dict[str, str] = {}
        """By name, why the canary in the config can take no calls."""
        for name, rollout in self.config.settings.rollout.items():
            if rollout.canary:
                self._admit_canary(name, rollout)
            elif name in self.skills and self.skills[name].version != rollout.stable:
                serving = self.skills[name]
                reason = f"[rollout.{name}] names {rollout.stable}, which no folder has, so {serving.version} serves."
                self.warnings.append(Problem(self.config.file, None, reason, name))

    def find(self, name: str) -> Skill | None:
        return self.skills.get(name) or self.skills.get(self.aliases.get(name, ""))

    def graph_of(self, skill: Skill) -> dict[str, str] | None:
        """Drawings of a skill's steps, as "text" and as "mermaid". None for a skill with no steps."""
        return {"text": as_text(skill.workflow), "mermaid": as_mermaid(skill.workflow)} if skill.workflow else None

    def versions(self, name: str) -> list[Skill]:
        """Those that take calls."""
        return list(filter(None, (self.skills.get(name), self.canaries.get(name))))

    @classmethod
    def first(cls, survey: Snapshot) -> "Catalog":
        return cls(
            survey, {folder: CatalogEntry(each, each.skill, each.problem) for folder, each in survey.results.items()}
        )

    @property
    def protected_paths(self) -> ProtectedPaths:
        self._places = self._places or ProtectedPaths(self.config, map(path_of_location, self.entries), self._twins)
        return self._places

    @cached_property
    def _twins(self) -> list[str]:
        """The Python files beside JSON manifests."""
        skills = (slot.skill for slot in self.entries.values())
        return [each.code.path(each.code.entry) for each in skills if each and each.kind == "json"]

    @cached_property
    def aliases(self) -> dict[str, str]:
        """A qualified name keeps working after its skill has come into the plain one."""
        return {
            skill.qualified(self.config.base).name: name
            for name, skill in self.skills.items()
            if skill.kind == "markdown"
        }

    @property
    def has_undescribed(self) -> bool:
        return any(slot.read.undescribed for slot in self.entries.values())

    @cached_property
    def idle_entries(self) -> list[CatalogEntry]:
        """The folders that are broken or switched off."""
        return [slot for slot in self.entries.values() if slot.problem or not slot.skill]

    def grants_of(self, skill: Skill) -> list[tuple[Grant, bool]]:
        """The grants that hold for it, each with whether it is particular to this skill or its part of the tree."""
        own, shared = (self.config.settings.grants.get(name) for name in (skill.name, "*"))
        grants = [(own, True)] if own and not self.void_because(skill) else []
        if skill.kind == "markdown":  # It may have been granted while it stood aside, under its qualified name.
            earlier = self.config.settings.grants.get(skill.qualified(self.config.base).name)
            grants += [(earlier, True)] if earlier else []
        paths = self._displaced if skill.path == self.config.source.candidate else [skill.path]
        if shared and (
            not shared.path
            or any(is_within(os.path.realpath(each), self.config.resolve(shared.path)) for each in paths)
        ):
            grants.append((shared, bool(shared.path)))
        return grants

    def void_because(self, skill: Skill) -> str | None:
        """Why the grant under this skill's name does not hold for it."""
        grant, claims = self.config.settings.grants.get(skill.name), self._claims_with(skill)
        if grant and grant.path:
            if self._is_granted_place(skill) or self.in_rollout(skill):
                return None
            return f"its grant is for {self.config.resolve(grant.path)}, and this skill is in {skill.path}"
        if not grant or len(claims) == 1 or all(each and self.in_rollout(each) for each in claims.values()):
            return None
        return f"its grant has no path, and these all claim the name: {', '.join(claims)}"

    def in_rollout(self, skill: Skill) -> bool:
        """Whether the operator has named this version, and it can only be this place that was meant."""
        rollout = self.config.settings.rollout.get(skill.name)
        # A broken folder shows no version, so it could be the one that was meant.
        rivals = [each for each in self._claims_with(skill).values() if each is None or each.version == skill.version]
        return bool(rollout and skill.version in (rollout.stable, rollout.canary) and len(rivals) == 1)

    def _as_granted(self, skill: Skill) -> Skill:
        return (
            skill.with_scripts
            if skill.with_scripts and any(grant.scripts for grant, _ in self.grants_of(skill))
            else skill
        )

    def _admit_canary(self, name: str, rollout: Rollout) -> None:
        found = canary_of(name, rollout, self.claims.get(name, {}), self.skills.get(name))
        if isinstance(found, Skill) and (unfit := settle_workflows({name: found}, {}, self.find)):
            found = str(unfit[name]).rstrip(".")
        if isinstance(found, Skill):
            self.canaries[name] = self._as_granted(found)
        else:
            self.idle_canaries[name] = found
            self.warnings.append(Problem(self.config.file, None, f"the canary of {name} gets no calls: {found}.", name))

    def _claims_with(self, skill: Skill) -> dict[str, Skill | None]:
        # The skill may be an edit on trial, or a version that has been replaced while it runs.
        return {**self.claims.get(skill.name, {}), skill.location: skill}

    def _is_granted_place(self, skill: Skill) -> bool:
        grant = self.config.settings.grants.get(skill.name)
        there = grant and grant.path and os.path.normcase(self.config.resolve(grant.path))
        return there == os.path.normcase(os.path.realpath(skill.path)) or skill.path == self.config.source.candidate

    def _share_out(self, name: str, serving: Skill | None) -> tuple[list[Skill], list[Skill]]:
        """The skills that compete for a name, and the SKILL.md skills that step aside to their qualified ones."""
        claims = self.claims[name]
        skills = [skill for skill in claims.values() if skill]
        guides = [skill for skill in skills if skill.kind == "markdown"]
        if len(claims) == 1 or not guides or name in self.config.settings.rollout:
            return skills, []
        rivals = [skill for skill in skills if skill.kind != "markdown"]
        if all(self.entries[place].read.yields_name for place in claims):
            known = {serving.location} if serving else self._known_holders
            rivals = [min(guides, key=lambda each: (not self._is_granted_place(each), each.location not in known))]
            self.name_holders.add(rivals[0].location)
        renamed = [skill.qualified(self.config.base) for skill in guides if skill not in rivals]
        for skill in renamed:
            self.claims.setdefault(skill.name, {})[skill.location] = skill
            self.stepped_aside.add(skill.location)
            reason = f"another skill is named {name} too, so this one is the tool {skill.name}."
            self.warnings.append(
                Problem(skill.manifest_file.file, skill.manifest_file.line_of(("name",)), reason, skill.name)
            )
        return rivals, renamed

    @cached_property
    def _known_holders(self) -> set[str]:
        return name_holders(self.config.state)

    def _choose(self, rivals: list[Skill], serving: Skill | None) -> Skill:
        if len(rivals) == 1:
            return rivals[0]
        name, settings = rivals[0].name, self.config.settings
        rollout = settings.rollout.get(name)
        stable, canary = (rollout.stable, rollout.canary) if rollout else (None, None)
        rivals.sort(
            key=lambda skill: (
                skill.version != stable,
                # When stable's folder gets a new number, a version that it replaced must not come back.
                bool(stable) and version_order(skill.version) < version_order(stable or ""),
                version_order(skill.version),
                not (serving and (serving.location, serving.version) == (skill.location, skill.version)),
                not self._is_granted_place(skill),
                skill.location,
            )
        )
        firsts: dict[str, Skill] = {}
        for skill in rivals:
            first = firsts.setdefault(skill.version, skill)
            if first is not skill:
                reason = (
                    f"{name} {skill.version} is also in {first.location}, which is the one used. Rename or remove one."
                )
                self.problems.append(Problem(skill.location, None, reason, name))
            elif skill is not rivals[0] and skill.version != canary:
                reason = (
                    f"{name} {skill.version} waits while {rivals[0].version} serves from {rivals[0].location}. Remove "
                    f'that folder, or set stable = "{skill.version}" under [rollout.{name}].'
                )
                self.warnings.append(Problem(skill.location, None, reason, name))
        return rivals[0]

    def shows_the_same(self, other: "Catalog") -> bool:
        """Whether a client that listed the other has no need to list again."""
        return (
            self.config.settings.catalog == other.config.settings.catalog
            and self.config.settings.tiered == other.config.settings.tiered
            and self.config.settings.auth == other.config.settings.auth
            and self.skills.keys() == other.skills.keys()
            and all(
                skill is other.skills[name] or skill.content == other.skills[name].content
                for name, skill in self.skills.items()
            )
        )


def version_order(version: str) -> tuple[list[int], bool, list[tuple[int, str]], str]:
    """1.9 comes before 1.10, and 2.0-rc1 before 2.0."""
    release, rest = re.split(r"(?=[^0-9.]|$)", version.lstrip("vV"), maxsplit=1)
    numbers = [int(number) for number in release.split(".") if number]
    while numbers and not numbers[-1]:
        numbers.pop()
    words = [(int(part), "") if part.isdecimal() else (-1, part) for part in re.findall(r"[0-9]+|[^0-9]+", rest)]
    return numbers, not rest or rest.startswith("+"), words, version
