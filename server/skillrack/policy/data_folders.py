"""Which data folder a skill gets. Data goes with the name, but a folder cannot take it by claiming that name."""

import contextlib
import hashlib
import os
import re
from pathlib import Path

from skillrack.catalog.catalog import Catalog
from skillrack.files import write_private
from skillrack.skills.skill import Skill, path_of_location


def data_dir_of(skill: Skill, catalog: Catalog, root: str) -> str:
    """The first folder to run under a name owns its data, until that folder is gone or has another name."""
    # Names that differ only in case are two skills, but one folder on macOS and Windows.
    stem = re.sub("[A-Z]", lambda capital: f"^{capital[0].lower()}", skill.name)
    shared, folder = os.path.join(root, stem), os.path.realpath(skill.path)
    mark = hashlib.sha256(os.fsencode(folder)).hexdigest()[:12]
    if os.path.isdir(apart := f"{shared}@{mark}"):
        return apart
    record, owner = f"{shared}.owner", None
    with contextlib.suppress(OSError, ValueError):
        owner = os.fsdecode(bytes.fromhex(Path(record).read_text()))
    if owner == folder:
        return shared
    if owner and os.path.exists(owner):
        if owner in (os.path.realpath(path_of_location(place)) for place in catalog.claims.get(skill.name, ())):
            return shared if catalog.in_rollout(skill) else apart
        if owner not in catalog.protected_paths.skills:
            return apart  # Another project's, in the same state folder.
    with contextlib.suppress(OSError):
        write_private(record, os.fsencode(folder).hex())
    return shared
