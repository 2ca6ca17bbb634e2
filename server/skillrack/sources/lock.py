"""skillrack.lock, which lies beside the config and records where each added skill came from."""

import os
import tomllib

import tomlkit
from pydantic import Field

from skillrack import limits
from skillrack.config.source import Config
from skillrack.files import replace_text
from skillrack.models import Model, SkillName
from skillrack.problems import BadValue, Problem, ProblemError, SourceError, did_you_mean, line_of_keys, read_text

_HEADER = "# Written by `skillrack add`. With no arguments, that command restores these skills.\n\n"


class Locked(Model):
    """One added skill."""

    source: str
    ref: str | None = None
    """The branch, tag or commit that `update` follows. By default, the source's main branch."""
    commit: str | None = None
    path: str
    """Its folder in the source."""
    hash: str
    """Of its files as they were added."""


class _LockFile(Model):
    skills: dict[SkillName, Locked] = Field(default_factory=dict)


def read_lock(config: Config) -> dict[str, Locked]:
    """The added skills by name. Raises `ProblemError`."""
    path = config.lock_file
    if not os.path.exists(path):
        return {}
    text = read_text(path, limits.CONFIG_BYTES)
    try:
        return dict(_LockFile.checked(tomllib.loads(text)).skills)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ProblemError(Problem(path, None, f"not valid TOML: {error}. Mend it, or delete it.")) from None
    except BadValue as bad:
        raise ProblemError(Problem(path, line_of_keys(text, bad.key_path), bad.reason)) from None


def locked_named(name: str, config: Config) -> Locked:
    """The entry of one added skill. Raises `SourceError` if there is none."""
    entries = read_lock(config)
    if name not in entries:
        advice = did_you_mean(name, entries)
        raise SourceError(
            f'"{name}" is not among the skills that `skillrack add` has put in {config.lock_file}. {advice}'
        )
    return entries[name]


def record(name: str, locked: Locked | None, config: Config) -> None:
    """Write a skill's entry or, with None, remove it."""
    entries = read_lock(config) | {name: locked}
    tables = {key: entry.model_dump(exclude_none=True) for key, entry in sorted(entries.items()) if entry}
    replace_text(config.lock_file, _HEADER + tomlkit.dumps({"skills": tables}))


def folder_of(name: str, config: Config) -> str:
    """Where an added skill is, or would be put. The lock does not say, so that no lock can point at other files."""
    if not config.roots:
        raise ProblemError(Problem(config.file, None, 'there is no skills folder. Write skills = ["skills"].'))
    return os.path.join(config.roots[0], name)
