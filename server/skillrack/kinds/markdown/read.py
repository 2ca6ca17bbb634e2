"""Reads a folder's SKILL.md, and lists the files that come with it.

`candidate` is the folder that the catalog is reading. Its `result` takes the warnings, and a stamp of each file, by
which a later edit is noticed.
"""

import os
import re
from dataclasses import dataclass
from typing import Any

from skillrack import limits
from skillrack.kinds.markdown.frontmatter import FrontMatter, split
from skillrack.kinds.markdown.manifest import manifest_keys
from skillrack.problems import Problem, ProblemError, printable, read_text
from skillrack.runtime.programs.interpreters import INTERPRETERS
from skillrack.skills.code import walk_files
from skillrack.skills.disk import INSTRUCTIONS_NAME, MANIFEST_NAMES
from skillrack.skills.instructions import Instructions, is_bundled
from skillrack.skills.manifest_file import ManifestFile
from skillrack.skills.reader import Candidate

_UNLISTED_FILES = (INSTRUCTIONS_NAME, "tests.yaml", *MANIFEST_NAMES)
_SCRIPT_FOLDERS = ("scripts/", "bin/")


@dataclass(frozen=True)
class SkillMd:
    """A SKILL.md as instructions, and as a manifest."""

    instructions: Instructions
    manifest_keys: dict[str, Any]
    """The keys of skill.yaml that its front matter stands for."""
    manifest_file: ManifestFile


def read_skill_md(candidate: Candidate, *, hides_code: bool = False) -> SkillMd:
    """Read the SKILL.md of a folder that has one. Raises `ProblemError`.

    With `hides_code`, Python files are not listed as bundled: they belong to a handler in the same folder.
    """
    listing = candidate.listings[candidate.path]
    name = listing.named(INSTRUCTIONS_NAME)[0]
    path = os.path.join(candidate.path, name)
    is_link = name in listing.links
    candidate.result.stamps.take(path)

    text = _read_text(path, is_link=is_link)
    front = split(text)
    if is_link:
        _check_link(path, front)

    keys = manifest_keys(front, printable(os.path.basename(candidate.path)))
    if "description" not in keys:  # The start of the body would have stood in for a missing one.
        raise ProblemError(Problem(path, 1, "the file is empty. It needs a description or instructions."))
    for line, reason in front.warnings:
        candidate.result.warnings.append(Problem(path, line, reason, keys["name"]))

    files = _bundled_files(candidate, hides_code=hides_code)
    scripts = tuple(filter(_is_script, files))
    instructions = Instructions(file=path, text=text, front=front.data, body=front.body, files=files, scripts=scripts)
    return SkillMd(instructions, keys, ManifestFile(path, key_lines=front.lines))


def _read_text(path: str, *, is_link: bool) -> str:
    """The file's text, with every line ending as LF."""
    if is_link and not os.path.isfile(path):
        raise ProblemError(Problem(path, None, "skipped: the link dangles, loops or leads to no file."))
    text = read_text(path, limits.MANIFEST_BYTES)
    if "\0" in text:
        raise ProblemError(Problem(path, 1, "the file is binary, or its encoding is not UTF-8. Save it as UTF-8."))
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _check_link(path: str, front: FrontMatter) -> None:
    """Refuse a linked SKILL.md unless it leads into its own folder, to a SKILL.md, or to Markdown with a description.

    Its text goes to clients, so a link to just any file would let a folder publish that file.
    """
    if is_bundled(path, os.path.dirname(path)):
        return
    target_name = os.path.basename(os.path.realpath(path)).lower()
    if target_name == INSTRUCTIONS_NAME:
        return
    if re.fullmatch(r"[^.].*\.md", target_name) and "description" in front.data:
        return
    reason = "skipped: the link must lead to a SKILL.md, or to a Markdown file with a description."
    raise ProblemError(Problem(path, None, reason))


def _bundled_files(candidate: Candidate, *, hides_code: bool) -> tuple[str, ...]:
    """The files that a client may ask for, by their paths below the folder."""
    files = []
    for name, path, is_linked in walk_files(candidate.path, candidate.listings, candidate.result.stamps):
        candidate.result.asset_stamps.take(path)  # So that a change to a bundled file is noticed too.
        if name.lower() in _UNLISTED_FILES:
            continue
        if hides_code and name.lower().endswith(".py"):
            continue
        if printable(name) != name:  # No client could send this name back.
            continue
        if is_linked and not is_bundled(path, candidate.path):
            continue
        files.append(name)
    return tuple(sorted(files))


def _is_script(name: str) -> bool:
    extension = os.path.splitext(name)[1].lower()
    if extension:
        return extension in INTERPRETERS and not name.lower().endswith(".d.ts")  # Those hold only types.
    return name.startswith(_SCRIPT_FOLDERS)
