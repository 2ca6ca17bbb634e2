"""Finds and reads the config file, and makes the paths in it absolute."""

import os
import re
import tomllib
from dataclasses import dataclass
from functools import cached_property

import platformdirs

from skillrack import limits
from skillrack.config.settings import Settings
from skillrack.paths import absolute_path
from skillrack.platforms.current import conventions
from skillrack.problems import BadValue, Problem, ProblemError, line_of_keys, lookalike_hint, read_text

FILE_NAME = "skillrack.toml"


@dataclass(frozen=True)
class ConfigSource:
    """Where the config comes from: the command line's flags, as absolute paths, and the working folder."""

    cwd: str
    file: str | None = None
    """From --config."""
    skills: tuple[str, ...] = ()
    """From --skills. They replace the config's own folders."""
    workspace: str | None = None
    """From --workspace. It replaces the config's own."""
    candidate: str | None = None
    """For `skillrack replay`: a skill's folder or file to try in place of the skill of its name, with its grants."""
    debug: bool = False
    """From `skillrack call --debug`."""

    @cached_property
    def candidates(self) -> tuple[str, ...]:
        """The files that could be the config, in order. The first that exists is read."""
        if self.file:
            return (self.file,)
        user_folder = platformdirs.user_config_dir("skillrack", appauthor=False)
        return os.path.join(self.cwd, FILE_NAME), os.path.join(user_folder, FILE_NAME)

    def load(self) -> "Config":
        """Read the config, or give the defaults if there is no file. Raises `ProblemError` for a broken one."""
        for file in self.candidates:
            if os.path.exists(file):
                text = read_text(file, limits.CONFIG_BYTES)
                return Config(self, file, parse(text, file))
        return Config(self, self.candidates[0], Settings())


@dataclass(frozen=True)
class Config:
    """The settings as they were read once, and the absolute paths that follow from them and the flags."""

    source: ConfigSource
    file: str
    """The file that was read or, with none, the one that an edit would create."""
    settings: Settings

    @cached_property
    def base(self) -> str:
        """The config file's folder, from which its relative paths start."""
        return os.path.dirname(self.file)

    @cached_property
    def roots(self) -> tuple[str, ...]:
        """The folders that are searched for skills."""
        if self.source.skills:
            return self.source.skills
        return tuple(absolute_path(root, self.base) for root in self.settings.skills)

    @cached_property
    def workspace(self) -> str:
        """The folder that `${workspace}` stands for in permissions and grants."""
        return self.source.workspace or absolute_path(self.settings.workspace, self.base)

    @cached_property
    def state(self) -> str:
        """The folder in which skillrack keeps the call log, its caches and the skills' data."""
        return absolute_path(self.settings.state or conventions().default_state_folder(), self.base)

    @cached_property
    def log_file(self) -> str:
        return os.path.join(self.state, "calls.sqlite")

    @property
    def checkpoint_file(self) -> str:
        """Where the finished steps of durable runs are kept, unless the log is on PostgreSQL."""
        return os.path.join(self.state, "durable.sqlite")

    @cached_property
    def data_root(self) -> str:
        """The folder that holds each skill's data folder."""
        return os.path.join(self.state, "data")

    @cached_property
    def downloads(self) -> str:
        """The folder for installers' caches, and for sources while they are added."""
        return os.path.join(self.state, "downloads")

    @cached_property
    def lock_file(self) -> str:
        """Where `skillrack add` records the sources of skills."""
        return os.path.join(self.base, "skillrack.lock")

    @cached_property
    def feedback_file(self) -> str:
        return absolute_path(self.settings.search.feedback, self.base)

    def locate(self, path: str, base: str | None = None) -> str:
        """Make a grant's or a manifest's path absolute. A relative one starts at `base`, or the config's folder."""
        expanded = path.replace("${workspace}", self.workspace, 1)
        return absolute_path(expanded, base or self.base)

    def resolve(self, path: str, base: str | None = None) -> str:
        """Like `locate`, but with symbolic links followed."""
        return os.path.realpath(self.locate(path, base))

    @property
    def has_log(self) -> bool:
        """Whether there is a call log to read. Opening one would create it."""
        return bool(self.settings.log.url) or os.path.exists(self.log_file)

    def flags(self) -> list[str]:
        """The flags that give another command this same config, from any folder."""
        flags = ["--config", self.file]
        for root in self.source.skills:
            flags += ["--skills", root]
        if self.source.workspace:
            flags += ["--workspace", self.source.workspace]
        return flags


def parse(text: str, file: str) -> Settings:
    """Check a config's text and return its settings. Raises `ProblemError`, which names `file` and the line."""
    try:
        return Settings.checked(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise ProblemError(_syntax_problem(error, text, file)) from None
    except RecursionError:
        raise ProblemError(Problem(file, line=None, reason="the file is nested too deeply.")) from None
    except BadValue as bad:
        raise ProblemError(Problem(file, line_of_keys(text, bad.key_path), bad.reason)) from None


def _syntax_problem(error: tomllib.TOMLDecodeError, text: str, file: str) -> Problem:
    """The parser's error as a problem, with its line and a guess at the cause."""
    position = re.search(r"at line (\d+)", str(error))  # Its message names no line for an error at the very end.
    line = int(position[1]) if position else len(text.splitlines())
    line_text = text.split("\n")[line - 1]
    hint = lookalike_hint(text, line)
    if "\\" in line_text:
        hint = " Put Windows paths in 'single quotes'."
    return Problem(file, line, f"not valid TOML: {error}.{hint}")
