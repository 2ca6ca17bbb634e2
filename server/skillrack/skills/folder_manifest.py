"""Finds and parses the manifest of a skill that is a folder: its skill.yaml, skill.yml or skill.json."""

import os
from dataclasses import dataclass
from typing import Any

from skillrack.problems import Problem, ProblemError
from skillrack.skills.disk import INSTRUCTIONS_NAME, MANIFEST_NAMES, Listing, Stamps
from skillrack.skills.document import read_document
from skillrack.skills.manifest import TEXT_KEYS, Manifest
from skillrack.skills.manifest_file import ManifestFile


@dataclass(frozen=True)
class FolderManifest:
    """A folder's skill.yaml or skill.json, parsed but not yet checked."""

    file: ManifestFile
    data: Any
    """A mapping, unless the file is empty or its author made a mistake."""
    warnings: tuple[Problem, ...]

    @property
    def keys(self) -> set[str]:
        if isinstance(self.data, dict):
            return set(self.data)
        return set()


def has_handler(listing: Listing) -> bool:
    """Whether a folder has a handler.py, even one that is switched off."""
    return bool(listing.named("handler.py", "handler.py.disabled"))


def manifest_names(listing: Listing) -> list[str]:
    """The files in a folder that are meant as its manifest."""
    names = listing.named(*MANIFEST_NAMES)
    if not listing.named(INSTRUCTIONS_NAME):
        return names
    if len(names) == 1 and has_handler(listing):
        return names
    # Other tools put a skill.json of their own beside a SKILL.md, with permissions that are not ours.
    return [name for name in names if not name.lower().endswith(".json")]


def read_folder_manifest(folder: str, listing: Listing, stamps: Stamps) -> FolderManifest:
    """The manifest of a folder that has one. Raises `ProblemError` if it cannot be parsed.

    The file is recorded in `stamps`, so that a later edit is noticed.
    """
    names = manifest_names(listing)
    if len(names) > 1:
        raise ProblemError(Problem(folder, None, f"the folder has both {' and '.join(names)}. Keep one."))

    path = os.path.join(folder, names[0])
    is_link = names[0] in listing.links
    stamps.take(path)
    if is_link and not os.path.isfile(path):
        raise ProblemError(Problem(path, None, "the link does not lead to a file."))

    document = read_document(path, TEXT_KEYS)
    manifest = FolderManifest(ManifestFile(path, text=document.text), document.data, document.warnings)
    if is_link and not _looks_like_manifest(manifest):
        # An error about its keys would quote a file that may be anything.
        raise ProblemError(Problem(path, None, "the link does not lead to a manifest."))
    return manifest


def _looks_like_manifest(manifest: FolderManifest) -> bool:
    telling_keys = Manifest.model_fields.keys() - {"name", "version"}  # Many other files have those two.
    return bool(manifest.keys & telling_keys)
