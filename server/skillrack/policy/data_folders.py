"""Which data folder a skill gets. Data goes with the name, but a folder cannot take it by claiming that name.

A data folder is where a skill keeps its own files between calls. ROOT is the folder that holds them all.
The first skill folder to run under a name owns ROOT/NAME, until that folder is gone or has another name. While it is
switched off or broken, it stays the owner. Versions that have run in a rollout own it together.
The file ROOT/NAME.owner lists the owners, each with its version. Any other folder with that name gets ROOT/NAME@HASH.
"""

import contextlib
import hashlib
import os
import re
from pathlib import Path
from typing import NamedTuple

from skillrack.catalog.catalog import Catalog
from skillrack.files import write_private
from skillrack.paths import ancestors, is_within
from skillrack.skills.location import path_of_location
from skillrack.skills.skill import Skill

_DISABLED_SUFFIX = ".disabled"

Owners = dict[str, str]
"""By its real path, the version with which each owner last ran. That is empty if release 0.1 recorded it."""


class _Choice(NamedTuple):
    data_dir: str
    new_owners: Owners | None = None
    """What the owners must become, if they must change."""


def data_dir_of(skill: Skill, catalog: Catalog, root: str) -> str:
    """The data folder that a skill would get if it ran now. Nothing on the disk is changed."""
    return _choose(skill, catalog, root).data_dir


def claim_data_dir(skill: Skill, catalog: Catalog, root: str) -> str:
    """The data folder of a skill that is about to run. The skill is recorded as an owner, if it now becomes one."""
    data_dir, new_owners = _choose(skill, catalog, root)
    if new_owners:
        lines = [f"{os.fsencode(owner).hex()} {version}\n" for owner, version in new_owners.items()]
        with contextlib.suppress(OSError):
            write_private(_owner_file(data_dir), "".join(lines))
    return data_dir


def main_data_dir(name: str, root: str) -> str:
    """The data folder that goes with a name, whoever owns it."""
    return os.path.join(root, _folder_name(name))


def user_dirs_of(data_dir: str) -> str:
    """The folder that holds each principal's own. It lies beside the data folder, so that it can be opened in part."""
    return f"{data_dir}.users"


def follow_moves(old: Catalog, new: Catalog, root: str) -> None:
    """Record the new place of each owner that has been moved, so that no other folder can claim its data first."""
    gone = {}
    for location in old.entries.keys() - new.entries.keys():
        skill = old.entries[location].skill
        if skill and skill.needs_worker:
            gone[skill.name] = skill
    for name, before in gone.items():
        owners = _read_owners(main_data_dir(name, root))
        if os.path.realpath(before.path) not in owners:
            continue
        for location, skill in new.claims.get(name, {}).items():
            if skill and location not in old.entries and skill.code.sources == before.code.sources:
                claim_data_dir(skill, new, root)


def _choose(skill: Skill, catalog: Catalog, root: str) -> _Choice:
    folder = os.path.realpath(skill.path)
    main = main_data_dir(skill.name, root)
    digest = hashlib.sha256(os.fsencode(folder)).hexdigest()
    separate = f"{main}@{digest[:12]}"
    if os.path.isdir(separate):
        return _Choice(separate)
    recorded = _read_owners(main)
    if recorded.get(folder) == skill.version:
        return _Choice(main)
    if folder in recorded:
        return _Choice(main, new_owners=recorded | {folder: skill.version})

    owners = {}
    for owner, version in recorded.items():
        if _exists_on_or_off(owner) and _may_have_name(owner, skill.name, catalog):
            owners[owner] = version
    if not owners or _is_other_version(skill, owners, catalog):
        return _Choice(main, new_owners=owners | {folder: skill.version})
    return _Choice(separate)


def _is_other_version(skill: Skill, owners: Owners, catalog: Catalog) -> bool:
    """Whether a rollout makes a skill another version of the owners, and so lets it share their data."""
    if not catalog.grant_scope.in_rollout(skill):
        return False
    serving = {os.path.realpath(other.path) for other in catalog.claims.get(skill.name, {}).values() if other}
    for owner, version in owners.items():
        if not _is_ours(owner, catalog):  # Another project can share the state folder.
            return False
        if owner not in serving and version == skill.version:  # The rollout may mean the owner, which is switched off.
            return False
    return True


def _folder_name(name: str) -> str:
    """A name with each capital spelled out, as ^a. Names that differ only in case would share a folder on a Mac."""
    return re.sub("[A-Z]", lambda capital: f"^{capital[0].lower()}", name)


def _owner_file(data_dir: str) -> str:
    return f"{data_dir}.owner"


def _read_owners(data_dir: str) -> Owners:
    owners = {}
    try:
        for line in Path(_owner_file(data_dir)).read_text(encoding="utf-8").splitlines():
            path_in_hex, _, version = line.partition(" ")
            owners[os.fsdecode(bytes.fromhex(path_in_hex))] = version
    except (OSError, ValueError):
        return {}
    return owners


def _exists_on_or_off(path: str) -> bool:
    """Whether a path is there, perhaps with it or a folder above it switched off, as in mine.disabled/notes."""
    if os.path.exists(path):
        return True
    top, *below = reversed(ancestors(path))
    found = [top]
    for step in below:
        found = [child for parent in found for child in _spellings(parent, os.path.basename(step))]
    return bool(found)


def _spellings(parent: str, name: str) -> list[str]:
    """The paths in a folder that have this name, with or without ".disabled" in any letter case."""
    paths = [os.path.join(parent, name)]
    with contextlib.suppress(OSError):
        for other in os.listdir(parent):
            if other.startswith(name) and other.removeprefix(name).lower() == _DISABLED_SUFFIX:
                paths.append(os.path.join(parent, other))
    return [path for path in paths if os.path.exists(path)]


def _may_have_name(owner: str, name: str, catalog: Catalog) -> bool:
    """Whether a skill at a real path has this name, or could have. One that is broken or switched off may hide it."""
    if owner not in catalog.protected_paths.skills:  # It is switched off, or another project's.
        return True
    for location, entry in catalog.entries.items():
        path = path_of_location(location)
        has_name = entry.name == name or location in catalog.claims.get(name, ())
        is_sound = entry.skill is not None and entry.problem is None
        shows_name = is_sound or location != path  # A function in a file of several always does.
        if (has_name or not shows_name) and os.path.realpath(path) == owner:
            return True
    return False


def _is_ours(owner: str, catalog: Catalog) -> bool:
    protected = catalog.protected_paths
    return owner in protected.skills or any(is_within(owner, root) for root in protected.roots)
