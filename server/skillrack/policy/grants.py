"""Works out what a skill may use: its manifest asks, the operator grants, and it gets what is in both.

There are five kinds of permission, each with a list of items: secrets, network, read, write and calls.
A skill's own grant is one that is written for it or for its part of the tree, and not for every skill.
"""

import contextlib
from dataclasses import dataclass
from functools import cached_property

from skillrack.api.errors import SkillError
from skillrack.catalog.catalog import Catalog
from skillrack.catalog.grant_scope import AppliedGrant
from skillrack.config.source import Config
from skillrack.models import Permissions, covers_address
from skillrack.paths import is_within
from skillrack.platforms.programs import InstalledProgram
from skillrack.policy.commands import grant_command
from skillrack.policy.exposure import refusal
from skillrack.policy.programs import UnusableProgram, granted_program
from skillrack.skills.skill import Skill


@dataclass(frozen=True)
class Access:
    """The permissions that a skill asks for, sorted into those that it holds and those that it lacks."""

    held: Permissions
    """Asked for and granted. Paths are real and absolute."""
    missing: Permissions
    """Asked for and not granted, as the manifest writes them. `calls` are left out, since most need no grant."""
    has_own_grant: bool
    """Whether it holds something that is not granted to every skill. Other skills then need a grant to call it."""
    void_because: str | None
    """Why the grant under this skill's name does not apply to its folder."""
    refused: str | None
    """Why no grant could open the paths that it asks for. It then holds none of them."""
    packages: tuple[str, ...]
    """The packages that its grants add."""
    programs: tuple[InstalledProgram, ...]
    """The programs that its grants name, as far as they are installed."""

    @cached_property
    def has_missing(self) -> bool:
        """Whether any permission is missing."""
        return bool(self.missing.to_json())


def access_of(skill: Skill, catalog: Catalog) -> Access:
    """Compare each permission that a skill asks for with the grants that apply to it."""
    return access_under(catalog.grant_scope.grants_of(skill), skill, catalog)


def access_under(grants: list[AppliedGrant], skill: Skill, catalog: Catalog) -> Access:
    """Compare each permission that a skill asks for with these grants."""
    config = catalog.config
    held: dict[str, list[str]] = {}
    missing: dict[str, list[str]] = {}
    has_own_grant = _may_run_more_than_others(skill, grants)

    for kind, items in skill.manifest.permissions.to_json().items():
        for item in items:
            resolved = _resolve(kind, item, skill, config)
            is_granted = False
            for grant, is_own in grants:
                if _covers(grant, kind, resolved, config):
                    is_granted = True
                    has_own_grant |= is_own
            if is_granted:
                held.setdefault(kind, []).append(resolved)
            elif kind != "calls":
                missing.setdefault(kind, []).append(item)

    refused = refusal(skill, catalog)
    if refused:
        held["read"] = []
        held["write"] = []
    return Access(
        held=_as_permissions(held),
        missing=_as_permissions(missing),
        has_own_grant=has_own_grant,
        void_because=catalog.grant_scope.void_because(skill),
        refused=refused,
        packages=tuple(spec for grant, _ in grants for spec in grant.packages),
        programs=_usable_programs(grants, catalog),
    )


def _may_run_more_than_others(skill: Skill, grants: list[AppliedGrant]) -> bool:
    """Whether a skill may run scripts, commands or programs by a grant that is not for every skill."""
    if not skill.needs_worker:
        return False
    runs_scripts = bool(skill.scripts) and any(is_own and grant.allows_scripts for grant, is_own in grants)
    return runs_scripts or skill.has_shell or any(grant.programs for grant, _ in grants)


def _usable_programs(grants: list[AppliedGrant], catalog: Catalog) -> tuple[InstalledProgram, ...]:
    programs = []
    for grant, _ in grants:
        for item in grant.programs:
            with contextlib.suppress(UnusableProgram):  # `list` and `doctor` say why.
                programs.append(granted_program(item, catalog))
    return tuple(programs)


def _resolve(kind: str, item: str, skill: Skill, config: Config) -> str:
    """Make a path that a skill asks for real and absolute. Items of other kinds stay as they are."""
    if kind in ("read", "write"):
        return config.resolve(item, skill.folder)
    return item


def _covers(grant: Permissions, kind: str, item: str, config: Config) -> bool:
    """Whether a grant covers one item of one kind of permission. A path must be real and absolute."""
    if kind == "read":  # What may be written may also be read.
        return _is_within_any(item, grant.write + grant.read, config)
    if kind == "write":
        return _is_within_any(item, grant.write, config)
    if kind == "network":
        return any(covers_address(address, item) for address in grant.network)
    return item in getattr(grant, kind)


def _is_within_any(real_path: str, granted_paths: tuple[str, ...], config: Config) -> bool:
    return any(is_within(real_path, config.resolve(granted)) for granted in granted_paths)


def _as_permissions(items_by_kind: dict[str, list[str]]) -> Permissions:
    """Build `Permissions` without validation, whose rules are for what users write and not for real paths."""
    fields = {kind: tuple(items) for kind, items in items_by_kind.items()}
    return Permissions().model_copy(update=fields)


def ungranted_calls(skill: Skill, catalog: Catalog) -> list[str]:
    """Name the callees that this skill needs a grant to call, and has none for."""
    ungranted = []
    for name in skill.manifest.permissions.calls:
        callee = catalog.find(name)
        if callee is None or not access_of(callee, catalog).has_own_grant:
            continue
        if callee.name not in access_of(skill, catalog).held.calls:
            ungranted.append(callee.name)
    return ungranted


def denial(skill: Skill, access: Access, wanted: object, catalog: Catalog) -> SkillError:
    """Build the error for a call that needs what has not been granted. It gives the command that grants it."""
    message = f"{skill.name} asks for what it has not been granted: {wanted}."
    if access.void_because:
        message += f" Note that {access.void_because}."
    message += f" Ask the user to review that and run: {grant_command(skill, catalog)}"
    return SkillError(message, code="permission_denied")
