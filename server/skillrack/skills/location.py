"""A skill's location names it on disk: its folder, its file, or FILE::FUNCTION for one of several in a file."""

import os
import re

from skillrack.skills.disk import DECORATED_SUFFIX

_FUNCTION_SUFFIX = re.compile(r"(?<=\.[pP][yY])::\w+$")


def path_of_location(location: str) -> str:
    """The folder or file that a location lies in."""
    return _FUNCTION_SUFFIX.sub("", location)


def files_beside(path: str, *names: str) -> list[str]:
    """A skill's files with these names, in any letter case.

    For a folder, that is NAME inside it. For a skill in one file, it is STEM.NAME beside that file.
    """
    if os.path.isdir(path):
        folder = path
        wanted = list(names)
    else:
        folder, file = os.path.split(path)
        stem = file.lower().removesuffix(".json").removesuffix(DECORATED_SUFFIX)
        wanted = [f"{stem}.{name}" for name in names]
    return [os.path.join(folder, name) for name in sorted(os.listdir(folder)) if name.lower() in wanted]
