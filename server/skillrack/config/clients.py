"""Where MCP clients keep their lists of servers."""

import glob
import os
import sys

import platformdirs

from skillrack import limits

CLIENTS = ("claude-desktop", "claude-code", "cursor", "vscode")
# Claude Code keeps its history in the same file.
FILE_BYTES = 256 * limits.MIB


def client_file(client: str) -> str:
    home = os.path.expanduser("~")
    if client == "claude-code":
        return os.path.join(os.environ.get("CLAUDE_CONFIG_DIR") or home, ".claude.json")
    if client == "cursor":
        return os.path.join(home, ".cursor", "mcp.json")
    settings = platformdirs.user_config_dir(roaming=True)
    if client == "vscode":
        return os.path.join(settings, "Code", "User", "mcp.json")
    if sys.platform == "win32":  # The Store's build reads a folder of its own.
        packages = os.path.join(glob.escape(platformdirs.user_config_dir()), "Packages", "Claude_*")
        settings = next(iter(glob.glob(os.path.join(packages, "LocalCache", "Roaming"))), settings)
    return os.path.join(settings, "Claude", "claude_desktop_config.json")


def servers_key(client: str) -> str:
    return "servers" if client == "vscode" else "mcpServers"
