"""The files in the state folder that hold the last good version of each skill that has been used.

A file has two lines of JSON. The first says which version of which location it is, so that a launch need read no more
unless the skill has changed. The second is the skill. A location is a folder, a file, or FILE::FUNCTION.
"""

import contextlib
import hashlib
import json
import logging
import os
from typing import NamedTuple

from skillrack.files import write_private
from skillrack.skills.skill import Skill

logger = logging.getLogger(__name__)

_FOLDER = "good"
_SUFFIX = ".jsonl"
_FORMAT = 2


class Header(NamedTuple):
    """The first line of a file."""

    format: int
    location: str
    digest: str
    fingerprint: str

    @classmethod
    def of(cls, skill: Skill) -> "Header":
        return cls(_FORMAT, skill.location, skill.code.digest, skill.fingerprint)


def read_headers(state_folder: str) -> dict[str, Header]:
    """By location, what is stored. That includes the skills of other projects which share the state folder."""
    folder = os.path.join(state_folder, _FOLDER)
    try:
        names = [name for name in os.listdir(folder) if name.endswith(_SUFFIX)]
    except OSError:
        return {}
    headers = {}
    for name in names:
        with contextlib.suppress(OSError, ValueError, TypeError), open(os.path.join(folder, name), "rb") as file:
            header = Header(**json.loads(file.readline()))
            if header.format == _FORMAT and isinstance(header.location, str):
                headers[header.location] = header
    return headers


def read_skill(state_folder: str, location: str) -> Skill | None:
    """The stored skill of a location, or None if its file cannot be used."""
    from skillrack.skills.storage import skill_from_json

    path = _file(state_folder, location)
    try:
        with open(path, "rb") as file:
            file.readline()
            skill = skill_from_json(json.loads(file.readline()))
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        logger.warning("The last good version of %s is lost, since %s cannot be read.", location, path)
        return None
    if skill.location != location:
        return None
    return skill


def write_skill(state_folder: str, location: str, skill: Skill | None) -> None:
    """Store a location's skill or, with None, remove what is stored. A failure costs only the next launch."""
    from skillrack.skills.storage import skill_to_json

    path = _file(state_folder, location)
    try:
        if skill:
            write_private(path, f"{json.dumps(Header.of(skill)._asdict())}\n{json.dumps(skill_to_json(skill))}\n")
        elif os.path.exists(path):
            os.unlink(path)
    except (OSError, ValueError) as error:
        logger.warning("The last good version of %s cannot be stored: %s", location, error)


def _file(state_folder: str, location: str) -> str:
    location_hash = hashlib.sha256(os.fsencode(location)).hexdigest()[:32]
    return os.path.join(state_folder, _FOLDER, location_hash + _SUFFIX)
