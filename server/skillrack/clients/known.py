"""The MCP clients that skillrack can set up: where each lists its servers, and what an entry looks like there.

All of this is data about other programs' habits. Where a function asks for `user.platform`, it records where that
client keeps its file on that system. How skillrack itself differs between systems is in platforms/.

To add a client, add one entry to `CLIENTS_BY_NAME`. `install`, `import` and `doctor` take it from there.
"""

import glob
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from skillrack.clients import variables
from skillrack.clients.user_folders import UserFolders

Syntax = Literal["json", "jsonc", "toml"]
"""`jsonc` is JSON with comments and trailing commas."""

_SKILLRACK = re.compile(r"(^|[/\\])skillrack(\.exe|[@=\[].*)?$", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Client:
    """One client's config file, and the shape of a server's entry in it."""

    find_file: Callable[[UserFolders], str]
    """Gives the path of the file for one user."""
    syntax: Syntax = "json"
    servers_key: str = "mcpServers"
    """The top-level key under which the file lists its servers."""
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
    variable_syntax: re.Pattern[str] | None = None
    """How a variable is written in an entry, for a client that has any."""
    timeout_key: tuple[str, int] | None = None
    """The key that limits how long a call may take, and how many of its units make a second."""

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
        """Lay our `entry` over the one that is `present` in the file.

        Keys that the user added, such as `env`, stay. So do their own values for `defaults`. A remote server's keys go.
        """
        remote_keys = ("type", "url", "headers", *self.remote_keys)
        merged = {key: value for key, value in present.items() if key not in remote_keys}
        merged.update(entry)
        for key in self.defaults:
            if key in present:
                merged[key] = present[key]
        return merged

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


def _claude_desktop_file(user: UserFolders) -> str:
    settings = user.settings
    if user.platform == "win32":
        # The build from the Microsoft Store reads a folder of its own, which wins if it exists.
        local = user.variable("LOCALAPPDATA", user.in_home("AppData", "Local"))
        pattern = os.path.join(glob.escape(local), "Packages", "Claude_*", "LocalCache", "Roaming")
        settings = min(glob.glob(pattern), default=settings)
    return os.path.join(settings, "Claude", "claude_desktop_config.json")


def _opencode_file(user: UserFolders) -> str:
    # OpenCode follows XDG on every platform. It merges both files, and opencode.jsonc wins.
    file = os.path.join(user.xdg_config, "opencode", "opencode.jsonc")
    if not os.path.exists(file):
        file = os.path.join(user.xdg_config, "opencode", "opencode.json")
    return user.variable("OPENCODE_CONFIG", file)


def _zed_file(user: UserFolders) -> str:
    if user.platform == "win32":
        return os.path.join(user.settings, "Zed", "settings.json")
    if user.platform == "darwin":
        return user.in_home(".config", "zed", "settings.json")
    return os.path.join(user.variable("FLATPAK_XDG_CONFIG_HOME", user.xdg_config), "zed", "settings.json")


CLIENTS_BY_NAME: Mapping[str, Client] = {
    "claude-desktop": Client(
        find_file=_claude_desktop_file,
    ),
    "claude-code": Client(
        find_file=lambda user: os.path.join(user.variable("CLAUDE_CONFIG_DIR", user.home), ".claude.json"),
        variable_syntax=variables.BRACES,
        timeout_key=("timeout", 1000),
        entry_type="stdio",
    ),
    "cursor": Client(
        find_file=lambda user: user.in_home(".cursor", "mcp.json"),
        variable_syntax=variables.EDITOR,
    ),
    "vscode": Client(
        find_file=lambda user: os.path.join(user.settings, "Code", "User", "mcp.json"),
        syntax="jsonc",
        servers_key="servers",
        variable_syntax=variables.EDITOR,
        entry_type="stdio",
    ),
    "codex": Client(
        find_file=lambda user: os.path.join(user.variable("CODEX_HOME", user.in_home(".codex")), "config.toml"),
        syntax="toml",
        servers_key="mcp_servers",
        timeout_key=("tool_timeout_sec", 1),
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
    ),
    "gemini": Client(
        find_file=lambda user: os.path.join(user.variable("GEMINI_CLI_HOME", user.home), ".gemini", "settings.json"),
        syntax="jsonc",
        remote_keys=("httpUrl", "oauth"),
        variable_syntax=variables.SHELL,
        timeout_key=("timeout", 1000),
    ),
    "opencode": Client(
        find_file=_opencode_file,
        syntax="jsonc",
        servers_key="mcp",
        entry_type="local",
        has_args_key=False,
        variable_syntax=variables.OPENCODE,
        remote_keys=("oauth",),
    ),
    "windsurf": Client(
        find_file=lambda user: user.in_home(".codeium", "windsurf", "mcp_config.json"),
        remote_keys=("serverUrl",),
        variable_syntax=variables.EDITOR,
    ),
    "zed": Client(
        find_file=_zed_file,
        syntax="jsonc",
        servers_key="context_servers",
        timeout_key=("timeout", 1),
        remote_keys=("oauth",),
    ),
}
CLIENTS = tuple(CLIENTS_BY_NAME)


def starts_skillrack(command: Sequence[str]) -> bool:
    """Whether a command line runs `skillrack serve`, as a program, a module or a package."""
    if "serve" not in command:
        return False
    return any(_SKILLRACK.search(word) for word in command[: command.index("serve")])


def client_file(client: str) -> str:
    """The path of the named client's config file, for the current user."""
    return CLIENTS_BY_NAME[client].find_file(UserFolders.current())
