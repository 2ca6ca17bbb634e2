"""A manifest asks, the operator grants, and a skill gets what is in both."""

import os
import shlex
import subprocess
from dataclasses import dataclass
from functools import cached_property

from skillrack.api.errors import SkillError
from skillrack.catalog.catalog import Catalog
from skillrack.config.source import Config
from skillrack.models import Permissions, covers_address
from skillrack.paths import is_within
from skillrack.policy.exposure import refusal
from skillrack.skills.skill import Skill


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
    config, grants = catalog.config, catalog.grants_of(skill)
    held: dict[str, list[str]] = {}
    missing: dict[str, list[str]] = {}
    has_own_grant = skill.needs_worker and bool(skill.scripts) and any(own and each.scripts for each, own in grants)
    for kind, items in skill.manifest.permissions.to_json().items():
        for item in items:
            meant = config.resolve(item, skill.folder) if kind in ("read", "write") else item
            covering = [is_particular for grant, is_particular in grants if covers(grant, kind, meant, config)]
            has_own_grant = has_own_grant or any(covering)
            if covering:
                held.setdefault(kind, []).append(meant)
            elif kind != "calls":
                missing.setdefault(kind, []).append(item)
    if refused := refusal(skill, catalog):
        held |= {"read": [], "write": []}
    return Access(_permissions(held), _permissions(missing), has_own_grant, catalog.void_because(skill), refused)


def _permissions(kinds: dict[str, list[str]]) -> Permissions:
    return Permissions().model_copy(update={kind: tuple(items) for kind, items in kinds.items()})


def covers(grant: Permissions, kind: str, item: str, config: Config) -> bool:
    if kind in ("read", "write"):
        paths = grant.write + grant.read if kind == "read" else grant.write
        return any(is_within(item, config.resolve(path)) for path in paths)
    if kind == "network":
        return any(covers_address(address, item) for address in grant.network)
    return item in getattr(grant, kind)


def ungranted_calls(skill: Skill, catalog: Catalog) -> list[str]:
    """The callees that hold a grant of their own, and that this skill has not been granted."""
    callees = filter(None, map(catalog.find, skill.manifest.permissions.calls))
    guarded = [callee.name for callee in callees if access_of(callee, catalog).has_own_grant]
    return [name for name in guarded if name not in access_of(skill, catalog).held.calls]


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
