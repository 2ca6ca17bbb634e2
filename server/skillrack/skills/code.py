"""Reads a skill's Python sources into memory, so that a version can still be started after its files change.

Each path that is read is recorded in `stamps`, with its size and times, so that the catalog notices a later edit.
`listings[path]` gives the names in a folder.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from skillrack import limits
from skillrack.problems import Problem, ProblemError
from skillrack.skills.disk import INSTRUCTIONS_NAME, MANIFEST_NAMES, Listing, Listings, Stamps, is_scanned
from skillrack.skills.requirements import Requirements

_LEFTOVER_SUFFIXES = ("~", ".swp", ".swx", ".tmp", ".bak", ".orig", ".pyc")
# The compiler cannot be interrupted, so a larger file is left to the worker.
_MAX_COMPILED_BYTES = limits.MIB
_IMPORT_STATEMENT = re.compile(
    rb"^(?:\xef\xbb\xbf)?[ \t]*"  # A byte order mark, and indentation.
    rb"(?:import|from)[ \t]"
    rb"(?:[\w. ]*\([^()]{0,5000}\)|.*)",  # Names in brackets over several lines, or else the rest of the line.
    re.MULTILINE,
)


@dataclass(frozen=True)
class Code:
    """Everything that a worker needs to run one version of a skill."""

    location: str
    """The skill's folder, its file, or FILE::FUNCTION."""
    folder: str
    entry: str
    """The name, in `sources`, of the file that holds the handler."""
    function: str
    """The handler's name in that file."""
    sources: dict[str, bytes]
    """Each Python file by its name: its path below the folder, with forward slashes."""
    assets: int = 0
    """A hash that changes when any other file does. Those are read from the folder, perhaps once at import."""
    links: dict[str, str] = field(default_factory=dict)
    """The real path of each source that is reached through a symlink, by its name."""
    origin: str | None = None
    """The real folder of the manifest, if that is a symlink."""
    requirements: Requirements | None = None

    @property
    def packages(self) -> tuple[str, ...] | None:
        """The packages that it needs, or None if it asks for none."""
        if self.requirements is None:
            return None
        return self.requirements.packages

    @cached_property
    def digest(self) -> str:
        """A hash of the location, the handler, the packages and the sources."""
        header = (self.location, self.entry, self.function, self.packages)
        digest = hashlib.sha256(repr(header).encode())
        for name, source in self.sources.items():
            digest.update(repr((name, len(source))).encode())
            digest.update(source)
        return digest.hexdigest()

    @cached_property
    def syntax_fault(self) -> Problem | None:
        """What `syntax_problem` finds. It is kept, for those who ask again and again."""
        return syntax_problem(self)

    @property
    def identity(self) -> tuple[str, int]:
        """A value that changes whenever the code or any other file of the skill does."""
        return self.digest, self.assets

    def with_requirements(self, requirements: Requirements | None) -> "Code":
        """Return a copy that has these requirements."""
        return replace(self, requirements=requirements)

    def path(self, name: str) -> str:
        """Return the path on disk of the source with this name."""
        return os.path.join(self.folder, *name.split("/"))


@dataclass(frozen=True)
class Files:
    """What was read from a skill's folder. The fields are those of `Code`."""

    sources: dict[str, bytes]
    assets: int
    links: dict[str, str]


def read_files(
    folder: str, listings: Listings, stamps: Stamps, asset_stamps: Stamps, max_bytes: int = limits.CODE_BYTES
) -> Files:
    """Read the Python files in a skill's folder, up to `max_bytes` bytes in all. Raises `ProblemError`.

    Sources and folders are recorded in `stamps`. Other files are not read, only recorded in `asset_stamps`.
    """
    sources: dict[str, bytes] = {}
    links = {}
    assets = []
    for name, path, is_linked in walk_files(folder, listings, stamps):
        real_path = os.path.realpath(path) if is_linked else path
        # A link named x.py that leads to some other kind of file would have the server read that for the skill.
        if name.lower().endswith(".py") and real_path.lower().endswith(".py"):
            if is_linked:
                links[name] = real_path
            sources[name] = read_source(path, stamps, max_bytes)
            max_bytes -= len(sources[name])
        elif name.lower() not in MANIFEST_NAMES:
            assets.append((name, asset_stamps.take(path)))
    return Files(sources, hash(tuple(assets)), links)


def read_source(path: str, stamps: Stamps, max_bytes: int) -> bytes:
    """Read a Python file and record its stamp. Raises `ProblemError` if that fails or it is over `max_bytes` bytes."""
    stamps.take(path)
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size > max_bytes:
                reason = f"the skill has more than {limits.size(limits.CODE_BYTES)} of Python source."
                raise ProblemError(Problem(path, None, reason))
            return file.read(size)
    except OSError as error:
        raise ProblemError(Problem(path, None, f"cannot be read: {error.strerror}.")) from None


def walk_files(folder: str, listings: Listings, stamps: Stamps) -> Iterator[tuple[str, str, bool]]:
    """Yield each file of a skill: its name below the folder, its path, and whether a symlink leads to it.

    Nested skills, environments and editors' leftovers are left out. Each folder is recorded in `stamps`.
    Raises `ProblemError` if there are too many files.
    """
    has_instructions = bool(listings[folder].named(INSTRUCTIONS_NAME))
    # By identity, since a symlink can lead back to a folder that has been walked.
    visited = set(listings.off_limits)
    entry_count = 0
    queue = [("", folder, False)]  # Each has its name below the skill, its path, and whether a symlink leads to it.
    for prefix, path, is_folder_linked in queue:  # Subfolders are appended as they are found.
        listing = listings[path]
        if listing.identity in visited:
            continue
        stamps[path] = listing.stamp
        if prefix and _belongs_elsewhere(listing, has_instructions):
            continue
        visited.add(listing.identity)
        entry_count += len(listing.files) + len(listing.folders) + len(listing.links)
        if entry_count > limits.SKILL_FILES:
            reason = f"the skill has more than {limits.SKILL_FILES} files. Keep large data in the workspace."
            raise ProblemError(Problem(folder, None, reason))

        for name in filter(_is_walked, listing.files):
            yield prefix + name, os.path.join(path, name), is_folder_linked
        for name in filter(_is_walked, listing.folders):
            queue.append((f"{prefix}{name}/", os.path.join(path, name), is_folder_linked))
        for name in filter(_is_walked, listing.links):
            link = os.path.join(path, name)
            if os.path.isdir(link):
                queue.append((f"{prefix}{name}/", link, True))
            elif os.path.isfile(link):
                yield prefix + name, link, True
            else:
                stamps.take(link)  # A dangling link may get its target later.


def _belongs_elsewhere(subfolder: Listing, has_instructions: bool) -> bool:
    """Whether a subfolder is an environment or another skill. `has_instructions`: the outer skill has a SKILL.md."""
    if subfolder.is_environment:
        return True
    if has_instructions:
        return subfolder.is_skill_below_instructions
    return subfolder.is_skill


def _is_walked(name: str) -> bool:
    """Whether a name counts as part of a skill. Editors' backups and temporary files do not."""
    return is_scanned(name) and not name.startswith("#") and not name.endswith(_LEFTOVER_SUFFIXES)


def imported_words(sources: Iterable[bytes]) -> set[str]:
    """Return the words in the sources' import statements, which include the name of every module imported.

    The sources are not parsed, so this also works for those with syntax errors.
    """
    words = set()
    for source in sources:
        for statement in _IMPORT_STATEMENT.findall(source):
            without_comments = re.sub(rb"#.*", b"", statement)
            words.update(re.findall(r"\w+", without_comments.decode("utf-8", "replace")))
    return words - {"import", "from", "as"}


def syntax_problem(code: Code) -> Problem | None:
    """Compile a skill's sources without running them, and return the first error.

    A file that no import names may be a template, and is passed over.
    """
    imported = imported_words(code.sources.values())
    for name, source in code.sources.items():
        module_path = name.removesuffix(".py").removesuffix("/__init__")
        module_name = module_path.rpartition("/")[2]
        is_used = name == code.entry or module_name in imported
        if not is_used or len(source) > _MAX_COMPILED_BYTES:
            continue
        path = code.path(name)
        try:
            compile(source, path, "exec", dont_inherit=True)
        except SyntaxError as error:
            return Problem(path, error.lineno or 1, f"{type(error).__name__}: {error.msg}")
        except (ValueError, RecursionError, MemoryError) as error:
            return Problem(path, 1, f"cannot be compiled: {str(error) or 'nested too deeply'}")
    return None
