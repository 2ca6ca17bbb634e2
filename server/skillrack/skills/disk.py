"""Looks at folders, and remembers enough to tell cheaply whether they have changed since."""

import os
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

MANIFEST_NAMES = ("skill.yaml", "skill.yml", "skill.json")
DISABLED_MANIFEST_NAMES = tuple(f"{name}.disabled" for name in MANIFEST_NAMES)
INSTRUCTIONS_NAME = "skill.md"
DECORATED_SUFFIX = ".skill.py"
_NEVER_SCANNED = frozenset({"node_modules", "__pycache__", "__MACOSX", "site-packages", "venv"})
# File times move in ticks, so a second write within one can leave no trace.
_TICK_NS = 20_000_000

Stamp = tuple[int, ...] | None


def stamp(path: str) -> Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _settled(taken: Stamp) -> Stamp:
    """A stamp too young to be trusted is marked, so that it matches nothing and the file is read again."""
    now = time.time_ns()
    young = taken and (0 <= now - taken[3] < _TICK_NS or 0 <= now - taken[4] < _TICK_NS)
    return (*taken, 0) if taken and young else taken


class Stamps(dict[str, Stamp]):
    def take(self, path: str) -> Stamp:
        """Call this before reading `path`."""
        taken = stamp(path)
        self[path] = _settled(taken)
        return taken

    def are_current(self) -> bool:
        return all(stamp(path) == taken for path, taken in self.items())


@dataclass(frozen=True)
class Listing:
    stamp: Stamp
    files: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    error: str | None = None

    @property
    def identity(self) -> tuple[int, ...]:
        return self.stamp[:2] if self.stamp else ()

    @property
    def is_environment(self) -> bool:
        return "pyvenv.cfg" in self.files or "conda-meta" in self.folders

    @cached_property
    def is_skill(self) -> bool:
        return bool(self.named(INSTRUCTIONS_NAME, *MANIFEST_NAMES))

    @property
    def is_skill_in_a_guide(self) -> bool:
        """Among a SKILL.md's files, a skill.yaml alone is a template, and a skill.md a page of its docs."""
        return "SKILL.md" in self.files + self.links or bool(self.named(*MANIFEST_NAMES) and self.named("handler.py"))

    def is_like(self, other: "Listing") -> bool:
        """Whether it is the same folder, with the same names in it."""
        return self.identity == other.identity and replace(self, stamp=other.stamp) == other

    def named(self, *names: str) -> list[str]:
        """The files with one of these names, in any letter case."""
        known = self._by_small_name
        return sorted([file for name in names if name in known for file in known[name]])

    @cached_property
    def _by_small_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self.files + self.links:
            found.setdefault(name.lower(), []).append(name)
        return found


class Listings:
    """The folders seen in one look at the disk. Those that are as they were in the last look are not listed again."""

    def __init__(
        self, earlier: "Listings | None", off_limits: Iterable[str], only: Iterable[str] | None = None
    ) -> None:
        """With `only`, the other folders of the earlier look are taken to be as they were."""
        self._earlier = earlier._seen if earlier else {}
        self._seen: dict[str, Listing] = {} if only is None else dict(self._earlier)
        for path in (*(only or ()), *off_limits):
            self._seen.pop(path, None)
        self.off_limits = frozenset(self[path].identity for path in off_limits)

    def __getitem__(self, path: str) -> Listing:
        if path not in self._seen:
            taken, known = stamp(path), self._earlier.get(path)
            self._seen[path] = known if known and known.stamp == taken else _list(path, _settled(taken))
        return self._seen[path]

    def has(self, path: str) -> bool:
        return path in self._seen

    def paths(self) -> tuple[str, ...]:
        return tuple(self._seen)


def _list(path: str, taken: Stamp) -> Listing:
    files, folders, links = [], [], []
    try:
        with os.scandir(path) as entries:
            for entry in entries:
                if entry.is_symlink():
                    links.append(entry.name)
                elif entry.is_dir():
                    folders.append(entry.name)
                elif entry.is_file():  # Opening a named pipe would block for ever.
                    files.append(entry.name)
    except OSError as error:
        return Listing(taken, error=error.strerror)
    return Listing(taken, tuple(sorted(files)), tuple(sorted(folders)), tuple(sorted(links)))


def is_scanned(name: str) -> bool:
    """Dot-folders hold caches, environments and old copies, and an old copy would serve as the lower version."""
    return not (name in _NEVER_SCANNED or name.startswith(".") or name.lower().endswith(".disabled"))
