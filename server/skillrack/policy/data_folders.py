"""Which data folder a skill gets. Data goes with the name, but a folder cannot take it by claiming that name.

A data folder is where a skill keeps its own files between calls. ROOT is the folder that holds them all.
The first skill folder to run under a name owns ROOT/NAME, until that folder is gone or has another name. The file
ROOT/NAME.owner records which it is. Any other folder with that name gets ROOT/NAME@HASH.
"""

import contextlib
import hashlib
import os
import re
from pathlib import Path
from typing import NamedTuple

from skillrack.catalog.catalog import Catalog
from skillrack.files import write_private
from skillrack.skills.location import path_of_location
from skillrack.skills.skill import Skill


class _Choice(NamedTuple):
    data_dir: str
    is_unowned: bool


def data_dir_of(skill: Skill, catalog: Catalog, root: str) -> str:
    """The data folder that a skill would get if it ran now. Nothing on the disk is changed."""
    return _choose(skill, catalog, root).data_dir


def claim_data_dir(skill: Skill, catalog: Catalog, root: str) -> str:
    """The data folder of a skill that is about to run. If that has no owner, the skill is recorded as its owner."""
    data_dir, is_unowned = _choose(skill, catalog, root)
    if is_unowned:
        folder = os.path.realpath(skill.path)
        with contextlib.suppress(OSError):
            write_private(_owner_file(data_dir), os.fsencode(folder).hex())
    return data_dir


def _choose(skill: Skill, catalog: Catalog, root: str) -> _Choice:
    """The skill's data folder, and whether that is still to be claimed."""
    folder = os.path.realpath(skill.path)
    main = os.path.join(root, _folder_name(skill.name))
    digest = hashlib.sha256(os.fsencode(folder)).hexdigest()
    separate = f"{main}@{digest[:12]}"
    if os.path.isdir(separate):
        return _Choice(separate, is_unowned=False)
    owner = _read_owner(main)
    if owner == folder:
        return _Choice(main, is_unowned=False)
    if not owner or not os.path.exists(owner):
        return _Choice(main, is_unowned=True)
    if _has_name(owner, skill.name, catalog):
        if catalog.grant_scope.in_rollout(skill):  # The versions in a rollout share their data.
            return _Choice(main, is_unowned=False)
        return _Choice(separate, is_unowned=False)
    if owner not in catalog.protected_paths.skills:  # It is another project's, in the same state folder.
        return _Choice(separate, is_unowned=False)
    return _Choice(main, is_unowned=True)  # The owner has another name now.


def _folder_name(name: str) -> str:
    """A name with each capital spelled out, as ^a. Names that differ only in case would share a folder on a Mac."""
    return re.sub("[A-Z]", lambda capital: f"^{capital[0].lower()}", name)


def _owner_file(data_dir: str) -> str:
    return f"{data_dir}.owner"


def _read_owner(data_dir: str) -> str | None:
    """The real path of the skill that owns a data folder, if that is recorded."""
    try:
        recorded = Path(_owner_file(data_dir)).read_text()
        return os.fsdecode(bytes.fromhex(recorded))
    except (OSError, ValueError):
        return None


def _has_name(folder: str, name: str, catalog: Catalog) -> bool:
    """Whether the skill at a real path is one of those that claim a name."""
    locations = catalog.claims.get(name, ())
    return any(os.path.realpath(path_of_location(location)) == folder for location in locations)
