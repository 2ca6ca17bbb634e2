"""Describes how two versions of a skill's folder differ."""

import difflib
import os
from collections.abc import Iterator

from skillrack import limits
from skillrack.problems import ProblemError, read_text
from skillrack.sources.folders import file_hashes

_MAX_LINES_A_FILE = 200
_MAX_COMPARED_BYTES = 256 * limits.KIB


def describe_difference(old_folder: str, new_folder: str) -> Iterator[str]:
    """A line for each file that differs, and below it the lines that do."""
    old_hashes = file_hashes(old_folder)
    new_hashes = file_hashes(new_folder)
    for name in sorted(old_hashes.keys() | new_hashes.keys()):
        if name not in new_hashes:
            yield f"removed  {name}"
        elif old_hashes.get(name) != new_hashes[name]:
            yield f"changed  {name}" if name in old_hashes else f"added    {name}"
            yield from _changed_lines(os.path.join(old_folder, name), os.path.join(new_folder, name))


def _changed_lines(old_file: str, new_file: str) -> Iterator[str]:
    try:
        old_text = read_text(old_file, _MAX_COMPARED_BYTES) if os.path.exists(old_file) else ""
        new_text = read_text(new_file, _MAX_COMPARED_BYTES)
    except ProblemError:
        yield "    (not shown: it is large, or not text)"
        return
    difference = difflib.unified_diff(old_text.splitlines(), new_text.splitlines(), n=2, lineterm="")
    lines = list(difference)[2:]  # The first two name the files.
    for line in lines[:_MAX_LINES_A_FILE]:
        yield f"    {line}"
    if len(lines) > _MAX_LINES_A_FILE:
        yield f"    ({len(lines) - _MAX_LINES_A_FILE} more lines)"
