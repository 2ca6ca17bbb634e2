"""Stores which SKILL.md folder holds a name that several claim, so that a restart does not hand it to another.

The file lists the locations of those holders. The folders that lost are said to have stepped aside: each is served
under another name.
"""

import contextlib
import json
import os

from skillrack.files import write_private

_FILE_NAME = "names.json"


def read_name_holders(state_folder: str) -> set[str]:
    """The holders' locations. Empty if none are stored, or if the file is damaged."""
    try:
        with open(os.path.join(state_folder, _FILE_NAME)) as file:
            return set(json.load(file))
    except (OSError, ValueError, TypeError):
        return set()


def store_name_holders(state_folder: str, holders: set[str], stepped_aside: set[str]) -> None:
    """Add `holders`, and take out those that have stepped aside. Other projects' locations stay in the file."""
    before = read_name_holders(state_folder)
    after = (before - stepped_aside) | holders
    if after != before:
        with contextlib.suppress(OSError):
            write_private(os.path.join(state_folder, _FILE_NAME), json.dumps(sorted(after)))
