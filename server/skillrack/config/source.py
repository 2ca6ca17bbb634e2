"""Finds and reads the config file."""

import os
import re
import sys
import tomllib
from dataclasses import dataclass
from functools import cached_property

import platformdirs

from skillrack import limits
from skillrack.config.settings import Settings
from skillrack.paths import absolute_path
from skillrack.problems import BadValue, Problem, ProblemError, line_of_keys, lookalike_hint, read_text

FILE_NAME = "skillrack.toml"


def default_state() -> str:
    """The state folder of a config that names none."""
    if sys.platform == "win32":
        # Not in AppData, of which a server started by the Store's build of Claude Desktop sees a private copy.
        return os.path.join(os.path.expanduser("~"), ".skillrack")
    return platformdirs.user_state_dir("skillrack", appauthor=False)


@dataclass(frozen=True)
class ConfigSource:
    """Where the config comes from: the command line's flags, as absolute paths, and the working folder."""

    cwd: str
    file: str | None = None
    skills: tuple[str, ...] = ()
    workspace: str | None = None
    candidate: str | None = None
    """A skill's folder or file that stands in for the skill of its name, with that one's grants."""

    @cached_property
    def candidates(self) -> tuple[str, ...]:
        if self.file:
            return (self.file,)
        user_folder = platformdirs.user_config_dir("skillrack", appauthor=False)
        return os.path.join(self.cwd, FILE_NAME), os.path.join(user_folder, FILE_NAME)

    def load(self) -> "Config":
        """Raises `ProblemError` for a broken file. No file at all gives the defaults."""
        for file in self.candidates:
            if os.path.exists(file):
                return Config(self, file, parse(read_text(file, limits.CONFIG_BYTES), file))
        return Config(self, self.candidates[0], Settings())


@dataclass(frozen=True)
class Config:
    source: ConfigSource
    file: str
    """The file that was read or, with none, the one that an edit would create."""
    settings: Settings

    @cached_property
    def base(self) -> str:
        return os.path.dirname(self.file)

    @cached_property
    def roots(self) -> tuple[str, ...]:
        return self.source.skills or tuple(absolute_path(root, self.base) for root in self.settings.skills)

    @cached_property
    def workspace(self) -> str:
        return self.source.workspace or absolute_path(self.settings.workspace, self.base)

    @cached_property
    def state(self) -> str:
        return absolute_path(self.settings.state or default_state(), self.base)

    @cached_property
    def log_file(self) -> str:
        return os.path.join(self.state, "calls.sqlite")

    @cached_property
    def feedback_file(self) -> str:
        return absolute_path(self.settings.search.feedback, self.base)

    def locate(self, path: str, base: str | None = None) -> str:
        """A grant's or a manifest's path, made absolute."""
        return absolute_path(path.replace("${workspace}", self.workspace, 1), base or self.base)

    def resolve(self, path: str, base: str | None = None) -> str:
        return os.path.realpath(self.locate(path, base))

    def flags(self) -> list[str]:
        """The flags that give another command this same config, from any folder."""
        flags = ["--config", self.file]
        for root in self.source.skills:
            flags += ["--skills", root]
        return [*flags, "--workspace", self.source.workspace] if self.source.workspace else flags


def parse(text: str, file: str) -> Settings:
    try:
        return Settings.checked(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        at = re.search(r"at line (\d+)", str(error))
        line = int(at[1]) if at else len(text.splitlines())
        hint = " Put Windows paths in 'single quotes'." if "\\" in text.split("\n")[line - 1] else ""
        raise ProblemError(
            Problem(file, line, f"not valid TOML: {error}.{hint or lookalike_hint(text, line)}")
        ) from None
    except RecursionError:
        raise ProblemError(Problem(file, None, "the file is nested too deeply.")) from None
    except BadValue as bad:
        raise ProblemError(Problem(file, line_of_keys(text, bad.key_path), bad.reason)) from None
