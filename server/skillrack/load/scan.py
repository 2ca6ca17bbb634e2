"""Finds the skill folders under the roots."""

import os
from collections import deque
from dataclasses import dataclass, field

from skillrack import limits
from skillrack.config.source import Config
from skillrack.load.disk import MANIFEST_NAMES, Listing, Listings, Stamps, is_scanned
from skillrack.problems import Problem

# Far enough past the limit to tell someone that their skill lies too deep.
_LOOK_DEPTH = limits.FOLDER_DEPTH + 3


@dataclass
class Tree:
    categories: dict[str, str | None] = field(default_factory=dict)
    """Each skill's folder, and the category that its place gives it."""
    stamps: Stamps = field(default_factory=Stamps)
    """Of the places outside skills where one could appear, shallowest first."""
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)


def scan(config: Config, listings: Listings) -> Tree:
    tree = Tree()
    seen = set(listings.off_limits)
    queue = deque((root, 0, False) for root in config.roots)
    # Links wait, so that a folder reachable both ways is known by its own path.
    links: deque[tuple[str, int, bool]] = deque()
    while queue or links:
        path, depth, in_skill = (queue or links).popleft()
        listing = listings[path]
        is_skill = bool(listing.named(*MANIFEST_NAMES))
        is_new = listing.identity not in seen and not listing.is_environment
        if not in_skill and not (is_skill and is_new):
            tree.stamps[path] = listing.stamp
        if listing.error and not in_skill:
            _report_unreadable(tree, path, depth, listing)
        if not is_new or listing.error:
            continue
        seen.add(listing.identity)
        if len(seen) > limits.SCANNED_FOLDERS:
            reason = f"the search stopped here, after {limits.SCANNED_FOLDERS} folders. Name a narrower skills root."
            tree.problems.append(Problem(path, None, reason))
            break
        if is_skill and depth > limits.FOLDER_DEPTH:
            reason = f"the folder is {depth} levels below its root; the limit is {limits.FOLDER_DEPTH}. Move it up."
            tree.problems.append(Problem(path, None, reason, os.path.basename(path)))
        elif is_skill:
            tree.categories[path] = os.path.basename(os.path.dirname(path)) if depth > 1 else None
        elif not in_skill and listing.named("handler.py") and not _is_switched_off(listing):
            reason = "the folder has a handler.py but no skill.yaml. Add one with a `description`."
            tree.problems.append(Problem(path, None, reason, os.path.basename(path)))
        in_skill = in_skill or is_skill
        if depth < (limits.FOLDER_DEPTH if in_skill else _LOOK_DEPTH):
            names, linked = filter(is_scanned, listing.folders), filter(is_scanned, listing.links)
            queue.extend((os.path.join(path, name), depth + 1, in_skill) for name in names)
            if not in_skill:
                links.extend((os.path.join(path, name), depth + 1, False) for name in linked)
    return tree


def _is_switched_off(listing: Listing) -> bool:
    return bool(listing.named(*(f"{name}.disabled" for name in MANIFEST_NAMES)))


def _report_unreadable(tree: Tree, path: str, depth: int, listing: Listing) -> None:
    if depth == 0:
        reason = f"this skills folder cannot be read: {listing.error}. `skillrack init` makes one."
        tree.warnings.append(Problem(path, None, reason))
    elif not os.path.isfile(path):
        (tree.problems if listing.stamp else tree.warnings).append(Problem(path, None, f"skipped: {listing.error}."))
