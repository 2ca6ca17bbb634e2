"""A skill's Python sources, held in memory so that a version can still be started after its files have changed."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from skillrack import limits
from skillrack.problems import Problem, ProblemError
from skillrack.skills.disk import INSTRUCTIONS_NAME, MANIFEST_NAMES, Listings, Stamps, is_scanned
from skillrack.skills.requirements import Requirements

_LEFT_BY_EDITORS = ("~", ".swp", ".swx", ".tmp", ".bak", ".orig", ".pyc")
# The compiler cannot be interrupted. A larger file is left to the worker.
_COMPILED_BYTES = limits.MIB
_IMPORT = re.compile(rb"^(?:\xef\xbb\xbf)?[ \t]*(?:import|from)[ \t](?:[\w. ]*\([^()]{0,5000}\)|.*)", re.MULTILINE)


@dataclass(frozen=True)
class Code:
    location: str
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
        digest = hashlib.sha256(repr((self.location, self.entry, self.function, packages)).encode())
        for name, source in self.sources.items():
            digest.update(repr((name, len(source))).encode() + source)
        return digest.hexdigest()

    @property
    def identity(self) -> tuple[str, int]:
        return self.digest, self.assets

    def needing(self, requirements: Requirements | None) -> "Code":
        return replace(self, requirements=requirements)

    def path(self, name: str) -> str:
        return os.path.join(self.folder, *name.split("/"))


@dataclass(frozen=True)
class Files:
    sources: dict[str, bytes]
    assets: int
    links: dict[str, str]


def read_files(
    folder: str, listings: Listings, stamps: Stamps, asset_stamps: Stamps, room: int = limits.CODE_BYTES
) -> Files:
    sources: dict[str, bytes] = {}
    assets, links = [], {}
    for name, path, is_linked in walk_files(folder, listings, stamps):
        real = os.path.realpath(path) if is_linked else path
        # A link named x.py that leads to some other kind of file would have the server read that for the skill.
        if name.lower().endswith(".py") and real.lower().endswith(".py"):
            if is_linked:
                links[name] = real
            sources[name] = read_source(path, stamps, room)
            room -= len(sources[name])
        elif name.lower() not in MANIFEST_NAMES:
            assets.append((name, asset_stamps.take(path)))
    return Files(sources, hash(tuple(assets)), links)


def read_source(path: str, stamps: Stamps, room: int) -> bytes:
    stamps.take(path)
    try:
        with open(path, "rb") as file:
            if (length := os.fstat(file.fileno()).st_size) <= room:
                return file.read(length)
    except OSError as error:
        raise ProblemError(Problem(path, None, f"cannot be read: {error.strerror}.")) from None
    raise ProblemError(
        Problem(path, None, f"the skill has more than {limits.size(limits.CODE_BYTES)} of Python source.")
    )


def walk_files(folder: str, listings: Listings, stamps: Stamps) -> Iterator[tuple[str, str, bool]]:
    """Each file's name below the folder, its path, and whether a symlink leads to it. Nested skills are left out."""
    queue, seen, count = [("", folder, False)], set(listings.off_limits), 0
    in_guide = bool(listings[folder].named(INSTRUCTIONS_NAME))
    for prefix, path, is_linked in queue:
        listing = listings[path]
        if listing.identity in seen:
            continue
        stamps[path] = listing.stamp
        if prefix and (listing.is_environment or (listing.is_skill_in_a_guide if in_guide else listing.is_skill)):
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


def imported_words(sources: Iterable[bytes]) -> set[str]:
    """The words on import lines, among which are the modules' names."""
    lines = (
        re.sub(rb"#.*", b"", line).decode("utf-8", "replace") for source in sources for line in _IMPORT.findall(source)
    )
    return {word for line in lines for word in re.findall(r"\w+", line)} - {"import", "from", "as"}


def syntax_fault(code: Code) -> Problem | None:
    """Compiles without running anything. A file that no import names may be a template, and is passed over."""
    imported = imported_words(code.sources.values())
    for name, source in code.sources.items():
        module = name.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]
        if (name == code.entry or module in imported) and len(source) <= _COMPILED_BYTES:
            try:
                compile(source, code.path(name), "exec", dont_inherit=True)
            except SyntaxError as error:
                return Problem(code.path(name), error.lineno or 1, f"{type(error).__name__}: {error.msg}")
            except (ValueError, RecursionError, MemoryError) as error:
                return Problem(code.path(name), 1, f"cannot be compiled: {str(error) or 'nested too deeply'}")
    return None
