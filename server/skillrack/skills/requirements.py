"""Collects the packages that a skill asks for. Only names and versions pass, so an install runs nobody's code."""

import os
import platform
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet

from skillrack import limits
from skillrack.problems import Problem, ProblemError, read_text, show_value
from skillrack.skills.disk import Listing, Stamps

# An installer takes a name with one of these endings for a file.
_ARCHIVES = (".whl", ".zip", ".tar", ".gz", ".tgz", ".bz2", ".tbz", ".xz", ".txz", ".lz", ".tlz", ".lzma", ".zst")


@dataclass(frozen=True, slots=True)
class Dependency:
    text: str
    file: str
    line: int | None


@dataclass(frozen=True, slots=True)
class Requirements:
    packages: tuple[str, ...]
    """Sorted and in one spelling, so that equal wishes share an install."""
    file: str
    line: int | None
    """Where the first is written."""


def collect(wanted: list[Dependency]) -> Requirements | None:
    if len(wanted) > limits.DEPENDENCIES:
        raise ProblemError(Problem(wanted[-1].file, None, f"there are more than {limits.DEPENDENCIES} dependencies."))
    return Requirements(tuple(sorted(set(map(_checked, wanted)))), wanted[0].file, wanted[0].line) if wanted else None


def _checked(wanted: Dependency) -> str:
    text = wanted.text.strip()
    try:
        requirement = Requirement(text) if len(text) <= 300 and text.isprintable() else None
    except InvalidRequirement:
        requirement = None
    if requirement is None or requirement.url or requirement.name.lower().endswith(_ARCHIVES) or " -" in text:
        told = re.sub("://[^/]*@", "://", text)  # Without a password.
        reason = (
            f'the dependency {show_value(told)} must be a name with optional versions, such as "httpx>=0.28". URLs, paths '
            "and pip options are refused: packages come only from the configured index."
        )
        raise ProblemError(Problem(wanted.file, wanted.line, reason))
    requirement.name = re.sub(r"[-_.]+", "-", requirement.name).lower()
    return str(requirement)


def from_requirements_file(
    folder: str, listing: Listing, stamps: Stamps, origin: str | None = None
) -> Iterator[Dependency]:
    for name in listing.named("requirements.txt"):
        path = os.path.join(folder, name)
        stamps.take(path)
        # Messages quote its lines, so a link could show a stranger any file.
        if name in listing.links and (
            os.path.dirname(os.path.realpath(path)) not in (os.path.realpath(folder), origin)
            or not os.path.isfile(path)
        ):
            raise ProblemError(Problem(path, None, "the link must lead to a file beside the skill's manifest."))
        text = read_text(path, limits.MANIFEST_BYTES)
        if "\0" in text:
            raise ProblemError(Problem(path, 1, "the file's encoding is not UTF-8. Save it as UTF-8."))
        for number, line in enumerate(text.splitlines(), 1):
            if requirement := re.sub(r"(^|\s)#.*", "", line).strip():
                yield Dependency(requirement, path, number)


def from_script_block(source: bytes, path: str) -> Iterator[Dependency]:
    """PEP 723: TOML in a comment, between `# /// script` and `# ///`."""
    if b"# /// script" not in source:
        return
    lines = [line.rstrip() for line in source.decode("utf-8-sig", "replace").splitlines()]
    if "# /// script" not in lines:
        return
    start = lines.index("# /// script") + 1
    try:
        block = lines[start : lines.index("# ///", start)]
        metadata = tomllib.loads("\n".join(line.removeprefix("#") for line in block))
        listed, pythons = metadata.get("dependencies", []), str(metadata.get("requires-python", ""))
        is_supported = SpecifierSet(pythons).contains(platform.python_version(), prereleases=True)
    except (ValueError, RecursionError) as error:
        why = error if "# ///" in lines[start:] else 'it has no closing "# ///" line'
        raise ProblemError(Problem(path, start, f"the script block cannot be read: {why}.")) from None
    if not is_supported:
        reason = f"the script needs Python {pythons}, and skillrack runs on {platform.python_version()}."
        raise ProblemError(Problem(path, start, f"{reason} Install skillrack with such a Python."))
    if not isinstance(listed, list) or not all(isinstance(text, str) for text in listed):
        raise ProblemError(Problem(path, start, "dependencies in the script block must be a list of strings."))
    for text in listed:
        yield Dependency(text, path, start + next((at for at, line in enumerate(block, 1) if text in line), 0))
