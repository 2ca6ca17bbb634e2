"""What an MCP bundle holds: a manifest, a uv project that depends on skillrack's wheel, and a script to start it.

A bundle is a zip file that Claude Desktop installs. Its format is described in
MANIFEST.md of github.com/modelcontextprotocol/mcpb.
"""

import hashlib
import json
import os
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import tomlkit
from packaging.utils import parse_wheel_filename

from skillrack.cli.bundle_wheel import write_own_wheel

# The versions that the tests run on. Unbounded, uv would fetch the newest, for which some packages have no wheel yet.
_PYTHONS = ">=3.11,<3.14"

_SCRIPT_NAME = "start.py"
_SCRIPT = "from skillrack.cli.bundle_start import start\n\nstart()\n"

# The settings that Desktop asks the user for, and passes as flags to bundle_start.py. The defaults are applied there,
# since Desktop would not expand ${HOME} in a default given here.
_SETTINGS = {
    "skills": {
        "type": "directory",
        "title": "Skills folder",
        "description": "The folder that holds your skills. If empty, skillrack/skills in your home folder, "
        "or what the config file says.",
    },
    "workspace": {
        "type": "directory",
        "title": "Workspace",
        "description": "The folder whose files skills may be granted. If empty, skillrack/work in your home folder, "
        "or what the config file says.",
    },
    "config": {
        "type": "file",
        "title": "Config file",
        "description": "Your skillrack.toml, which holds the grants. If you have none, leave this empty: "
        "one is made in the skillrack folder of your home folder.",
    },
}


def write_bundle(path: str) -> None:
    """Write the bundle. A file that is already there is replaced only once the new one is whole."""
    with tempfile.TemporaryDirectory(dir=os.path.dirname(path), prefix=".skillrack-") as scratch:
        wheel = write_own_wheel(Path(scratch))
        version = str(parse_wheel_filename(wheel.name)[1])
        content = wheel.read_bytes()
        # The wheel's path holds its hash. If this bundle is unpacked over another build of the same version, a new
        # wheel at the old path would not match the hash that uv has locked.
        digest = hashlib.sha256(content).hexdigest()[:12]
        wheel_path = f"wheels/{digest}/{wheel.name}"
        draft = os.path.join(scratch, "draft.mcpb")
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("manifest.json", json.dumps(_manifest(version), indent=2) + "\n")
            archive.writestr("pyproject.toml", tomlkit.dumps(_pyproject(version, wheel_path)))
            archive.writestr(_SCRIPT_NAME, _SCRIPT)
            archive.writestr(wheel_path, content)
        os.replace(draft, path)


def _manifest(version: str) -> dict[str, Any]:
    """The bundle's manifest.json: how Desktop starts the server, and which settings it asks the user for."""
    arguments = ["run", "--directory", "${__dirname}", _SCRIPT_NAME]
    settings = {}
    for name, setting in _SETTINGS.items():
        arguments.append(f"--{name}=${{user_config.{name}}}")
        settings[name] = {**setting, "required": False, "default": ""}
    return {
        "manifest_version": "0.4",
        "name": "skillrack",
        "version": version,
        "description": "Turns the folders in your skills folder into tools.",
        "author": {"name": "The skillrack project"},
        "server": {"type": "uv", "entry_point": _SCRIPT_NAME, "mcp_config": {"command": "uv", "args": arguments}},
        "tools_generated": True,
        "prompts_generated": True,
        "user_config": settings,
        # No `runtimes`: with it Desktop asks for a Python on the machine, though uv brings its own.
        "compatibility": {"platforms": ["darwin", "linux", "win32"]},
    }


def _pyproject(version: str, wheel_path: str) -> dict[str, Any]:
    """The bundle's pyproject.toml.

    It names the wheel twice. uv normally uses `tool.uv.sources`, which works whatever characters the folder's path has.
    The URL in `dependencies` is for a user who has switched sources off: a bare name would then fetch whatever a
    registry calls skillrack.
    """
    return {
        "project": {
            "name": "skillrack-bundle",
            "version": version,
            "requires-python": _PYTHONS,
            "dependencies": [f"skillrack @ file:///${{PROJECT_ROOT}}/{wheel_path}"],
        },
        "tool": {"uv": {"package": False, "no-build": True, "sources": {"skillrack": {"path": wheel_path}}}},
    }
