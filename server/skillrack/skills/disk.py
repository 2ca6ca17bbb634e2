"""Lists folders, and remembers enough about files to tell cheaply whether they have changed since."""

import os
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

# File names are matched in any letter case.
MANIFEST_NAMES = ("skill.yaml", "skill.yml", "skill.json")
DISABLED_MANIFEST_NAMES = tuple(f"{name}.disabled" for name in MANIFEST_NAMES)
INSTRUCTIONS_NAME = "skill.md"
DECORATED_SUFFIX = ".skill.py"

_NEVER_SCANNED = frozenset({"node_modules", "__pycache__", "__MACOSX", "site-packages", "venv"})
# File times move in ticks, so a second write within one tick can leave no trace.
_TICK_NS = 20_000_000

Stamp = tuple[int, ...] | None
"""A path's device, inode, size, modification time and change time, or None if it is missing.

While the stamp stays the same, the content is taken to be the same.
"""


def stamp(path: str) -> Stamp:
    """Return the stamp that a path has now."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _mark_if_too_recent(taken: Stamp) -> Stamp:
    """Prepare a stamp for keeping. One from the current tick cannot be trusted, so it gets an extra item.

    It then equals no later stamp, and the file is read again.
    """
    if taken is None:
        return None
    _, _, _, modified_ns, changed_ns = taken
    now_ns = time.time_ns()
    if 0 <= now_ns - modified_ns < _TICK_NS or 0 <= now_ns - changed_ns < _TICK_NS:
        return (*taken, 0)
    return taken


class Stamps(dict[str, Stamp]):
    """The stamp that each of some paths had when it was read."""

    def take(self, path: str) -> Stamp:
        """Record a path's stamp and return it. Call this before reading, so that a write in between is noticed."""
        taken = stamp(path)
        self[path] = _mark_if_too_recent(taken)
        return taken

    def are_current(self) -> bool:
        """Whether none of the paths has changed."""
        return all(stamp(path) == taken for path, taken in self.items())


@dataclass(frozen=True)
class Listing:
    """The sorted names in one folder. A symlink is only in `links`, whatever it leads to."""

    stamp: Stamp
    files: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    error: str | None = None
    """Why the folder could not be listed."""

    @property
    def identity(self) -> tuple[int, ...]:
        """The folder's device and inode, which are the same by whatever path it is reached."""
        if not self.stamp:
            return ()
        return self.stamp[:2]

    @property
    def is_environment(self) -> bool:
        """Whether the folder is a virtual environment or a conda environment."""
        return "pyvenv.cfg" in self.files or "conda-meta" in self.folders

    @cached_property
    def is_skill(self) -> bool:
        """Whether the folder has a manifest or a SKILL.md."""
        return bool(self.named(INSTRUCTIONS_NAME, *MANIFEST_NAMES))

    @property
    def is_skill_below_instructions(self) -> bool:
        """Like `is_skill`, for a folder somewhere below a SKILL.md.

        The test is stricter there: a skill.yaml without a handler is a template, and a lower-case skill.md is a
        page of documentation.
        """
        if "SKILL.md" in self.files or "SKILL.md" in self.links:
            return True
        return bool(self.named(*MANIFEST_NAMES)) and bool(self.named("handler.py"))

    def is_like(self, other: "Listing") -> bool:
        """Whether it is the same folder with the same names in it, even if its times have changed."""
        return self.identity == other.identity and replace(self, stamp=other.stamp) == other

    def named(self, *names: str) -> list[str]:
        """Return the files and links that have one of these lower-case names, in any letter case."""
        found = []
        for name in names:
            if name in self._names_by_lower_case:
                found.extend(self._names_by_lower_case[name])
        found.sort()
        return found

    @cached_property
    def _names_by_lower_case(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.files + self.links:
            names.setdefault(name.lower(), []).append(name)
        return names


class Listings:
    """The folders seen in one scan of the disk. `listings[path]` lists a folder at most once.

    A folder whose stamp has not changed since the earlier scan is not listed again.
    """

    def __init__(
        self, earlier: "Listings | None", off_limits: Iterable[str], only: Iterable[str] | None = None
    ) -> None:
        """Start a scan.

        `off_limits` are the folders that must not be entered. With `only`, just those folders may have changed:
        the others of the earlier scan are reused without a look at their stamps.
        """
        self._earlier: dict[str, Listing] = {}
        if earlier is not None:
            self._earlier = earlier._seen
        self._seen: dict[str, Listing] = {}
        if only is not None:
            self._seen = dict(self._earlier)
            for path in (*only, *off_limits):
                self._seen.pop(path, None)
        self.off_limits = frozenset(self[path].identity for path in off_limits)
        """The `identity` of each folder that must not be entered."""

    def __getitem__(self, path: str) -> Listing:
        if path in self._seen:
            return self._seen[path]
        current_stamp = stamp(path)
        listing = self._earlier.get(path)
        if listing is None or listing.stamp != current_stamp:
            listing = _list_folder(path, _mark_if_too_recent(current_stamp))
        self._seen[path] = listing
        return listing

    def has(self, path: str) -> bool:
        """Whether this scan has seen a folder."""
        return path in self._seen

    def paths(self) -> tuple[str, ...]:
        """Return the folders that this scan has seen."""
        return tuple(self._seen)


def _list_folder(path: str, folder_stamp: Stamp) -> Listing:
    files = []
    folders = []
    links = []
    try:
        with os.scandir(path) as entries:
            for entry in entries:
                if entry.is_symlink():
                    links.append(entry.name)
                elif entry.is_dir():
                    folders.append(entry.name)
                elif entry.is_file():  # Nothing else is kept: opening a named pipe would block for ever.
                    files.append(entry.name)
    except OSError as error:
        return Listing(folder_stamp, error=error.strerror)
    return Listing(folder_stamp, tuple(sorted(files)), tuple(sorted(folders)), tuple(sorted(links)))


def is_scanned(name: str) -> bool:
    """Whether a file or folder with this name is looked at.

    Dot-folders hold caches, environments and old copies, and an old copy would be served as the lower version.
    """
    if name in _NEVER_SCANNED or name.startswith("."):
        return False
    return not name.lower().endswith(".disabled")
