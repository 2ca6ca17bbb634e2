"""A skill's Python sources, held in memory so that a version can still be started after its files have changed."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from skillrack import limits
from skillrack.load.disk import MANIFEST_NAMES, Listings, Stamps, scanned
from skillrack.problems import Problem, ProblemError

_LEFT_BY_EDITORS = ("~", ".swp", ".swx", ".tmp", ".bak", ".orig", ".pyc")
# The compiler cannot be interrupted. A larger file is left to the worker.
_COMPILED_BYTES = limits.MIB


@dataclass(frozen=True)
class Code:
    folder: str
    entry: str
    function: str
    sources: dict[str, bytes]
    """By path below the folder, with forward slashes."""
    assets: int = 0
    """Changes when any other file does. Those are read from the folder, perhaps once at import."""

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(repr((self.folder, self.entry, self.function)).encode())
        for name, source in self.sources.items():
            digest.update(repr((name, len(source))).encode() + source)
        return digest.hexdigest()

    @property
    def identity(self) -> tuple[str, int]:
        return self.digest, self.assets

    def path(self, name: str) -> str:
        return os.path.join(self.folder, *name.split("/"))


@dataclass(frozen=True)
class Files:
    sources: dict[str, bytes]
    assets: int


def read_files(folder: str, listings: Listings, stamps: Stamps, asset_stamps: Stamps) -> Files:
    sources: dict[str, bytes] = {}
    assets = []
    room = limits.CODE_BYTES
    for name, path in _walk(folder, listings, stamps):
        # A link named x.py that leads to some other kind of file would have the server read that for the skill.
        if name.lower().endswith(".py") and (not os.path.islink(path) or os.path.realpath(path).endswith(".py")):
            stamps.take(path)
            try:
                with open(path, "rb") as file:
                    room -= (length := os.fstat(file.fileno()).st_size)
                    sources[name] = file.read(length) if room >= 0 else b""
            except OSError as error:
                raise ProblemError(Problem(path, None, f"cannot be read: {error.strerror}.")) from None
            if room < 0:
                reason = f"the skill has more than {limits.size(limits.CODE_BYTES)} of Python source."
                raise ProblemError(Problem(folder, None, reason))
        elif name.lower() not in MANIFEST_NAMES:
            assets.append((name, asset_stamps.take(path)))
    return Files(sources, hash(tuple(assets)))


def _walk(folder: str, listings: Listings, stamps: Stamps) -> Iterator[tuple[str, str]]:
    queue, seen, count = [("", folder)], set(listings.off_limits), 0
    for prefix, path in queue:
        listing = listings[path]
        if listing.identity in seen:
            continue
        stamps[path] = listing.stamp
        if prefix and (listing.is_environment or listing.named(*MANIFEST_NAMES)):
            continue
        seen.add(listing.identity)
        count += len(listing.files) + len(listing.folders) + len(listing.links)
        if count > limits.SKILL_FILES:
            reason = f"the skill has more than {limits.SKILL_FILES} files. Keep large data in the workspace."
            raise ProblemError(Problem(folder, None, reason))
        folders, links = set(listing.folders), set(listing.links)
        for name in scanned(listing.files + listing.folders + listing.links):
            if name.startswith((".", "#")) or name.endswith(_LEFT_BY_EDITORS):
                continue
            child = os.path.join(path, name)
            if name in folders or (name in links and os.path.isdir(child)):
                queue.append((f"{prefix}{name}/", child))
            elif name not in links or os.path.isfile(child):
                yield prefix + name, child
            else:
                stamps.take(child)  # A dangling link may come to life.


def syntax_fault(code: Code, names: list[str]) -> Problem | None:
    """Compiles without running anything."""
    for name in names:
        if len(code.sources[name]) <= _COMPILED_BYTES:
            try:
                compile(code.sources[name], code.path(name), "exec", dont_inherit=True)
            except SyntaxError as error:
                return Problem(code.path(name), error.lineno or 1, f"{type(error).__name__}: {error.msg}")
            except (ValueError, RecursionError, MemoryError) as error:
                return Problem(code.path(name), 1, f"cannot be compiled: {str(error) or 'nested too deeply'}")
    return None
