"""Folders whose manifests name a program, and the server of fake_server.py as a skill."""

import json
import shutil

import yaml

from harness import PROJECT

SCHEMA = {"type": "object", "properties": {"do": {"type": "string"}, "value": {}}}


def program_skill(home, folder, /, **manifest):
    text = yaml.safe_dump({"description": "A skill for a test.", **manifest}, sort_keys=False, allow_unicode=True)
    return home.write(f"skills/{folder}/skill.yaml", text).parent


def tool(name, **definition):
    return {"name": name, "description": f"The tool {name}.", "inputSchema": SCHEMA, **definition}


def set_server(home, *tools, **habits):
    """Say what the fake server lists from now on, and how it behaves."""
    home.write("work/server.json", json.dumps({"tools": tools or [tool("act")], **habits}))


def fake_server(home, folder="fake", /, *, server=None, env=None, config=None, grant=None, **manifest):
    """Add the fake server as a skill, granted what it needs to read its settings."""
    if not (home.work / "server.json").exists():
        set_server(home)
    (home.skills / folder).mkdir(exist_ok=True)
    shutil.copy(PROJECT / "tests/fake_server.py", home.skills / folder)
    reads = {"read": ["${workspace}"]}
    home.config(**{"grants": {folder: reads | (grant or {})}, **(config or {})})
    return program_skill(
        home,
        folder,
        server={"command": ["python", "fake_server.py"], **(server or {})},
        env={"SETTINGS": "${workspace}/server.json", **(env or {})},
        permissions=reads,
        **manifest,
    )
