"""Lists the servers in a client's file, with the project that each is for and whether it is switched on."""

import os
from dataclasses import dataclass, field
from typing import Any

from skillrack.clients.client_file import ClientFile
from skillrack.clients.user_folders import UserFolders

_FILES_IN_A_PROJECT = (".mcp.json", "opencode.json", "opencode.jsonc")
_FOLDERS_IN_A_PROJECT = (".vscode", ".cursor", ".gemini", ".codex", ".zed")


@dataclass(frozen=True)
class Listed:
    """One server, as a client's file has it."""

    key_path: tuple[str, ...]
    """Where it is in the file."""
    settings: Any = field(repr=False)
    project: str | None
    """The folder of the only project that has it. None if all do."""
    is_off: bool

    @property
    def name(self) -> str:
        return self.key_path[-1]

    @property
    def label(self) -> str:
        """What to call it in a message. Several projects in one file may have a server of the same name."""
        if self.key_path[0] == "projects":
            return f"{self.name} (of {self.project})"
        return self.name


def listed_servers(file: ClientFile, user: UserFolders) -> list[Listed]:
    """The file's own servers, and then those that Claude Code keeps there for single projects."""
    servers_key = file.client.servers_key
    project = _project_of_file(file, user)
    servers = []
    for name, settings in file.servers.items():
        is_off = says_off(settings) or _is_excluded(name, file)
        servers.append(Listed((servers_key, name), settings, project, is_off))

    for folder, project_settings in _table(file.document.get("projects")).items():
        switched_off = _table(project_settings).get("disabledMcpServers")
        for name, settings in _table(_table(project_settings).get(servers_key)).items():
            is_off = says_off(settings) or _lists(switched_off, name)
            servers.append(Listed(("projects", folder, servers_key, name), settings, folder, is_off))
    return servers


def _project_of_file(file: ClientFile, user: UserFolders) -> str | None:
    """The project that a file belongs to, going by where it lies. None for the user's own file."""
    if os.path.realpath(file.path) == os.path.realpath(file.client.find_file(user)):
        return None
    folder, file_name = os.path.split(file.path)
    if os.path.basename(folder) in _FOLDERS_IN_A_PROJECT:
        return os.path.dirname(folder)
    if file_name in _FILES_IN_A_PROJECT:
        return folder
    return None


def says_off(settings: object) -> bool:
    """Whether an entry's own keys switch it off."""
    return _table(settings).get("enabled") is False or _table(settings).get("disabled") is True


def _is_excluded(name: str, file: ClientFile) -> bool:
    """Whether Gemini's lists under `mcp` switch a server off."""
    lists = _table(file.document.get("mcp"))
    allowed = lists.get("allowed")
    if isinstance(allowed, list) and name not in allowed:
        return True
    return _lists(lists.get("excluded"), name)


def _lists(names: object, name: str) -> bool:
    return isinstance(names, list) and name in names


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
