"""Questions about paths that are answered from their text, without a look at the disk."""

import os


def absolute_path(path: str, base: str) -> str:
    """A path as the user wrote it, made absolute. It may start with ~, or be relative to `base`."""
    return os.path.normpath(os.path.join(base, os.path.expanduser(path)))


def is_within(path: str, folder: str) -> bool:
    """Whether a path is the folder or lies below it."""
    path = os.path.normcase(path)
    folder = os.path.normcase(folder)
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def ancestors(path: str) -> list[str]:
    """The path itself, then each folder above it."""
    found = [path]
    while os.path.dirname(path) != path:
        path = os.path.dirname(path)
        found.append(path)
    return found
