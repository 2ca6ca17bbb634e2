"""Decides which folder serves each name. A catalog never changes; a reload swaps in the next."""

import os
import re
from dataclasses import dataclass
from functools import cached_property

from skillrack.config.source import Config
from skillrack.load.places import Places
from skillrack.load.skill import Reading, Skill
from skillrack.load.survey import Survey
from skillrack.problems import Problem


@dataclass(frozen=True)
class Slot:
    """A folder: how it reads now, the last good skill that it held, and what is wrong if those differ."""

    reading: Reading
    skill: Skill | None
    problem: Problem | None

    @property
    def name(self) -> str:
        return self.skill.name if self.skill else self.reading.name


class Catalog:
    def __init__(self, survey: Survey, slots: dict[str, Slot], last: "Catalog | None" = None) -> None:
        self.survey = survey
        self.config: Config = survey.config
        self.slots = slots
        self.problems = [*filter(None, [survey.config_problem]), *survey.tree.problems]
        self.warnings = list(survey.tree.warnings)
        self.claims: dict[str, dict[str, Skill | None]] = {}
        """For each name, the folders that claim it. A broken folder still does; one that is switched off does not."""
        for folder, slot in slots.items():
            if slot.skill or slot.problem:
                self.claims.setdefault(slot.name, {})[folder] = slot.skill
            self.problems += filter(None, [slot.problem])
            self.warnings += slot.reading.warnings
        self.skills: dict[str, Skill] = {}
        for name in sorted(self.claims):
            if rivals := [skill for skill in self.claims[name].values() if skill]:
                self.skills[name] = self._choose(rivals, last.skills.get(name) if last else None)

    @classmethod
    def first(cls, survey: Survey) -> "Catalog":
        return cls(survey, {folder: Slot(each, each.skill, each.problem) for folder, each in survey.readings.items()})

    @cached_property
    def places(self) -> Places:
        return Places(self.config, self.slots)

    @cached_property
    def idle_slots(self) -> list[Slot]:
        """The folders that are broken or switched off."""
        return [slot for slot in self.slots.values() if slot.problem or not slot.skill]

    def _choose(self, rivals: list[Skill], serving: Skill | None) -> Skill:
        if len(rivals) == 1:
            return rivals[0]
        name, settings = rivals[0].name, self.config.settings
        stable = settings.rollout[name].stable if name in settings.rollout else None
        path = settings.grants[name].path if name in settings.grants else None
        granted = self.config.resolve(path) if path else None
        rivals.sort(
            key=lambda skill: (
                skill.version != stable,
                version_order(skill.version),
                not (serving and (serving.folder, serving.version) == (skill.folder, skill.version)),
                os.path.realpath(skill.folder) != granted,
                skill.folder,
            )
        )
        firsts: dict[str, Skill] = {}
        for skill in rivals:
            first = firsts.setdefault(skill.version, skill)
            if first is not skill:
                reason = (
                    f"{name} {skill.version} is also in {first.folder}, which is the one used. Rename or remove one."
                )
                self.problems.append(Problem(skill.folder, None, reason, name))
            elif skill is not rivals[0]:
                reason = (
                    f"{name} {skill.version} waits while {rivals[0].version} serves from {rivals[0].folder}. Remove "
                    f'that folder, or set stable = "{skill.version}" under [rollout.{name}].'
                )
                self.warnings.append(Problem(skill.folder, None, reason, name))
        return rivals[0]

    def shows_the_same(self, other: "Catalog") -> bool:
        """Whether a client that listed the other has no need to list again."""
        return (
            self.config.settings.catalog == other.config.settings.catalog
            and self.config.settings.auth == other.config.settings.auth
            and self.skills.keys() == other.skills.keys()
            and all(
                skill is other.skills[name] or skill.content == other.skills[name].content
                for name, skill in self.skills.items()
            )
        )


def version_order(version: str) -> tuple[object, ...]:
    """1.9 comes before 1.10, and 2.0-rc1 before 2.0."""
    release, rest = re.split(r"(?=[^0-9.]|$)", version.lstrip("vV"), maxsplit=1)
    numbers = [int(number) for number in release.split(".") if number]
    while numbers and not numbers[-1]:
        numbers.pop()
    words = [(int(part), "") if part.isdecimal() else (-1, part) for part in re.findall(r"[0-9]+|[^0-9]+", rest)]
    return numbers, not rest or rest.startswith("+"), words, version
