"""The text of a SKILL.md, and the files that come with it."""

import os
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Instructions:
    """A SKILL.md as it was read."""

    file: str
    text: str
    """The whole file."""
    front: dict[str, Any]
    """The front matter, with its keys in lower case."""
    body: str
    """What follows the front matter."""
    files: tuple[str, ...]
    """The bundled files, by their paths below the folder, with forward slashes."""
    scripts: tuple[str, ...]
    """The bundled files that can be run."""


def is_bundled(path: str, folder: str) -> bool:
    """Whether a path really lies in the folder, and is no dot-file, once its links are followed."""
    real_path = os.path.realpath(path)
    prefix = os.path.realpath(folder) + os.sep
    if not real_path.startswith(prefix):
        return False
    parts = real_path.removeprefix(prefix).split(os.sep)
    return not any(part.startswith(".") for part in parts)
