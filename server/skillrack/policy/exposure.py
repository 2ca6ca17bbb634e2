"""Refuses file permissions that would undo all the others, even if the operator has granted them.

Examples are reading the server's own state, and writing to a skill's code.
"""

import os

from skillrack.catalog.catalog import Catalog
from skillrack.catalog.protected_paths import ProtectedPaths
from skillrack.config.source import Config
from skillrack.config.spelling import fold
from skillrack.paths import ancestors, is_within
from skillrack.platforms.paths import interpreter_paths
from skillrack.problems import Problem
from skillrack.skills.skill import Skill


def exposures(catalog: Catalog) -> list[Problem]:
    """Return a problem for the workspace if it cannot be granted, and for each skill that asks for a refused path."""
    problems = []
    problem = workspace_problem(catalog)
    if problem:
        problems.append(problem)
    for skill in catalog.skills.values():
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
    config = catalog.config
    if config.settings.sandbox == "off":
        return None
    asked = skill.manifest.permissions
    for kind, paths in (("read", asked.read), ("write", asked.write)):
        for path in paths:
            real_path = config.resolve(path, skill.folder)
            harm = exposure(real_path, catalog.protected_paths, writes=kind == "write")
            if not harm:
                harm = _symlink_escape(config.locate(path, skill.folder), real_path, skill, config)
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
    code_paths = (*protected.roots, *protected.skills, *interpreter_paths(), _uv_settings_folder())
    for code_path in code_paths:
        if _overlap(path, code_path):
            return f"would make code writable, in {code_path}"
    return None


def _uv_settings_folder() -> str:
    """Return the folder of uv's settings. They count as code, because they say where packages come from."""
    config_home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return os.path.realpath(os.path.join(config_home, "uv"))


def _symlink_escape(path: str, real_path: str, skill: Skill, config: Config) -> str | None:
    """Say so if a path enters an untrusted folder and then leaves it through a symlink.

    A folder is untrusted if skills or their authors can put a link in it. Such a link must not decide what a
    grant means. `path` is absolute, with its links not yet followed.
    """
    untrusted_folders = {os.path.realpath(config.workspace), os.path.realpath(skill.folder)}
    for grant in config.settings.grants.values():
        untrusted_folders.update(config.resolve(writable) for writable in grant.write)
    for parent in ancestors(path)[1:]:
        real_parent = os.path.realpath(parent)
        for folder in untrusted_folders:
            if _is_in(real_parent, folder) and not _is_in(real_path, folder):
                return f"leads out of {folder} through a symlink, to {real_path}"
    return None


def _overlap(first: str, second: str) -> bool:
    """Whether either path is the other or lies below it."""
    return _is_in(first, second) or _is_in(second, first)


def _is_in(path: str, folder: str) -> bool:
    """Whether a path is the folder or lies below it, however each is spelled."""
    return is_within(fold(path), fold(folder))
