"""Collects the packages that a skill asks for."""

import os
import platform
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet

from skillrack import limits
from skillrack.package_specs import normalize_spec
from skillrack.problems import Problem, ProblemError, read_text
from skillrack.skills.disk import Listing, Stamps

_SCRIPT_BLOCK_START = "# /// script"
_SCRIPT_BLOCK_END = "# ///"


@dataclass(frozen=True, slots=True)
class Dependency:
    """One package as a skill's author wrote it, not yet checked."""

    text: str
    file: str
    line: int | None


@dataclass(frozen=True, slots=True)
class Requirements:
    """All the packages that a skill needs, checked. `file` and `line` are where the first is written."""

    packages: tuple[str, ...]
    """Sorted and in one spelling, so that skills with the same needs share an install."""
    file: str
    line: int | None


def collect(wanted: list[Dependency]) -> Requirements | None:
    """Check a skill's dependencies and combine them, or return None if it has none. Raises `ProblemError`."""
    if not wanted:
        return None
    if len(wanted) > limits.DEPENDENCIES:
        raise ProblemError(Problem(wanted[-1].file, None, f"there are more than {limits.DEPENDENCIES} dependencies."))
    packages = {_normalize(dependency) for dependency in wanted}
    first = wanted[0]
    return Requirements(tuple(sorted(packages)), first.file, first.line)


def _normalize(dependency: Dependency) -> str:
    try:
        return normalize_spec(dependency.text)
    except ValueError as error:
        raise ProblemError(Problem(dependency.file, dependency.line, f"the dependency {error}.")) from None


def from_requirements_file(
    folder: str, listing: Listing, stamps: Stamps, origin: str | None = None
) -> Iterator[Dependency]:
    """Yield the dependencies in a folder's requirements.txt, if it has one. Raises `ProblemError`.

    `origin` is the real folder of the skill's manifest, if that is a symlink.
    """
    for name in listing.named("requirements.txt"):
        path = os.path.join(folder, name)
        stamps.take(path)
        if name in listing.links:
            _check_link(path, folder, origin)
        text = read_text(path, limits.MANIFEST_BYTES)
        if "\0" in text:
            raise ProblemError(Problem(path, 1, "the file's encoding is not UTF-8. Save it as UTF-8."))
        for number, line in enumerate(text.splitlines(), 1):
            without_comment = re.sub(r"(^|\s)#.*", "", line).strip()
            if without_comment:
                yield Dependency(without_comment, path, number)


def _check_link(path: str, folder: str, origin: str | None) -> None:
    """Refuse a requirements.txt that is a symlink to somewhere else.

    Messages quote the file's lines, so such a link could show a stranger any file.
    """
    target_folder = os.path.dirname(os.path.realpath(path))
    if target_folder not in (os.path.realpath(folder), origin) or not os.path.isfile(path):
        raise ProblemError(Problem(path, None, "the link must lead to a file beside the skill's manifest."))


def from_script_block(source: bytes, path: str) -> Iterator[Dependency]:
    """Yield the dependencies in a Python file's script block, if it has one. Raises `ProblemError`.

    The block is TOML in a comment, between `# /// script` and `# ///` (PEP 723).
    """
    if _SCRIPT_BLOCK_START.encode() not in source:  # Spares most files the decoding.
        return
    text = source.decode("utf-8-sig", "replace")
    lines = [line.rstrip() for line in text.splitlines()]
    if _SCRIPT_BLOCK_START not in lines:
        return
    start_line = lines.index(_SCRIPT_BLOCK_START) + 1
    following = lines[start_line:]
    if _SCRIPT_BLOCK_END not in following:
        reason = f'the script block cannot be read: it has no closing "{_SCRIPT_BLOCK_END}" line.'
        raise ProblemError(Problem(path, start_line, reason))
    block = following[: following.index(_SCRIPT_BLOCK_END)]
    for package in _read_script_block(block, path, start_line):
        yield Dependency(package, path, _line_in_block(package, block, start_line))


def _read_script_block(block: list[str], path: str, start_line: int) -> list[str]:
    """Check that a script block accepts this version of Python, and return its dependencies."""
    toml = "\n".join(line.removeprefix("#") for line in block)
    our_python = platform.python_version()
    try:
        metadata = tomllib.loads(toml)
        required_python = str(metadata.get("requires-python", ""))
        is_supported = SpecifierSet(required_python).contains(our_python, prereleases=True)
    except (ValueError, RecursionError) as error:
        raise ProblemError(Problem(path, start_line, f"the script block cannot be read: {error}.")) from None
    if not is_supported:
        reason = (
            f"the script needs Python {required_python}, and skillrack runs on {our_python}. "
            "Install skillrack with such a Python."
        )
        raise ProblemError(Problem(path, start_line, reason))
    packages = metadata.get("dependencies", [])
    if not isinstance(packages, list) or not all(isinstance(package, str) for package in packages):
        raise ProblemError(Problem(path, start_line, "dependencies in the script block must be a list of strings."))
    return packages


def _line_in_block(package: str, block: list[str], start_line: int) -> int:
    """Return the file's line that names a package or, failing that, the line that starts the block."""
    for number, line in enumerate(block, start_line + 1):
        if package in line:
            return number
    return start_line
