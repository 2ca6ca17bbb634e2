"""Decides which skill gets a name that several folders claim.

The lowest version serves, so that dropping a folder in never displaces a skill, unless the config's `[rollout.NAME]`
names another as `stable`. A SKILL.md skill yields its name, as does one whose name was made up: it steps aside, and is
served under the qualified name NAME-HASH. If all the claimants would yield, one of them, the holder, keeps the name.
The incumbent is the skill that had the name in the catalog before this one.
"""

from functools import cached_property

from skillrack.catalog.entry import CatalogEntry, Claims
from skillrack.catalog.grant_scope import GrantScope
from skillrack.catalog.name_holders import read_name_holders
from skillrack.catalog.versions import version_order
from skillrack.config.source import Config
from skillrack.problems import Problem
from skillrack.skills.skill import Skill


class NameResolver:
    """Settles every name of one catalog, and collects what the user should be told about that."""

    def __init__(
        self, config: Config, entries: dict[str, CatalogEntry], claims: Claims, grant_scope: GrantScope
    ) -> None:
        self._config = config
        self._entries = entries
        self._claims = claims
        self._grant_scope = grant_scope
        self.problems: list[Problem] = []
        self.warnings: list[Problem] = []
        self.name_holders: set[str] = set()
        """The locations of the skills that would yield their name, but keep it since all its claimants would."""
        self.stepped_aside: set[str] = set()
        """The locations of the skills that are served under a qualified name."""

    def resolve(self, serving_before: dict[str, Skill]) -> list[Skill]:
        """The skills to serve. The qualified names that this gives out are added to the claims."""
        served = []
        for name in sorted(self._claims):
            incumbent = serving_before.get(name)
            skills = [skill for skill in self._claims[name].values() if skill]
            contenders = self._contenders(name, skills, incumbent)
            renamed = []
            for skill in skills:
                if skill.yields_name and skill not in contenders:
                    renamed.append(self._step_aside(skill))
            if contenders:
                served.append(self._choose_version(contenders, incumbent))
            served += renamed
        return served

    def _contenders(self, name: str, skills: list[Skill], incumbent: Skill | None) -> list[Skill]:
        """Those of a name's skills that may have it."""
        locations = self._claims[name]
        if len(locations) == 1 or name in self._config.settings.rollout:
            return skills
        yielding = [skill for skill in skills if skill.yields_name]
        if not yielding:
            return skills
        if not all(self._entries[location].read.yields_name for location in locations):
            return [skill for skill in skills if skill not in yielding]

        holder = self._choose_holder(yielding, incumbent)
        self.name_holders.add(holder.location)
        return [holder]

    def _choose_holder(self, skills: list[Skill], incumbent: Skill | None) -> Skill:
        """Of skills that would all yield, the one at the granted path, or else the one that has had the name."""
        earlier_holders = {incumbent.location} if incumbent else self._stored_holders

        def rank(skill: Skill) -> tuple[bool, bool]:
            return not self._grant_scope.is_at_granted_path(skill), skill.location not in earlier_holders

        return min(skills, key=rank)

    @cached_property
    def _stored_holders(self) -> set[str]:
        return read_name_holders(self._config.state)

    def _step_aside(self, skill: Skill) -> Skill:
        renamed = skill.qualified(self._config.base)
        self._claims.setdefault(renamed.name, {})[renamed.location] = renamed
        self.stepped_aside.add(renamed.location)
        reason = f"another skill is named {skill.own_name or skill.name} too, so this one is the tool {renamed.name}."
        line = skill.manifest_file.line_of(("name",))
        self.warnings.append(Problem(skill.manifest_file.file, line, reason, renamed.name))
        return renamed

    def _choose_version(self, skills: list[Skill], incumbent: Skill | None) -> Skill:
        """The one that serves, of skills with the same name."""
        if len(skills) == 1:
            return skills[0]
        rollout = self._config.settings.rollout.get(skills[0].name)
        stable = rollout.stable if rollout else None

        def rank(skill: Skill) -> tuple[object, ...]:
            order = version_order(skill.version)
            # If no folder has the stable version any more, a version that it replaced must not come back.
            is_below_stable = bool(stable and order < version_order(stable))
            was_serving = bool(incumbent and (incumbent.location, incumbent.version) == (skill.location, skill.version))
            is_granted = self._grant_scope.is_at_granted_path(skill)
            # The lowest wins, and False is lower than True. Each item only breaks a tie in those before it.
            return skill.version != stable, is_below_stable, order, not was_serving, not is_granted, skill.location

        ranked = sorted(skills, key=rank)
        self._report_unserved(ranked, rollout.canary if rollout else None)
        return ranked[0]

    def _report_unserved(self, ranked: list[Skill], canary: str | None) -> None:
        """Report each skill after the first: as a duplicate of a version, or as a version that is not served."""
        serving = ranked[0]
        name = serving.name
        first_by_version = {serving.version: serving}
        for skill in ranked[1:]:
            first = first_by_version.setdefault(skill.version, skill)
            if first is not skill:
                reason = f"{name} {skill.version} is also in {first.location}, which is the one used."
                self.problems.append(Problem(skill.location, None, f"{reason} Rename or remove one.", name))
            elif skill.version != canary:
                reason = _why_unserved(skill, serving)
                self.warnings.append(Problem(skill.location, None, reason, name))


def _why_unserved(skill: Skill, serving: Skill) -> str:
    """Say that another version serves in this one's place, and what to do about that."""
    name = skill.name
    if version_order(skill.version) < version_order(serving.version):
        return (
            f"{name} {skill.version} has been replaced by {serving.version}, in {serving.location}. Remove the old "
            "version once you no longer need to go back to it."
        )
    return (
        f"{name} {skill.version} waits while {serving.version} serves from {serving.location}. Remove "
        f'that folder, or set stable = "{skill.version}" under [rollout.{name}].'
    )
