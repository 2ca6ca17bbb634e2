"""A rack with one starter skill, for tests that make many calls to it."""

import shutil
from contextlib import contextmanager

import tomlkit

from harness import PROJECT
from skillrack.testing import open_rack


@contextmanager
def starter_rack(folder, skill):
    """Yields the rack and its workspace. `skill` is a path below the project's `skills`."""
    name = skill.rpartition("/")[2]
    shutil.copytree(PROJECT / "skills" / skill, folder / "skills" / name)
    workspace = folder / "work"
    workspace.mkdir()
    grant = {"path": f"skills/{name}", "read": ["${workspace}"]}
    config = {"state": "state", "skills": ["skills"], "workspace": "work", "grants": {name: grant}}
    (folder / "skillrack.toml").write_text(tomlkit.dumps(config))
    with open_rack(folder / "skillrack.toml") as rack:
        yield rack, workspace
