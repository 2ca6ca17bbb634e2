"""Works out the grant that `grant` and `add` propose: what a skill has, asks for, seems to need, and the flags add."""

import contextlib
import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

from skillrack.catalog.catalog import Catalog
from skillrack.cli.grant_flags import GrantFlags
from skillrack.cli.output import escape_controls
from skillrack.config.edit import set_keys
from skillrack.config.grant import UNCONFINED, Grant
from skillrack.config.shell import why_files_are_open
from skillrack.config.source import Config
from skillrack.models import Permissions
from skillrack.package_specs import is_npm, package_name
from skillrack.packages.npm import HOW_TO_GET_NODE
from skillrack.paths import is_within
from skillrack.platforms.paths import system_paths
from skillrack.platforms.programs import locate_program
from skillrack.policy.exposure import refusal_of
from skillrack.policy.programs import UnusableProgram, granted_program, is_path
from skillrack.skills.skill import Skill


@dataclass
class Proposal:
    """A skill's whole grant, as it would be."""

    name: str
    skill: Skill
    """As its author wrote it."""
    folder: str
    """Where the skill is, or will be once it has been added."""
    grant: Grant
    guessed: list[str] = field(default_factory=list)
    """The packages and programs in it that nobody has asked for."""
    notes: list[str] = field(default_factory=list)
    """What the user should know before agreeing."""

    @property
    def is_empty(self) -> bool:
        return self.grant == Grant(path=self.grant.path, direct=self.grant.direct)

    def change(self, **keys: Any) -> None:
        self.grant = self.grant.model_copy(update=keys)

    def write(self, config: Config) -> None:
        values: dict[str, Any] = {"path": self.grant.path}  # It comes first in a new table.
        for key, value in self.grant.model_dump(mode="json").items():
            values[key] = value or None  # None removes a key.
        set_keys(config.file, ["grants", self.name], values)


def propose(proposal: Proposal, flags: GrantFlags, catalog: Catalog, *, is_asking: bool) -> None:
    """Add to a proposal that holds the skill's present grant. Ends the command if the result cannot be granted.

    `is_asking` says that the user will be asked, without which no unconfined shell is proposed.
    """
    config = catalog.config
    skill = proposal.skill
    _add_permissions(proposal, flags, catalog)
    _add_packages(proposal, flags.given.packages)
    for program in flags.given.programs:
        try:
            _add_program(proposal, program, catalog)
        except UnusableProgram as reason:
            raise click.ClickException(escape_controls(f"Nothing was granted: {reason}.")) from None
    if skill.traits.starts_program and flags.guesses:
        _add_own_program(proposal, catalog)
        _add_node(proposal, catalog)
    if not skill.traits.takes_direct_grants:
        return

    if flags.given.shell and proposal.grant.shell != UNCONFINED:
        _add_shell(proposal, config, is_asking=is_asking)
    has_shell = bool(proposal.grant.shell)
    if not has_shell:
        proposal.change(scripts=bool(skill.scripts), direct=True)
    if flags.guesses and (has_shell or skill.scripts):
        _add_guesses(proposal, catalog)
    _add_node(proposal, catalog)


def portable_path(path: str, config: Config) -> str:
    """Write a path for the config: relative and with / if it lies in the config's folder, so that the two can move."""
    if not is_within(path, config.base):
        return path
    return os.path.relpath(path, config.base).replace(os.sep, "/")


def _add_permissions(proposal: Proposal, flags: GrantFlags, catalog: Catalog) -> None:
    config = catalog.config
    asked = proposal.skill.manifest.permissions
    given: Permissions = flags.given
    takes_direct_grants = proposal.skill.traits.takes_direct_grants
    if flags.given.shell and takes_direct_grants and not (given.read or given.write):
        given = given.joined(Permissions(write=("${workspace}",)))

    for permissions in (asked, given):
        refused = refusal_of(permissions, proposal.folder, catalog)
        if refused:  # No grant can give such a path.
            raise click.ClickException(escape_controls(f"Nothing was granted to {proposal.name}: {refused}."))
    whole = proposal.grant.joined(_with_paths_for_grant(asked, proposal.folder, config))
    whole = whole.joined(_with_paths_for_grant(given, proposal.folder, config))
    proposal.change(**dict(whole))


def _with_paths_for_grant(permissions: Permissions, folder: str, config: Config) -> Permissions:
    """A relative path starts at the skill's folder in a manifest, and at the config's folder in a grant."""

    def rewrite(path: str) -> str:
        if path.startswith(("${workspace}", "~")) or os.path.isabs(path):
            return path
        return portable_path(config.resolve(path, folder), config)

    paths = {"read": tuple(map(rewrite, permissions.read)), "write": tuple(map(rewrite, permissions.write))}
    return permissions.model_copy(update=paths)


def _add_shell(proposal: Proposal, config: Config, *, is_asking: bool) -> None:
    why_open = why_files_are_open(config)
    if why_open is None:
        proposal.change(shell=True)
        return
    proposal.notes.append(
        f"A shell cannot be confined here: {why_open}. The model could read, change and delete all your files, and "
        "send them anywhere. So could any document or web page that talks it into that."
    )
    if is_asking:
        proposal.change(shell=UNCONFINED)
        proposal.notes.append("To let it run only its own scripts, say no and leave --shell out.")
    else:
        proposal.notes.append(
            f'So --yes gives no shell. To accept that, leave --yes out or write shell = "{UNCONFINED}".'
        )


def _add_packages(proposal: Proposal, specs: tuple[str, ...]) -> None:
    """A spec takes the place of any other for the same package."""
    by_name = {package_name(spec): spec for spec in (*proposal.grant.packages, *specs)}
    proposal.change(packages=tuple(by_name.values()))


def _add_program(proposal: Proposal, item: str, catalog: Catalog) -> str:
    """Add a program in a form that a server finds too, although a desktop client gives that a bare PATH."""
    path = granted_program(item, catalog).path
    if not is_path(item) and not _is_on_bare_path(item, path):
        item = path
    proposal.change(programs=tuple(dict.fromkeys((*proposal.grant.programs, item))))
    return item


def _is_on_bare_path(name: str, path: str) -> bool:
    on_bare_path = shutil.which(name, path=os.defpath)
    return on_bare_path is not None and os.path.samefile(on_bare_path, path)


def _add_guesses(proposal: Proposal, catalog: Catalog) -> None:
    from skillrack.packages.guess import guess_needs

    needs = guess_needs(proposal.skill, has_shell=bool(proposal.grant.shell))
    granted_names = {package_name(spec) for spec in proposal.grant.packages}
    packages = tuple(spec for spec in needs.packages if package_name(spec) not in granted_names)
    _add_packages(proposal, packages)
    proposal.guessed += packages
    proposal.notes += [f"Its {reason}, so the packages in that are not proposed." for reason in needs.unread]

    not_installed = []
    for name in needs.programs:
        try:
            if not _has_program(proposal, name):
                proposal.guessed.append(_add_program(proposal, name, catalog))
        except UnusableProgram:
            not_installed.append(name)
    if not_installed:
        proposal.notes.append(f"It mentions programs that are not installed: {', '.join(not_installed)}.")


def _add_own_program(proposal: Proposal, catalog: Catalog) -> None:
    """Name the program of a `command` or a `server` in the grant, if it lies where no skill may run it otherwise."""
    manifest = proposal.skill.manifest
    words = manifest.command or (manifest.server and manifest.server.command)
    if not words or "${" in words[0] or (is_path(words[0]) and not os.path.isabs(words[0])):  # It is in the folder.
        return
    program = words[0]
    may_come_with_packages = proposal.skill.code.packages and program != "node" and not os.path.isabs(program)
    if program in ("python", "python3") or may_come_with_packages or _has_program(proposal, Path(program).stem):
        return
    path = locate_program(program)
    if path is None:
        proposal.notes.append(f"It runs {program}, which is not installed.")
    elif not any(is_within(os.path.realpath(path), public) for public in (*system_paths(), proposal.folder)):
        try:
            proposal.guessed.append(_add_program(proposal, program, catalog))
        except UnusableProgram as reason:
            proposal.notes.append(f"It will not start: {reason}.")


def _add_node(proposal: Proposal, catalog: Catalog) -> None:
    """Name Node.js in the grant if the skill needs it and a server might not find it, as one from nvm."""
    specs = (*proposal.grant.packages, *(proposal.skill.code.packages or ()))
    has_node_script = any(script.lower().endswith((".js", ".mjs", ".cjs")) for script in proposal.skill.scripts)
    if _has_program(proposal, "node") or not (has_node_script or any(map(is_npm, specs))):
        return
    path = locate_program("node")
    if path is None:
        proposal.notes.append(f"It needs Node.js. {HOW_TO_GET_NODE}, and then run `skillrack grant {proposal.name}`.")
    elif not _is_on_bare_path("node", path):
        with contextlib.suppress(UnusableProgram):
            proposal.guessed.append(_add_program(proposal, "node", catalog))


def _has_program(proposal: Proposal, name: str) -> bool:
    return any(Path(item).stem.lower() == name for item in proposal.grant.programs)
