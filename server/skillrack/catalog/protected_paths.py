"""The real paths of what skills must be kept from."""

import os
from collections.abc import Iterable
from functools import cache, cached_property

from skillrack.config.secrets import secret_files
from skillrack.config.source import Config
from skillrack.config.spelling import PathSet
from skillrack.paths import ancestors


class ProtectedPaths:
    def __init__(self, config: Config, skills: Iterable[str], their_code: Iterable[str]) -> None:
        """`skills` are folders and files. `their_code` is what lies beside such a file."""
        real = cache(os.path.realpath)

        def unfollowed(path: str) -> str:
            return os.path.join(real(os.path.dirname(path)), os.path.basename(path))

        self.workspace = real(config.workspace)
        self.roots = PathSet(map(real, config.roots))
        self.skills = PathSet(
            [
                *(real(path) if os.path.islink(path) else unfollowed(path) for path in skills),
                *map(unfollowed, their_code),
            ]
        )
        # Each place where a config is looked for counts: a skill must not be able to put one there.
        named = dict.fromkeys(config.source.candidates, "the config")
        named |= {config.state: "the state folder", **dict.fromkeys(secret_files(config), "a secret file")}
        self.confidential = {
            path: what
            for file, what in named.items()
            # If it is a link, replacing the link is as bad as changing what it leads to.
            for path in (real(file), unfollowed(file))
        }

    @cached_property
    def private(self) -> PathSet:
        """Closed to a skill unless it is granted, or is the skill's own."""
        # A config that appears later brings a new catalog with it.
        present = (path for path, what in self.confidential.items() if what != "the config" or os.path.lexists(path))
        return PathSet({*present, *self.roots, *self.skills, self.workspace})

    @cached_property
    def above_private(self) -> PathSet:
        parents = {os.path.dirname(path) for path in self.private}
        return PathSet(folder for parent in parents for folder in ancestors(parent))
