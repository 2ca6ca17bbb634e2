"""Fills in the variables in a client's entry, such as `${env:TOKEN}`, as that client would."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

from skillrack import limits
from skillrack.clients.user_folders import UserFolders
from skillrack.paths import absolute_path
from skillrack.problems import ProblemError, read_text

# Each syntax is a pattern whose group `name` is a variable's name. `kind` is the part before a colon, if it has one.
EDITOR = re.compile(r"\$\{(?:(?P<kind>env|input|file|command|config):)?(?P<name>[^${}]+)\}")
BRACES = re.compile(r"\$\{(?P<name>\w+)(?::-(?P<default>[^}]*))?\}")
SHELL = re.compile(r"\$(?P<brace>\{)?(?P<name>[A-Za-z_]\w*)(?(brace)(?::-(?P<default>[^}]*))?\})")
OPENCODE = re.compile(r"\{(?P<kind>env|file):(?P<name>[^{}]+)\}")

_PROJECT_VARIABLES = ("workspaceFolder", "workspaceRoot", "CLAUDE_PROJECT_DIR")


@dataclass(frozen=True, repr=False)
class Value:
    """A text from an entry, with its variables filled in. It may be a token."""

    text: str
    filled: tuple[str, ...] = ()
    """The variables that were read from the environment or from a file, as they were written."""
    missing: tuple[str, ...] = ()
    """The variables that have no value here. They are still in `text`."""


@dataclass(frozen=True)
class Variables:
    """What the variables of one entry stand for."""

    syntax: re.Pattern[str] | None
    """None for a client that has no variables."""
    user: UserFolders
    file_folder: str
    """The folder of the client's file."""
    project: str
    """The folder that stands for the open project."""

    def fill(self, text: str) -> Value:
        if self.syntax is None:
            return Value(text)
        filled = []
        missing = []

        def replacement(match: re.Match[str]) -> str:
            parts = match.groupdict()
            predefined = self._predefined().get(parts["name"])
            if predefined and not parts.get("kind"):
                return predefined
            value = self._look_up(parts.get("kind"), parts["name"])
            if value:
                filled.append(match[0])
                return value
            if parts.get("default") is not None:
                return parts["default"]
            missing.append(match[0])
            return match[0]

        text = self.syntax.sub(replacement, text)
        return Value(text, tuple(filled), tuple(missing))

    def from_environment(self, name: str, prefix: str = "") -> Value:
        """The value of an environment variable that an entry names with a key of its own, after `prefix`."""
        written = f"${name}"
        value = self.user.environ.get(name)
        if value:
            return Value(prefix + value, filled=(written,))
        return Value(prefix + written, missing=(written,))

    def _predefined(self) -> Mapping[str, str]:
        return {
            **dict.fromkeys(_PROJECT_VARIABLES, self.project),
            "workspaceFolderBasename": os.path.basename(self.project),
            "userHome": self.user.home,
            "pathSeparator": os.sep,
            "/": os.sep,
        }

    def _look_up(self, kind: str | None, name: str) -> str | None:
        if kind in (None, "env"):
            return self.user.environ.get(name)
        if kind != "file":  # Only the client knows the others, such as what the user typed for an `input`.
            return None
        try:
            return read_text(absolute_path(name, self.file_folder), limits.SECRET_BYTES).strip()
        except ProblemError:
            return None
