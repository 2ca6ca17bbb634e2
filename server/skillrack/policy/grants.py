"""A manifest asks, the operator grants, and a skill gets what is in both."""

import os
import shlex
import subprocess
from dataclasses import dataclass
from functools import cached_property

from skillrack.api.errors import SkillError
from skillrack.config.settings import Grant
from skillrack.config.source import Config, within
from skillrack.load.catalog import Catalog
from skillrack.load.skill import Skill
from skillrack.models import Permissions, covers_address
from skillrack.policy.exposure import refusal


@dataclass(frozen=True)
class Access:
    held: Permissions
    """Asked for and granted. Paths are real and absolute."""
    missing: Permissions
    """Asked for and not granted, as the manifest writes it. `calls` are left out: most need no grant."""
    has_own_grant: bool
    void_because: str | None
    """Why a grant under this skill's name does not hold for its folder."""
    refused: str | None
    """Why no grant could open the paths that it asks for. Then it holds none of them."""

    @cached_property
    def lacks(self) -> bool:
        return bool(self.missing.to_json())


def access_of(skill: Skill, catalog: Catalog) -> Access:
    config, folder = catalog.config, os.path.realpath(skill.folder)
    own, shared = config.settings.grants.get(skill.name), config.settings.grants.get("*")
    void_because = _void_because(own, skill, catalog) if own else None
    grants = [own] if own and not void_because else []
    if shared and shared.path and within(folder, config.resolve(shared.path)):
        grants.append(shared)
    particular = len(grants)
    if shared and not shared.path:
        grants.append(shared)
    held: dict[str, list[str]] = {}
    missing: dict[str, list[str]] = {}
    has_own_grant = False
    for kind, items in skill.manifest.permissions.to_json().items():
        for item in items:
            meant = config.resolve(item, skill.folder) if kind in ("read", "write") else item
            covering = [covers(grant, kind, meant, config) for grant in grants]
            has_own_grant = has_own_grant or any(covering[:particular])
            if any(covering):
                held.setdefault(kind, []).append(meant)
            elif kind != "calls":
                missing.setdefault(kind, []).append(item)
    if refused := refusal(skill, catalog):
        held |= {"read": [], "write": []}
    return Access(_permissions(held), _permissions(missing), has_own_grant, void_because, refused)


def _permissions(kinds: dict[str, list[str]]) -> Permissions:
    return Permissions().model_copy(update={kind: tuple(items) for kind, items in kinds.items()})


def covers(grant: Permissions, kind: str, item: str, config: Config) -> bool:
    if kind in ("read", "write"):
        paths = grant.write + grant.read if kind == "read" else grant.write
        return any(within(item, config.resolve(path)) for path in paths)
    if kind == "network":
        return any(covers_address(address, item) for address in grant.network)
    return item in getattr(grant, kind)


def _claims(skill: Skill, catalog: Catalog) -> dict[str, Skill | None]:
    # The skill may be an edit on trial, or a version that has been replaced while it runs.
    return {**catalog.claims.get(skill.name, {}), skill.folder: skill}


def in_rollout(skill: Skill, catalog: Catalog) -> bool:
    """Whether the operator has named this version, and it can only be this folder that was meant."""
    rollout = catalog.config.settings.rollout.get(skill.name)
    # A broken folder shows no version, so it could be the one that was meant.
    rivals = [each for each in _claims(skill, catalog).values() if each is None or each.version == skill.version]
    return bool(rollout and skill.version in (rollout.stable, rollout.canary) and len(rivals) == 1)


def _void_because(grant: Grant, skill: Skill, catalog: Catalog) -> str | None:
    if grant.path:
        there = catalog.config.resolve(grant.path)
        if os.path.normcase(there) == os.path.normcase(os.path.realpath(skill.folder)) or in_rollout(skill, catalog):
            return None
        return f"its grant is for the folder {there}, and this skill is in {skill.folder}"
    claims = _claims(skill, catalog)
    if len(claims) == 1 or all(each and in_rollout(each, catalog) for each in claims.values()):
        return None
    return f"its grant has no path, and these folders all claim the name: {', '.join(claims)}"


def grant_command(name: str, config: Config) -> str:
    words = ["skillrack", "grant", name, *config.flags()]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def denial(skill: Skill, access: Access, wanted: object, config: Config) -> SkillError:
    void = f" Note that {access.void_because}." if access.void_because else ""
    return SkillError(
        f"{skill.name} asks for what it has not been granted: {wanted}.{void} "
        f"Ask the user to review that and run: {grant_command(skill.name, config)}",
        code="permission_denied",
    )
