"""Finds the parts of the config's grants that have no effect, and says how to mend each.

Only grants under a skill's name are judged. The one under "*" is an offer, of which each skill takes what it asks for.
"""

from collections.abc import Iterator

from skillrack.catalog.catalog import Catalog
from skillrack.catalog.grant_scope import AppliedGrant
from skillrack.config.grant import UNCONFINED, Grant
from skillrack.config.shell import why_files_are_open
from skillrack.models import Permissions
from skillrack.policy.commands import grant_command, revoke_command
from skillrack.policy.grants import access_of, access_under
from skillrack.policy.programs import UnusableProgram, granted_program
from skillrack.problems import Problem, closest_names
from skillrack.skills.skill import Skill


def idle_grants(catalog: Catalog) -> list[Problem]:
    """A warning for each such part."""
    warnings = []
    for name, grant in catalog.config.settings.grants.items():
        for reason in _reasons(name, grant, catalog):
            warnings.append(Problem(catalog.config.file, None, f"[grants.{name}] {reason}", name))
    return warnings


def _reasons(name: str, grant: Grant, catalog: Catalog) -> Iterator[str]:
    skill = catalog.find(name)
    if skill is None:
        is_claimed = name == "*" or name in catalog.claims  # A broken skill claims its name too.
        if not is_claimed and not catalog.config.source.skills:  # With --skills, the config's own skills are not read.
            suggestion = "".join(f" Did you mean {other}?" for other in closest_names(name, catalog.skills))
            command = revoke_command(name, catalog)
            yield f"has no effect: no skill has this name.{suggestion} To remove it, run: {command}"
        return
    if skill.server:
        yield f"has no effect: one grant covers all the tools of a server. Move it to [grants.{skill.server.name}]."
        return
    void_because = catalog.grant_scope.void_because(skill)
    if void_because:
        yield f"has no effect: {void_because}. To replace it, run: {grant_command(skill, catalog)}"
        return

    if skill.traits.takes_direct_grants:
        yield from _of_skill_md(grant, skill, catalog)
    else:
        yield from _of_other_skill(grant, skill, catalog)
    yield from _of_bound_secrets(skill, catalog)
    for item in grant.programs:
        try:
            granted_program(item, catalog)
        except UnusableProgram as reason:
            yield f"programs: {reason}."


def _of_skill_md(grant: Grant, skill: Skill, catalog: Catalog) -> Iterator[str]:
    if grant.shell and not skill.has_shell:
        yield (
            f"shell has no effect: {why_files_are_open(catalog.config)}. Its scripts still run. To let the model run "
            f'any command with all your files open to it, write shell = "{UNCONFINED}".'
        )
    plain_secrets = [name for name in grant.secrets if name not in catalog.config.settings.bindings]
    if skill.has_shell and plain_secrets:
        yield (
            f"secrets has no effect: the model writes this skill's commands, so it runs without "
            f"{', '.join(plain_secrets)}. Bind each to its hosts with `skillrack secret bind`, remove it, "
            "or replace `shell` with `scripts` and `direct`."
        )

    unasked = [] if grant.is_direct else _unasked(grant, skill, catalog)
    if not skill.needs_worker:
        keys = [key for key in ("scripts", "packages", "programs") if getattr(grant, key)]
        keys += grant.to_json() if grant.is_direct else unasked
        if keys:
            flags = () if skill.scripts else ("--shell",)
            command = grant_command(skill, catalog, *flags)
            yield f"{_have_no_effect(keys)}: the skill can run nothing. To let it, run: {command}"
    elif unasked:
        command = grant_command(skill, catalog)
        yield f"{_have_no_effect(unasked)}: a SKILL.md does not ask for that. Add direct = true, or run: {command}"


def _of_other_skill(grant: Grant, skill: Skill, catalog: Catalog) -> Iterator[str]:
    keys = [key for key in ("shell", "direct", "scripts") if getattr(grant, key)]
    if keys:
        yield f"{_have_no_effect(keys)}: that is only for a SKILL.md folder. Remove it."
    keys = [key for key in ("packages", "programs") if getattr(grant, key)]
    if keys and not skill.needs_worker:
        yield f"{_have_no_effect(keys)}: the skill runs no code of its own. Remove it."
    unasked = _unasked(grant, skill, catalog)
    if unasked:
        advice = f"Remove it, or list it under `permissions` in {skill.manifest_file.file}."
        yield f"{_have_no_effect(unasked)}: the skill does not ask for that. {advice}"


def _of_bound_secrets(skill: Skill, catalog: Catalog) -> Iterator[str]:
    """A host-bound secret is of no use to a skill that may reach none of its hosts."""
    held = access_of(skill, catalog).held
    for name, binding in catalog.config.settings.bindings_of(held.secrets).items():
        if binding.hosts_within(held.network):
            continue
        if skill.is_direct:
            advice = f"Run: {grant_command(skill, catalog, '--network', binding.hosts[0])}"
        else:
            advice = f"List that under permissions.network and grant it, or change `hosts` in [secrets.{name}]."
        hosts = ", ".join(binding.hosts)
        yield f"secrets {name} has no effect: it is sent only to {hosts}, which the skill may not reach. {advice}"


def _unasked(grant: Grant, skill: Skill, catalog: Catalog) -> list[str]:
    """Each item of a grant, as "read ~/notes", that covers nothing which a serving version of the skill asks for."""
    unasked = []
    for kind, items in grant.to_json().items():
        for item in items:
            alone = [AppliedGrant(Grant.model_validate({kind: item}), is_specific=True)]
            holdings = [access_under(alone, version, catalog) for version in catalog.versions(skill.name)]
            if all(access.held == Permissions() and not access.refused for access in holdings):
                unasked.append(f"{kind} {item}")
    return unasked


def _have_no_effect(keys: list[str]) -> str:
    verb = "has" if len(keys) == 1 else "have"
    return f"{', '.join(keys)} {verb} no effect"
