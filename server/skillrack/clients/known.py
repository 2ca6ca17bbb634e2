"""The MCP clients that skillrack can set up: where each lists its servers, and what an entry looks like there."""

import glob
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from skillrack import limits

# Claude Code keeps its history in the same file.
FILE_BYTES = 256 * limits.MIB

Syntax = Literal["json", "jsonc", "toml"]
"""`jsonc` is JSON with comments and trailing commas."""


@dataclass(frozen=True)
class UserFolders:
    """The folders in which one user's programs keep their settings."""

    platform: str
    home: str
    environ: Mapping[str, str]

    @classmethod
    def current(cls) -> Self:
        return cls(sys.platform, os.path.expanduser("~"), os.environ)

    def in_home(self, *parts: str) -> str:
        return os.path.join(self.home, *parts)

    def variable(self, name: str, default: str) -> str:
        """The path in an environment variable, or `default` if the variable is unset or blank."""
        value = self.environ.get(name, "")
        return value if value.strip() else default

    @property
    def xdg_config(self) -> str:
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


@dataclass(frozen=True)
class Client:
    """One client's config file, and the shape of a server's entry in it."""

    find_file: Callable[[UserFolders], str]
    syntax: Syntax = "json"
    servers_key: str = "mcpServers"
    entry_type: str | None = None
    """The entry's `type`, for a client that wants one."""
    has_args_key: bool = True
    """If not, `command` is a list that holds the arguments too."""
    remote_keys: tuple[str, ...] = ()
    """This client's own keys for a remote server, besides `type`, `url` and `headers`."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Keys that an entry gets unless the user has set them."""
    note: str = ""
    """What the user should know once the entry is added."""

    def entry(self, command: Sequence[str]) -> dict[str, Any]:
        """The entry that starts a command line."""
        entry: dict[str, Any] = {}
        if self.entry_type:
            entry["type"] = self.entry_type
        if self.has_args_key:
            entry["command"] = command[0]
            entry["args"] = list(command[1:])
        else:
            entry["command"] = list(command)
        return {**entry, **self.defaults}

    def merged(self, present: Mapping[str, Any], entry: Mapping[str, Any]) -> dict[str, Any]:
        """`entry`, with the keys that the user added, such as `env`, and without those of a remote server."""
        dropped = ("type", "url", "headers", *self.remote_keys)
        kept = {key: value for key, value in present.items() if key not in dropped}
        chosen = {key: value for key, value in present.items() if key in self.defaults}
        return {**kept, **entry, **chosen}

    def command_of(self, entry: object) -> list[str]:
        """The command line that an entry starts. It is empty for a remote or malformed entry."""
        if not isinstance(entry, dict):
            return []
        command = entry.get("command")
        arguments = entry.get("args", [])
        if self.has_args_key and isinstance(arguments, list):
            command = [command, *arguments]
        if isinstance(command, list) and all(isinstance(word, str) for word in command):
            return command
        return []


def _claude_desktop(user: UserFolders) -> str:
    settings = user.settings
    if user.platform == "win32":
        # The Store's build reads a folder of its own.
        local = user.variable("LOCALAPPDATA", user.in_home("AppData", "Local"))
        pattern = os.path.join(glob.escape(local), "Packages", "Claude_*", "LocalCache", "Roaming")
        settings = min(glob.glob(pattern), default=settings)
    return os.path.join(settings, "Claude", "claude_desktop_config.json")


def _claude_code(user: UserFolders) -> str:
    return os.path.join(user.variable("CLAUDE_CONFIG_DIR", user.home), ".claude.json")


def _cursor(user: UserFolders) -> str:
    return user.in_home(".cursor", "mcp.json")


def _vscode(user: UserFolders) -> str:
    return os.path.join(user.settings, "Code", "User", "mcp.json")


def _codex(user: UserFolders) -> str:
    return os.path.join(user.variable("CODEX_HOME", user.in_home(".codex")), "config.toml")


def _gemini(user: UserFolders) -> str:
    return os.path.join(user.variable("GEMINI_CLI_HOME", user.home), ".gemini", "settings.json")


def _opencode(user: UserFolders) -> str:
    # It follows XDG on every platform. It merges both files, and opencode.jsonc wins.
    file = os.path.join(user.xdg_config, "opencode", "opencode.jsonc")
    if not os.path.exists(file):
        file = os.path.join(user.xdg_config, "opencode", "opencode.json")
    return user.variable("OPENCODE_CONFIG", file)


def _windsurf(user: UserFolders) -> str:
    return user.in_home(".codeium", "windsurf", "mcp_config.json")


def _zed(user: UserFolders) -> str:
    if user.platform == "win32":
        return os.path.join(user.settings, "Zed", "settings.json")
    if user.platform == "darwin":
        return user.in_home(".config", "zed", "settings.json")
    return os.path.join(user.variable("FLATPAK_XDG_CONFIG_HOME", user.xdg_config), "zed", "settings.json")


_CODEX = Client(
    _codex,
    "toml",
    "mcp_servers",
    # Codex refuses its whole config if a local server has one of these.
    remote_keys=(
        "auth",
        "bearer_token",
        "bearer_token_env_var",
        "env_http_headers",
        "http_headers",
        "http_headers_helper",
        "http_headers_helper_env_vars",
        "oauth",
        "oauth_resource",
    ),
    # Codex waits only a second for an optional server, and then asks the model without its tools.
    defaults={"required": True},
    note="With `required = true` in the entry, Codex waits for skillrack, and stops if skillrack cannot start.",
)

CLIENTS_BY_NAME: Mapping[str, Client] = {
    "claude-desktop": Client(_claude_desktop),
    "claude-code": Client(_claude_code, entry_type="stdio"),
    "cursor": Client(_cursor),
    "vscode": Client(_vscode, servers_key="servers", entry_type="stdio"),
    "codex": _CODEX,
    "gemini": Client(_gemini, "jsonc", remote_keys=("httpUrl", "oauth")),
    "opencode": Client(_opencode, "jsonc", "mcp", entry_type="local", has_args_key=False, remote_keys=("oauth",)),
    "windsurf": Client(_windsurf, remote_keys=("serverUrl",)),
    "zed": Client(_zed, "jsonc", "context_servers", remote_keys=("oauth",)),
}
CLIENTS = tuple(CLIENTS_BY_NAME)


def client_file(client: str) -> str:
    """The path of the named client's config file, for the current user."""
    return CLIENTS_BY_NAME[client].find_file(UserFolders.current())


def servers_key(client: str) -> str:
    """The key under which the named client lists its servers."""
    return CLIENTS_BY_NAME[client].servers_key
