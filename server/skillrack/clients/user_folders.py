"""Finds the folders in which a user's programs keep their settings, on each platform."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from skillrack.platforms.current import platform_name


@dataclass(frozen=True)
class UserFolders:
    """One user's folders. It is plain data, so that a test can describe a user of another platform."""

    platform: str
    """A value of `sys.platform`."""
    home: str
    environ: Mapping[str, str]

    @classmethod
    def current(cls) -> Self:
        return cls(platform_name(), os.path.expanduser("~"), os.environ)

    def in_home(self, *parts: str) -> str:
        return os.path.join(self.home, *parts)

    def variable(self, name: str, default: str) -> str:
        """The path in an environment variable, or `default` if the variable is unset or blank."""
        value = self.environ.get(name, "")
        if not value.strip():
            return default
        return value

    @property
    def xdg_config(self) -> str:
        """The folder for settings by the XDG convention, which some programs follow on every platform."""
        return self.variable("XDG_CONFIG_HOME", self.in_home(".config"))

    @property
    def settings(self) -> str:
        """The platform's own folder for settings.

        platformdirs would honour XDG_CONFIG_HOME on macOS, which desktop applications do not.
        """
        if self.platform == "win32":
            return self.variable("APPDATA", self.in_home("AppData", "Roaming"))
        if self.platform == "darwin":
            return self.in_home("Library", "Application Support")
        return self.xdg_config
