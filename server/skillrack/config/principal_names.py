"""Turns a principal's name into one that is safe in a path, and fills in `{principal}` in a secret's source."""

import hashlib
import re

PLACEHOLDER = "{principal}"
LOCAL_NAME = "@local"
"""Stands for the user on stdio and the command line. No token or OAuth subject can have this name."""

_MAX_CHARS = 100
_STEM_CHARS = 35


def file_name_of(principal: str | None) -> str:
    """A name that is this principal's alone, even on a disk that ignores letter case.

    An OAuth subject can be any text. So a capital is written as ^ and the small letter, and any other character but
    a-z, 0-9, _ and - as %XX. A long name is cut, and ends in a hash.
    """
    if principal is None:
        return LOCAL_NAME
    name = re.sub(r"[^a-z0-9_-]", _escaped, principal)
    if len(name) > _MAX_CHARS:
        return f"{name[:_STEM_CHARS]}~{hashlib.sha256(name.encode()).hexdigest()}"
    return name


def source_for(source: str, principal: str | None) -> str:
    """Where one principal's value of a secret is kept."""
    if PLACEHOLDER not in source:
        return source
    return source.replace(PLACEHOLDER, file_name_of(principal))


def shared_part(source: str) -> str:
    """A "file:" source as far as it is the same for all principals: the folder that holds all their files."""
    if PLACEHOLDER not in source or not source.startswith("file:"):
        return source
    before = source.partition(PLACEHOLDER)[0]
    return "file:" + re.sub(r"[^/\\]*$", "", before.removeprefix("file:"))


def _escaped(match: re.Match[str]) -> str:
    character = match[0]
    if "A" <= character <= "Z":
        return f"^{character.lower()}"
    return "".join(f"%{byte:02x}" for byte in character.encode("utf-8", "surrogatepass"))
