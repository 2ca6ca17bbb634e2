"""The files beside a SKILL.md that may be sent to a client."""

import os

from skillrack import limits
from skillrack.api.errors import SkillError
from skillrack.catalog.catalog import Catalog
from skillrack.paths import ancestors
from skillrack.skills.instructions import is_bundled
from skillrack.skills.skill import Skill


def served_files(skill: Skill, catalog: Catalog) -> list[str]:
    """The skill's bundled files, without any that are not its own.

    The config, a secret file or another skill can lie in a skill's folder.
    """
    assert skill.instructions
    folder = os.path.realpath(skill.folder)
    served = []
    for name in skill.instructions.files:
        path_upwards = ancestors(os.path.realpath(os.path.join(folder, name)))
        if folder not in path_upwards:
            continue
        below_folder = path_upwards[: path_upwards.index(folder)]
        if catalog.protected_paths.private.isdisjoint(below_folder):
            served.append(name)
    return served


def read_bundled(skill: Skill, name: str) -> bytes:
    """Read one of `served_files`. Raises `SkillError` if it is gone or too large."""
    path = skill.code.path(name)
    unreadable = SkillError(f"{name} cannot be read now. Call the skill again for its files.", "unavailable")
    try:
        if not is_bundled(path, skill.folder) or not os.path.isfile(path):
            raise unreadable
        with open(path, "rb") as file:
            content = file.read(limits.SERVED_FILE_BYTES + 1)
    except OSError:
        raise unreadable from None
    if len(content) > limits.SERVED_FILE_BYTES:
        message = f"{name} is over {limits.size(limits.SERVED_FILE_BYTES)}, the most that is sent."
        raise SkillError(message, "too_large", ["file"])
    return content
