"""The text of a SKILL.md, and the files that come with it."""

import hashlib
import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from skillrack.skills.manifest import is_off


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

    @cached_property
    def is_hidden_from_model(self) -> bool:
        """Whether the front matter has `disable-model-invocation`. Any value but a plain no counts as a yes."""
        value = self._flag("disable-model-invocation")
        return value is not None and not is_off(value)

    @property
    def is_hidden_from_user(self) -> bool:
        """Whether the front matter has `user-invocable: false`."""
        return is_off(self._flag("user-invocable"))

    @cached_property
    def digest(self) -> str:
        """A short hash of the text, which only those who can read the file can know."""
        return hashlib.sha256(self.text.encode()).hexdigest()[:12]

    def _flag(self, key: str) -> Any:
        return self.front.get(key, self.front.get(key.replace("-", "_")))


def is_bundled(path: str, folder: str) -> bool:
    """Whether a path really lies in the folder, and is no dot-file, once its links are followed."""
    real_path = os.path.realpath(path)
    prefix = os.path.realpath(folder) + os.sep
    if not real_path.startswith(prefix):
        return False
    parts = real_path.removeprefix(prefix).split(os.sep)
    return not any(part.startswith(".") for part in parts)
