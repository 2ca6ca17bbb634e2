"""File grants that are refused even though the operator gave them, because they would undo all the others."""

import os

from skillrack.catalog.catalog import Catalog
from skillrack.catalog.protected_paths import ProtectedPaths
from skillrack.config.source import Config
from skillrack.config.spelling import fold
from skillrack.paths import ancestors, is_within
from skillrack.platforms.paths import interpreter_paths
from skillrack.problems import Problem
from skillrack.skills.skill import Skill


def exposure(path: str, places: ProtectedPaths, *, writes: bool) -> str | None:
    """What is wrong with opening this real path to a skill."""

    def overlaps(other: str) -> bool:
        return _is_in(path, other) or _is_in(other, path)

    for other, what in places.confidential.items():
        if overlaps(other):
            return f"would expose {what}, {other}"
    if overlaps("/proc"):
        return "would expose the server's environment"
    for other in (*places.roots, *places.skills, *interpreter_paths(), _uv_settings()) if writes else ():
        if overlaps(other):
            return f"would make code writable, in {other}"
    return None


def _is_in(path: str, folder: str) -> bool:
    """Whether a path is the folder or lies below it, however each is spelled."""
    return is_within(fold(path), fold(folder))


def _uv_settings() -> str:
    """They say where packages come from."""
    return os.path.realpath(os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "uv"))


def refusal(skill: Skill, catalog: Catalog) -> str | None:
    """Why the paths that a skill asks for cannot be opened to it."""
    config, asked = catalog.config, skill.manifest.permissions
    if config.settings.sandbox == "off":
        return None
    for kind, paths in (("read", asked.read), ("write", asked.write)):
        for path in paths:
            real = config.resolve(path, skill.folder)
            why = exposure(real, catalog.protected_paths, writes=kind == "write")
            if why := why or _escape(config.locate(path, skill.folder), real, skill, config):
                return f"{kind} {path} {why}. Choose a narrower path"
    return None


def _escape(written: str, real: str, skill: Skill, config: Config) -> str | None:
    """Where skills or their authors can put a link, a link must not decide what a grant means."""
    writable = (config.resolve(path) for grant in config.settings.grants.values() for path in grant.write)
    untrusted = {os.path.realpath(config.workspace), os.path.realpath(skill.folder), *writable}
    for step in ancestors(written)[1:]:
        for folder in untrusted:
            if _is_in(os.path.realpath(step), folder) and not _is_in(real, folder):
                return f"leads out of {folder} through a symlink, to {real}"
    return None


def workspace_problem(catalog: Catalog) -> Problem | None:
    config = catalog.config
    why = config.settings.sandbox != "off" and exposure(
        catalog.protected_paths.workspace, catalog.protected_paths, writes=False
    )
    reason = f"the workspace {config.workspace} {why}, so it cannot be granted. Give it a folder of its own."
    return Problem(config.file, None, reason) if why else None


def exposures(catalog: Catalog) -> list[Problem]:
    """The workspace, if it cannot be granted, and each skill that asks for what cannot be."""
    refusals = ((skill, refusal(skill, catalog)) for skill in catalog.skills.values())
    found = (Problem(skill.path, None, f"{why}.", skill.name) for skill, why in refusals if why)
    return [*filter(None, [workspace_problem(catalog)]), *found]
