"""Refuses file permissions that would undo all the others, even if the operator has granted them.

Examples are reading the server's own state, and writing to a skill's code.
"""

import os

from skillrack.catalog.catalog import Catalog
from skillrack.catalog.protected_paths import ProtectedPaths
from skillrack.config.source import Config
from skillrack.config.spelling import is_in
from skillrack.models import Permissions
from skillrack.paths import ancestors
from skillrack.platforms.paths import interpreter_paths
from skillrack.problems import Problem
from skillrack.skills.skill import Skill


def exposures(catalog: Catalog) -> list[Problem]:
    """Return a problem for the workspace if it cannot be granted, and for each skill that asks for a refused path."""
    problems = []
    problem = workspace_problem(catalog)
    if problem:
        problems.append(problem)
    for skill in catalog.holders.values():
        reason = refusal(skill, catalog)
        if reason:
            problems.append(Problem(skill.path, None, f"{reason}.", skill.name))
    return problems


def workspace_problem(catalog: Catalog) -> Problem | None:
    """Return a problem if the workspace overlaps something that skills must not read."""
    config = catalog.config
    if config.settings.sandbox == "off":
        return None
    protected = catalog.protected_paths
    harm = exposure(protected.workspace, protected, writes=False)
    if not harm:
        return None
    reason = f"the workspace {config.workspace} {harm}, so it cannot be granted. Give it a folder of its own."
    return Problem(config.file, None, reason)


def refusal(skill: Skill, catalog: Catalog) -> str | None:
    """Say why the paths that a skill asks for cannot be opened to it, or return None if they can."""
    return refusal_of(skill.manifest.permissions, skill.folder, catalog)


def refusal_of(permissions: Permissions, folder: str, catalog: Catalog) -> str | None:
    """Like `refusal`, for any permissions of the skill in a folder."""
    config = catalog.config
    if config.settings.sandbox == "off":
        return None
    for kind, paths in (("read", permissions.read), ("write", permissions.write)):
        for path in paths:
            real_path = config.resolve(path, folder)
            harm = exposure(real_path, catalog.protected_paths, writes=kind == "write")
            if not harm:
                harm = _symlink_escape(config.locate(path, folder), real_path, folder, config)
            if harm:
                return f"{kind} {path} {harm}. Choose a narrower path"
    return None


def exposure(path: str, protected: ProtectedPaths, *, writes: bool) -> str | None:
    """Say what harm it would do to open this real path to a skill, or return None if there is none."""
    for confidential_path, description in protected.confidential.items():
        if _overlap(path, confidential_path):
            return f"would expose {description}, {confidential_path}"
    if _overlap(path, "/proc"):
        return "would expose the server's environment"
    if not writes:
        return None
    code_paths = (
        *protected.roots,
        *protected.skills,
        protected.lock_file,
        *interpreter_paths(),
        *_installer_settings(),
    )
    for code_path in code_paths:
        if _overlap(path, code_path):
            return f"would make code writable, in {code_path}"
    return None


def writable_folders(config: Config) -> set[str]:
    """Return the real paths of the workspace, and of all that any skill is granted to write."""
    folders = {os.path.realpath(config.workspace)}
    for grant in config.settings.grants.values():
        folders.update(config.resolve(writable) for writable in grant.write)
    return folders


def _installer_settings() -> list[str]:
    """Return the paths of uv's and npm's settings. They count as code, because they say where packages come from."""
    config_home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    paths = (os.path.join(config_home, "uv"), os.path.expanduser("~/.npmrc"))
    return [os.path.realpath(path) for path in paths]


def _symlink_escape(path: str, real_path: str, skill_folder: str, config: Config) -> str | None:
    """Say so if a path enters an untrusted folder and then leaves it through a symlink.

    A folder is untrusted if skills or their authors can put a link in it. Such a link must not decide what a
    grant means. `path` is absolute, with its links not yet followed.
    """
    untrusted_folders = writable_folders(config) | {os.path.realpath(skill_folder)}
    for parent in ancestors(path)[1:]:
        real_parent = os.path.realpath(parent)
        for folder in untrusted_folders:
            if is_in(real_parent, folder) and not is_in(real_path, folder):
                return f"leads out of {folder} through a symlink, to {real_path}"
    return None


def _overlap(first: str, second: str) -> bool:
    """Whether either path is the other or lies below it."""
    return is_in(first, second) or is_in(second, first)
