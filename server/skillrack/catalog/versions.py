"""Puts version numbers in order."""

import re

VersionKey = tuple[list[int], bool, list[tuple[int, str]], str]
"""The release's numbers, whether it is final, the pieces of its suffix, and the whole text to break a tie."""


def version_order(version: str) -> VersionKey:
    """A sort key by which 1.9 comes before 1.10, and 2.0-rc1 before 2.0. Any text is a version."""
    release, suffix = re.split(r"(?=[^0-9.]|$)", version.lstrip("vV"), maxsplit=1)
    numbers = [int(number) for number in release.split(".") if number]
    while numbers and numbers[-1] == 0:  # 1.0 and 1.0.0 are the same release.
        numbers.pop()

    is_final = not suffix or suffix.startswith("+")
    suffix_parts = []
    for part in re.findall(r"[0-9]+|[^0-9]+", suffix):
        if part.isdecimal():
            suffix_parts.append((int(part), ""))
        else:
            suffix_parts.append((-1, part))  # Text comes before any number.
    return numbers, is_final, suffix_parts, version
