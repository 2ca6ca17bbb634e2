"""Groups a skill's packages into sets. Each set is installed once, into a folder that is named by its content.

A package is required if the skill's author listed it, and optional if a grant adds it. An optional package that cannot
be installed is left out, and the set's folder says why.
"""

import hashlib
import json
import os
import sys
import sysconfig
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from skillrack.config.source import Config
from skillrack.package_specs import BUN, is_npm, package_name

LEFT_OUT_FILE = ".left-out.json"


@dataclass(frozen=True)
class PackageSet:
    """Packages that are installed together. They are all from PyPI, or all from npm."""

    required: tuple[str, ...]
    optional: tuple[str, ...]
    index: str | None
    """The URL of the index or registry, if the config names one."""
    folder: str

    @property
    def specs(self) -> tuple[str, ...]:
        return self.required + self.optional

    @property
    def is_npm(self) -> bool:
        return is_npm(self.specs[0])

    def is_installed(self) -> bool:
        return os.path.isdir(self.folder)

    def left_out(self) -> dict[str, str]:
        """By spec, why each optional package is missing from the installed set."""
        try:
            reasons: dict[str, str] = json.loads(Path(self.folder, LEFT_OUT_FILE).read_bytes())
        except (OSError, ValueError):
            return {}
        return reasons


def package_sets(required: Iterable[str], optional: Iterable[str], config: Config) -> tuple[PackageSet, ...]:
    """The sets that hold these normalized specs: one for Python, one for npm and one for Bun, as far as needed.

    Bun is large, and in a set of its own all skills share it.
    """
    required = set(required)
    groups: dict[str, list[str]] = {}
    for spec in sorted(required.union(optional)):
        groups.setdefault(_group_of(spec), []).append(spec)
    return tuple(_make_set(specs, required, config) for specs in groups.values())


def _group_of(spec: str) -> str:
    if not is_npm(spec):
        return "python"
    if package_name(spec) == BUN:
        return "bun"
    return "npm"


def _make_set(specs: list[str], all_required: set[str], config: Config) -> PackageSet:
    required = tuple(spec for spec in specs if spec in all_required)
    optional = tuple(spec for spec in specs if spec not in all_required)
    sources = config.settings.dependencies
    index = sources.npm_registry if is_npm(specs[0]) else sources.index

    identity: tuple[object, ...] = (tuple(specs), index, sys.implementation.cache_tag, sysconfig.get_platform())
    if optional and len(specs) > 1:  # Such a folder may lack some, so a skill that requires them must not share it.
        identity += (optional,)
    digest = hashlib.sha256(repr(identity).encode()).hexdigest()
    return PackageSet(required, optional, index, folder=os.path.join(config.state, "packages", digest[:24]))
