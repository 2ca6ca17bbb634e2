"""Walks the skills roots, and finds the folders and files that may hold skills. It reads none of them.

The roots are the skills folders that the config names. `listings` lists each folder for the walk, and a stamp is a
folder's inode and times, by which a later look can tell that it has changed.
"""

import os
import re
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from skillrack import limits
from skillrack.problems import Problem
from skillrack.skills.disk import (
    DISABLED_MANIFEST_NAMES,
    INSTRUCTIONS_NAME,
    MANIFEST_NAMES,
    Listing,
    Listings,
    Stamps,
    is_scanned,
)

# Far enough past the limit to tell someone that their skill lies too deep.
_LOOK_DEPTH = limits.FOLDER_DEPTH + 3
# The dot-folders in which tools keep caches and old copies, without the dot.
_TOOL_FOLDER = re.compile(
    r"git|hg|svn|jj|tox|nox|env|idea|history|stversions|snapshots?|backups?|trash.*|te?mp(?![a-z]).*|.*cache|.*checkpoints",
    re.IGNORECASE,
)


@dataclass
class ScanResult:
    """What a scan found."""

    categories: dict[str, str | None] = field(default_factory=dict)
    """Each folder or file that may hold skills, and its category: its parent's name, or None if that is a root."""
    stamps: Stamps = field(default_factory=Stamps)
    """The stamps of the folders where a new skill could appear, shallowest first."""
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)


class _Folder(NamedTuple):
    """A folder to visit, and what lies above it."""

    path: str
    depth: int = 0
    """How far it is below its root."""
    in_skill: bool = False
    in_skill_md: bool = False
    """Whether it is inside a skill that has a SKILL.md, whose bundled files can look like skills."""
    is_hidden: bool = False
    """Whether it is, or is inside, a dot-folder. Only SKILL.md skills are taken from those."""


def scan(roots: tuple[str, ...], listings: Listings, file_suffixes: tuple[str, ...]) -> ScanResult:
    """Find the skill folders, and the files outside them whose names end in one of `file_suffixes`."""
    return _Scanner(listings, file_suffixes).scan(roots)


class _Scanner:
    """One breadth-first walk, which visits each folder once however many links lead to it."""

    def __init__(self, listings: Listings, file_suffixes: tuple[str, ...]) -> None:
        self._listings = listings
        self._file_suffixes = file_suffixes
        self._found = ScanResult()
        self._seen = set(listings.off_limits)
        self._folders: deque[_Folder] = deque()
        # Links wait until no folder does, so that a folder that can be reached both ways is known by its own path.
        self._links: deque[_Folder] = deque()

    def scan(self, roots: tuple[str, ...]) -> ScanResult:
        self._folders.extend(_Folder(root) for root in roots)
        while (self._folders or self._links) and not self._is_over_limit:
            queue = self._folders or self._links
            self._visit(queue.popleft())
        return self._found

    @property
    def _is_over_limit(self) -> bool:
        return len(self._seen) > limits.SCANNED_FOLDERS

    def _visit(self, folder: _Folder) -> None:
        listing = self._listings[folder.path]
        is_skill = _is_skill(folder, listing)
        is_new = listing.identity not in self._seen and not listing.is_environment
        if not folder.in_skill:
            if not (is_skill and is_new):  # A skill's own stamps are taken when it is read.
                self._found.stamps[folder.path] = listing.stamp
            if listing.error:
                self._report_unreadable(folder, listing)
        if listing.error or not is_new:
            return

        self._seen.add(listing.identity)
        if self._is_over_limit:
            reason = f"the search stopped here, after {limits.SCANNED_FOLDERS} folders. Name a narrower skills root."
            self._found.problems.append(Problem(folder.path, None, reason))
            return

        if is_skill:
            self._take_skill_folder(folder)
        owns_contents = is_skill and not _is_collection_index(folder, listing)
        if not owns_contents:
            self._take_files(folder, listing, is_skill=is_skill)
        self._queue_children(folder, listing, in_skill=folder.in_skill or owns_contents)

    def _take_skill_folder(self, folder: _Folder) -> None:
        path = folder.path
        if folder.depth > limits.FOLDER_DEPTH:
            reason = (
                f"the folder is {folder.depth} levels below its root; the limit is {limits.FOLDER_DEPTH}. Move it up."
            )
            self._found.problems.append(Problem(path, None, reason, os.path.basename(path)))
        elif folder.depth > 1:
            self._found.categories[path] = os.path.basename(os.path.dirname(path))
        else:
            self._found.categories[path] = None

    def _take_files(self, folder: _Folder, listing: Listing, *, is_skill: bool) -> None:
        """Take the files that may be skills, and report a handler that lacks its manifest."""
        if folder.in_skill or folder.is_hidden or folder.depth > limits.FOLDER_DEPTH:
            return
        folder_name = os.path.basename(folder.path)
        category = folder_name if folder.depth else None
        for name in filter(is_scanned, listing.files + listing.links):
            path = os.path.join(folder.path, name)
            if name.lower().endswith(self._file_suffixes) and not os.path.isdir(path):
                self._found.categories[path] = category
        if not is_skill and _has_stray_handler(listing):
            reason = "the folder has a handler.py but no skill.yaml. Add one with a `description`."
            self._found.problems.append(Problem(folder.path, None, reason, folder_name))

    def _queue_children(self, folder: _Folder, listing: Listing, *, in_skill: bool) -> None:
        deepest = limits.FOLDER_DEPTH if in_skill else _LOOK_DEPTH
        if folder.depth >= deepest:
            return
        self._folders.extend(_children(folder, listing, listing.folders, in_skill=in_skill))
        if not in_skill:
            self._links.extend(_children(folder, listing, listing.links, in_skill=in_skill))

    def _report_unreadable(self, folder: _Folder, listing: Listing) -> None:
        path = folder.path
        if folder.depth == 0:
            reason = f"this skills folder cannot be read: {listing.error}. `skillrack init` makes one."
            self._found.warnings.append(Problem(path, None, reason))
        elif os.path.isfile(path):
            return  # A link to a file is no folder to be read.
        elif listing.stamp:  # It exists.
            self._found.problems.append(Problem(path, None, f"skipped: {listing.error}."))
        else:  # A link that leads nowhere.
            self._found.warnings.append(Problem(path, None, f"skipped: {listing.error}."))


def _children(parent: _Folder, listing: Listing, names: tuple[str, ...], *, in_skill: bool) -> list[_Folder]:
    """Those of a folder's subfolders or links that are worth a visit."""
    if not names:
        return []
    in_skill_md = parent.in_skill_md or (in_skill and bool(listing.named(INSTRUCTIONS_NAME)))
    enters_dot_folders = not in_skill or parent.depth == 0
    children = []
    for name in names:
        is_hidden = not is_scanned(name)
        if is_hidden and not (enters_dot_folders and _may_hold_skill_md(name)):
            continue
        path = os.path.join(parent.path, name)
        children.append(_Folder(path, parent.depth + 1, in_skill, in_skill_md, parent.is_hidden or is_hidden))
    return children


def _is_skill(folder: _Folder, listing: Listing) -> bool:
    if folder.in_skill_md and not listing.is_skill_below_instructions:
        return False
    if folder.is_hidden:
        return bool(listing.named(INSTRUCTIONS_NAME))
    return listing.is_skill


def _is_collection_index(folder: _Folder, listing: Listing) -> bool:
    """Whether this is a root that describes itself in a SKILL.md. That hides none of the skills below it."""
    return folder.depth == 0 and not listing.named(*MANIFEST_NAMES)


def _may_hold_skill_md(name: str) -> bool:
    """Whether a dot-folder is like .curated or .claude, under which collections keep SKILL.md folders."""
    return name.startswith(".") and is_scanned(name[1:]) and not _TOOL_FOLDER.fullmatch(name[1:])


def _has_stray_handler(listing: Listing) -> bool:
    if not listing.named("handler.py") or listing.named("handler.json"):
        return False
    is_switched_off = listing.named(f"{INSTRUCTIONS_NAME}.disabled", *DISABLED_MANIFEST_NAMES)
    return not is_switched_off
