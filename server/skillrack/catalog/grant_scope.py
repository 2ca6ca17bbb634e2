"""Decides which of the config's grants are meant for a skill.

A grant is written under a name, and any folder can claim a name. So a grant holds only if it has the skill's path,
or if no other folder could have been meant. A rollout in the config can name two versions of a skill, stable and
canary, and the grant then holds for both.
"""

import os
from typing import NamedTuple

from skillrack.catalog.entry import Claims
from skillrack.config.grant import Grant
from skillrack.config.source import Config
from skillrack.paths import is_within
from skillrack.skills.skill import Skill


class AppliedGrant(NamedTuple):
    """A grant that holds for a skill."""

    grant: Grant
    is_specific: bool
    """Whether it is for this skill or its part of the tree, rather than for all skills."""


class GrantScope:
    """Answers for one catalog. What a grant then allows is decided in `policy`."""

    def __init__(self, config: Config, claims: Claims, displaced_paths: list[str]) -> None:
        """`displaced_paths` are those of the skills that the candidate stands in for.

        The candidate is the folder or file that `skillrack replay --against` tries in place of a served skill.
        """
        self._config = config
        self._claims = claims
        self._displaced_paths = displaced_paths

    def grants_of(self, skill: Skill) -> list[AppliedGrant]:
        """The grant under the skill's name and the one under "*", as far as they hold for it."""
        skill = skill.holder
        grants = self._config.settings.grants
        applied = []
        if skill.name in grants and not self.void_because(skill):
            applied.append(AppliedGrant(grants[skill.name], is_specific=True))
        # Such a skill is served as NAME-HASH while another has its name, and may have been granted under that.
        if skill.yields_name:
            qualified_name = skill.qualified(self._config.base).name
            if qualified_name in grants:
                applied.append(AppliedGrant(grants[qualified_name], is_specific=True))
        if "*" in grants and self._is_below_path_of(grants["*"], skill):
            applied.append(AppliedGrant(grants["*"], is_specific=bool(grants["*"].path)))
        return applied

    def void_because(self, skill: Skill) -> str | None:
        """Why the grant under this skill's name does not hold for it. None if it holds, or if there is none."""
        skill = skill.holder
        grant = self._config.settings.grants.get(skill.name)
        if grant is None:
            return None
        if grant.path:
            if self.is_at_granted_path(skill) or self.in_rollout(skill):
                return None
            return f"its grant is for {self._config.resolve(grant.path)}, and this skill is in {skill.path}"

        claimants = self._claimants(skill)
        if len(claimants) == 1:
            return None
        if all(claimant and self.in_rollout(claimant) for claimant in claimants.values()):
            return None
        return f"its grant has no path, and these all claim the name: {', '.join(claimants)}"

    def in_rollout(self, skill: Skill) -> bool:
        """Whether a rollout names this skill's version, and no other folder could have been meant."""
        rollout = self._config.settings.rollout.get(skill.name)
        if rollout is None or skill.version not in (rollout.stable, rollout.canary):
            return False
        # A broken folder shows no version, so it could be the one that was meant.
        possible = [other for other in self._claimants(skill).values() if not other or other.version == skill.version]
        return len(possible) == 1

    def is_at_granted_path(self, skill: Skill) -> bool:
        """Whether the grant under the skill's name has its path. A candidate has the grants of what it replaces."""
        if skill.path == self._config.source.candidate:
            return True
        grant = self._config.settings.grants.get(skill.name)
        if grant is None or not grant.path:
            return False
        return os.path.normcase(self._config.resolve(grant.path)) == os.path.normcase(os.path.realpath(skill.path))

    def _is_below_path_of(self, grant: Grant, skill: Skill) -> bool:
        """Whether a skill lies in the part of the tree that a grant is for. With no path, that is all of it."""
        if not grant.path:
            return True
        paths = [skill.path]
        if skill.path == self._config.source.candidate:
            paths = self._displaced_paths
        granted_folder = self._config.resolve(grant.path)
        return any(is_within(os.path.realpath(path), granted_folder) for path in paths)

    def _claimants(self, skill: Skill) -> dict[str, Skill | None]:
        """By location, the skills that claim this one's name, with None for a broken one."""
        # The skill itself is added, since it can be an edit that is not served yet, or have been replaced as it runs.
        return {**self._claims.get(skill.name, {}), skill.location: skill}
