"""Finds the workers that hold something which has since been taken away.

A skill's code can keep a secret, an open file or a connection for as long as its process lives, also in a thread that
outlasts its call. So it is not enough to refuse the next call: the worker must end.
"""

from skillrack.api.errors import SkillError
from skillrack.catalog.catalog import Catalog
from skillrack.catalog.grant_scope import AppliedGrant
from skillrack.config.shell import gives_shell
from skillrack.config.source import Config
from skillrack.platforms.support import support
from skillrack.policy.grants import access_under
from skillrack.skills.skill import Skill
from skillrack.workers.program import Program


def revocation_of(program: Program, catalog: Catalog) -> SkillError | None:
    """The error for a program's calls, if it was given something that it would not get under this catalog."""
    if program.skill is None:
        return None
    lost = _lost_grants(program, program.skill, catalog) + _lost_settings(program, catalog.config)
    if not lost:
        return None
    return revoked(program, ", ".join(lost))


def revoked(program: Program, lost: str) -> SkillError:
    return SkillError(f"{program.name} was stopped, because this was taken from it: {lost}.", code="permission_denied")


def _lost_grants(program: Program, skill: Skill, catalog: Catalog) -> list[str]:
    grants = _standing_grants(skill, catalog)
    access = access_under(grants, skill, catalog)
    still_held = access.held.to_json()

    lost = []
    for kind, items in program.held.to_json().items():
        lost += [f"{kind} {item}" for item in items if item not in still_held.get(kind, ())]
    still_granted = {each.name for each in access.programs}
    lost += [f"the program {each.name}" for each in program.programs if each.name not in still_granted]
    if skill.scripts and not any(grant.allows_scripts for grant, _ in grants):
        lost.append("scripts")
    if skill.has_shell and not any(gives_shell(grant, catalog.config) for grant, _ in grants):
        lost.append("shell")
    elif skill.is_direct and not any(grant.is_direct for grant, _ in grants):
        lost.append("direct")
    return lost


def _standing_grants(skill: Skill, catalog: Catalog) -> list[AppliedGrant]:
    """The grants that hold for a skill, and those that it has lost though the operator withdrew nothing."""
    settings = catalog.config.settings
    grants = catalog.grant_scope.grants_of(skill)
    own_grant = settings.grants.get(skill.name)
    if own_grant and not own_grant.path:  # It is void here only because the folder was moved, or another has the name.
        grants.append(AppliedGrant(own_grant, is_specific=True))
    if skill.name in settings.rollout and skill.name in catalog.skills:  # It may have gone to another version.
        grants += catalog.grant_scope.grants_of(catalog.skills[skill.name])
    return grants


def _lost_settings(program: Program, config: Config) -> list[str]:
    lost = []
    for name, source in program.secret_sources:
        if config.settings.secrets.get(name) != source:
            lost.append(f"the source of {name}")
        elif config.settings.bindings.get(name) != program.bindings.get(name):
            lost.append(f"{name} with its earlier hosts and headers")
    mode = config.settings.sandbox
    must_be_confined = mode != "off" and support().mechanisms
    if (must_be_confined and program.confinement is None) or (mode == "require" and support().gaps):
        lost.append("running without the full sandbox")
    return lost
