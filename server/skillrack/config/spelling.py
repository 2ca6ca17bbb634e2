"""Compares paths as the file system does, where one file has several spellings.

Use these to protect a path. To allow one, compare exactly: a Mac's disk can be formatted to tell spellings apart.
"""

import os
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Set

# macOS shows /Users and its like here too, and realpath() does not join the two.
_DATA_VOLUME = "/system/volumes/data"


def fold(path: str) -> str:
    """Normalize a real path, so that all its spellings compare equal.

    Windows ignores letter case. macOS also ignores how an accented letter is composed.
    """
    if sys.platform != "darwin":
        return os.path.normcase(path)
    decomposed = unicodedata.normalize("NFD", path)
    folded = unicodedata.normalize("NFC", decomposed.casefold())
    if folded == _DATA_VOLUME or folded.startswith(f"{_DATA_VOLUME}/"):
        return folded.removeprefix(_DATA_VOLUME) or "/"
    return folded


class PathSet(Set[str]):
    """A set of real paths, in which `in` finds a path by any of its spellings."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = {fold(path): path for path in paths}

    def __contains__(self, path: object) -> bool:
        return isinstance(path, str) and fold(path) in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths.values())

    def __len__(self) -> int:
        return len(self._paths)
