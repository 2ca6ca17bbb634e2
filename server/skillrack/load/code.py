"""A skill's Python sources, held in memory so that a version can still be started after its files have changed."""

import hashlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from skillrack import limits
from skillrack.load.disk import MANIFEST_NAMES, Listings, Stamps, is_scanned
from skillrack.load.requirements import Requirements
from skillrack.problems import Problem, ProblemError

_LEFT_BY_EDITORS = ("~", ".swp", ".swx", ".tmp", ".bak", ".orig", ".pyc")
# The compiler cannot be interrupted. A larger file is left to the worker.
_COMPILED_BYTES = limits.MIB
_IMPORT = re.compile(rb"^[ \t]*(?:import|from)[ \t].*", re.MULTILINE)
_WORD = re.compile(rb"\w+")


@dataclass(frozen=True)
class Code:
    folder: str
    entry: str
    function: str
    sources: dict[str, bytes]
    """By path below the folder, with forward slashes."""
    assets: int = 0
    """Changes when any other file does. Those are read from the folder, perhaps once at import."""
    links: dict[str, str] = field(default_factory=dict)
    """The real paths of the sources that are reached through a symlink."""
    origin: str | None = None
    """The real folder of the manifest, if that is a symlink."""
    requirements: Requirements | None = None

    @cached_property
    def digest(self) -> str:
        packages = self.requirements and self.requirements.packages
        digest = hashlib.sha256(repr((self.folder, self.entry, self.function, packages)).encode())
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
    links: dict[str, str]


def read_files(folder: str, listings: Listings, stamps: Stamps, asset_stamps: Stamps) -> Files:
    sources: dict[str, bytes] = {}
    assets, links = [], {}
    room = limits.CODE_BYTES
    for name, path, is_linked in _walk(folder, listings, stamps):
        real = os.path.realpath(path) if is_linked else path
        # A link named x.py that leads to some other kind of file would have the server read that for the skill.
        if name.lower().endswith(".py") and real.lower().endswith(".py"):
            if is_linked:
                links[name] = real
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
    return Files(sources, hash(tuple(assets)), links)


def _walk(folder: str, listings: Listings, stamps: Stamps) -> Iterator[tuple[str, str, bool]]:
    """Each file's name below the folder, its path, and whether a symlink leads to it."""
    queue, seen, count = [("", folder, False)], set(listings.off_limits), 0
    for prefix, path, is_linked in queue:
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
        for name in filter(is_scanned, listing.files + listing.folders + listing.links):
            if name.startswith("#") or name.endswith(_LEFT_BY_EDITORS):
                continue
            child = os.path.join(path, name)
            if name in folders or (name in links and os.path.isdir(child)):
                queue.append((f"{prefix}{name}/", child, is_linked or name in links))
            elif name not in links or os.path.isfile(child):
                yield prefix + name, child, is_linked or name in links
            else:
                stamps.take(child)  # A dangling link may come to life.


def syntax_fault(code: Code) -> Problem | None:
    """Compiles without running anything. A file that no import names may be a template, and is passed over."""
    imported = {
        word for source in code.sources.values() for line in _IMPORT.findall(source) for word in _WORD.findall(line)
    }
    for name, source in code.sources.items():
        module = name.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]
        if (name == code.entry or os.fsencode(module) in imported) and len(source) <= _COMPILED_BYTES:
            try:
                compile(source, code.path(name), "exec", dont_inherit=True)
            except SyntaxError as error:
                return Problem(code.path(name), error.lineno or 1, f"{type(error).__name__}: {error.msg}")
            except (ValueError, RecursionError, MemoryError) as error:
                return Problem(code.path(name), 1, f"cannot be compiled: {str(error) or 'nested too deeply'}")
    return None
