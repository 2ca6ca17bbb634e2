"""The real paths of what skills must be kept from: the config, the state, secret files, and each other.

The sandbox is built from them, and the paths that a skill asks for are checked against them. The state is the folder
of the server's own data, and the workspace is the folder in which skills can be granted files to work on.
"""

import os
from collections.abc import Iterable
from functools import cache, cached_property

from skillrack.config.secrets import secret_files
from skillrack.config.source import Config
from skillrack.config.spelling import PathSet
from skillrack.paths import ancestors

_CONFIG = "the config"


class ProtectedPaths:
    """Those paths for one catalog, with symlinks resolved."""

    workspace: str
    lock_file: str
    """It says where `skillrack update` fetches code from."""
    roots: PathSet
    """The skills folders."""
    skills: PathSet
    """Each skill's folder, or its file and the code beside that."""
    confidential: dict[str, str]
    """The paths that no grant can open, each with what to call it in a message."""

    def __init__(self, config: Config, skill_paths: Iterable[str], code_beside_skills: Iterable[str]) -> None:
        real = cache(os.path.realpath)  # Thousands of skills share a few parent folders.

        def real_but_last(path: str) -> str:
            """The path with links resolved in its folder, but not in its own name."""
            return os.path.join(real(os.path.dirname(path)), os.path.basename(path))

        self.workspace = real(config.workspace)
        self.lock_file = real(config.lock_file)
        self.roots = PathSet(map(real, config.roots))

        skills = [real_but_last(path) for path in code_beside_skills]
        for path in skill_paths:
            skills.append(real(path) if os.path.islink(path) else real_but_last(path))
        self.skills = PathSet(skills)

        self.confidential = {}
        for path, description in _confidential_files(config).items():
            self.confidential[real(path)] = description
            # If it is a link, replacing the link is as bad as changing what it leads to.
            self.confidential[real_but_last(path)] = description

    @cached_property
    def private(self) -> PathSet:
        """What is closed to a skill unless it is granted, or is the skill's own."""
        paths = {self.workspace, *self.roots, *self.skills}
        for path, description in self.confidential.items():
            # A config that is missing can be left out, since one that appears brings a new catalog with it.
            if description != _CONFIG or os.path.lexists(path):
                paths.add(path)
        return PathSet(paths)

    @cached_property
    def above_private(self) -> PathSet:
        """The folders that have something private below them, and so cannot be opened whole."""
        folders = []
        for parent in {os.path.dirname(path) for path in self.private}:
            folders += ancestors(parent)
        return PathSet(folders)


def _confidential_files(config: Config) -> dict[str, str]:
    # Each place where a config is looked for counts: a skill must not be able to put one there.
    files = dict.fromkeys(config.source.candidates, _CONFIG)
    files[config.state] = "the state folder"
    files |= dict.fromkeys(secret_files(config), "a secret file")
    return files
