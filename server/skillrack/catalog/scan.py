"""Finds the skill folders under the roots."""

import os
import re
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from skillrack import limits
from skillrack.config.source import Config
from skillrack.problems import Problem
from skillrack.skills.disk import (
    DECORATED_SUFFIX,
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
_TOOLS_OWN = re.compile(
    r"git|hg|svn|jj|tox|nox|env|idea|history|stversions|snapshots?|backups?|trash.*|te?mp(?![a-z]).*|.*cache|.*checkpoints",
    re.I,
)


class _Visit(NamedTuple):
    path: str
    depth: int = 0
    in_skill: bool = False
    is_hidden: bool = False
    in_guide: bool = False


@dataclass
class ScanResult:
    categories: dict[str, str | None] = field(default_factory=dict)
    """Each folder or file that may hold skills, and the category that its place gives it."""
    stamps: Stamps = field(default_factory=Stamps)
    """Of the places outside skills where one could appear, shallowest first."""
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)


def scan(config: Config, listings: Listings) -> ScanResult:
    tree = ScanResult()
    seen = set(listings.off_limits)
    queue = deque(_Visit(root) for root in config.roots)
    # Links wait, so that a folder reachable both ways is known by its own path.
    links: deque[_Visit] = deque()
    while queue or links:
        visit = (queue or links).popleft()
        path, listing = visit.path, listings[visit.path]
        is_skill = bool(listing.named(INSTRUCTIONS_NAME)) if visit.is_hidden else listing.is_skill
        is_skill = is_skill and (listing.is_skill_in_a_guide or not visit.in_guide)
        is_new = listing.identity not in seen and not listing.is_environment
        if not visit.in_skill and not (is_skill and is_new):
            tree.stamps[path] = listing.stamp
        if listing.error and not visit.in_skill:
            _report_unreadable(tree, path, visit.depth, listing)
        if not is_new or listing.error:
            continue
        seen.add(listing.identity)
        if len(seen) > limits.SCANNED_FOLDERS:
            reason = f"the search stopped here, after {limits.SCANNED_FOLDERS} folders. Name a narrower skills root."
            tree.problems.append(Problem(path, None, reason))
            break
        _take(tree, visit, listing, is_skill=is_skill)
        in_skill = visit.in_skill or (is_skill and not _is_index(visit, listing))
        in_guide = visit.in_guide or (in_skill and bool(listing.named(INSTRUCTIONS_NAME)))
        if visit.depth < (limits.FOLDER_DEPTH if in_skill else _LOOK_DEPTH):
            for names, waiting in ((listing.folders, queue), (() if in_skill else listing.links, links)):
                for name in names:
                    is_hidden = not is_scanned(name)
                    if not is_hidden or (_may_hold_guides(name) and not (in_skill and visit.depth)):
                        waiting.append(
                            _Visit(
                                os.path.join(path, name),
                                visit.depth + 1,
                                in_skill,
                                visit.is_hidden or is_hidden,
                                in_guide,
                            )
                        )
    return tree


def _is_index(visit: _Visit, listing: Listing) -> bool:
    """A collection may describe itself in a SKILL.md at its root. That hides nothing below it."""
    return not visit.depth and not listing.named(*MANIFEST_NAMES)


def _may_hold_guides(name: str) -> bool:
    """Collections keep SKILL.md folders under names such as .curated and .claude."""
    return name.startswith(".") and is_scanned(name[1:]) and not _TOOLS_OWN.fullmatch(name[1:])


def _take(tree: ScanResult, visit: _Visit, listing: Listing, *, is_skill: bool) -> None:
    path, depth = visit.path, visit.depth
    if is_skill and depth > limits.FOLDER_DEPTH:
        reason = f"the folder is {depth} levels below its root; the limit is {limits.FOLDER_DEPTH}. Move it up."
        tree.problems.append(Problem(path, None, reason, os.path.basename(path)))
    elif is_skill:
        tree.categories[path] = os.path.basename(os.path.dirname(path)) if depth > 1 else None
    is_plain = not is_skill or _is_index(visit, listing)
    if is_plain and not (visit.in_skill or visit.is_hidden or depth > limits.FOLDER_DEPTH):
        for name in filter(is_scanned, listing.files + listing.links):
            if name.lower().endswith((".json", DECORATED_SUFFIX)) and not os.path.isdir(
                file := os.path.join(path, name)
            ):
                tree.categories[file] = os.path.basename(path) if depth else None
        if (
            not is_skill
            and listing.named("handler.py")
            and not listing.named("handler.json")
            and not _is_switched_off(listing)
        ):
            reason = "the folder has a handler.py but no skill.yaml. Add one with a `description`."
            tree.problems.append(Problem(path, None, reason, os.path.basename(path)))


def _is_switched_off(listing: Listing) -> bool:
    return bool(listing.named(f"{INSTRUCTIONS_NAME}.disabled", *DISABLED_MANIFEST_NAMES))


def _report_unreadable(tree: ScanResult, path: str, depth: int, listing: Listing) -> None:
    if depth == 0:
        reason = f"this skills folder cannot be read: {listing.error}. `skillrack init` makes one."
        tree.warnings.append(Problem(path, None, reason))
    elif not os.path.isfile(path):
        (tree.problems if listing.stamp else tree.warnings).append(Problem(path, None, f"skipped: {listing.error}."))
