"""Compares paths as the file system does, where one file has several spellings.

Use these to decide that a path is forbidden, where matching too much is safe. To allow a path, compare exactly: a Mac's
disk can be formatted so that Notes and notes are two files, and allowing one must not allow the other.
"""

from collections.abc import Iterable, Iterator, Set

from skillrack.paths import is_within
from skillrack.platforms.current import conventions


def fold(path: str) -> str:
    """Normalize a real path, so that all its spellings compare equal. Windows and macOS ignore letter case."""
    return conventions().fold_path(path)


def is_in(path: str, folder: str) -> bool:
    """Whether a path is the folder or lies below it, however each is spelled."""
    return is_within(fold(path), fold(folder))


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
