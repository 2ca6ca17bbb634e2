"""Writes an imported skill's manifest, and changes one that is still as it was written."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from skillrack.files import replace_text

MANIFEST_NAME = "skill.yaml"
_HEADER = "# Written by `skillrack import`. After a change to `permissions`, run `skillrack grant`.\n"


def write_manifest(folder: str, manifest: dict[str, Any]) -> None:
    os.makedirs(folder, exist_ok=True)
    Path(folder, MANIFEST_NAME).write_text(_as_yaml(manifest), encoding="utf-8", newline="")


def set_list(folder: str, section: str, key: str, items: Sequence[str]) -> bool:
    """Set a list in the manifest. Returns False, and changes nothing, if a user's comments would be lost."""
    path = Path(folder, MANIFEST_NAME)
    try:
        text = path.read_text(encoding="utf-8")
        manifest = yaml.safe_load(text)
    except (OSError, ValueError, yaml.YAMLError):
        return False
    if _as_yaml(manifest) != text:
        return False
    manifest.setdefault(section, {})[key] = list(items)
    replace_text(str(path), _as_yaml(manifest))
    return True


def _as_yaml(manifest: dict[str, Any]) -> str:
    return _HEADER + yaml.safe_dump(manifest, sort_keys=False, allow_unicode=True, width=120)
