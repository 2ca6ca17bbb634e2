"""Finds and describes the files that a call made or changed in its working folder.

The folder can be large, so it is walked only once, after the call. A file has changed if its time says so.
"""

import contextlib
import os
import tempfile
import time
from collections import deque
from collections.abc import Container
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from skillrack import limits

_MAX_TEXT_BYTES_PER_FILE = 16 * limits.KIB
_MAX_TEXT_BYTES = 64 * limits.KIB
_MAX_LISTED_FILES = 200
_MAX_WALK_SECONDS = 2.0
_SKIPPED_FOLDERS = ("node_modules", "__pycache__")
# The longest tick of any file system's clock, which is FAT's.
_MAX_TICK_SECONDS = 2.0


def next_file_time(folder: Path) -> int:
    """A time, in nanoseconds, that every later change in a folder will have reached, and no earlier one has.

    File times move in ticks, and on a network drive by another clock. So this waits for the folder's own next tick.
    """
    deadline = time.monotonic() + _MAX_TICK_SECONDS
    with contextlib.suppress(OSError):
        first = _time_of_new_file(folder)
        while time.monotonic() < deadline:
            now = _time_of_new_file(folder)
            if now > first:
                return now
            time.sleep(0.001)
    return time.time_ns()


def _time_of_new_file(folder: Path) -> int:
    with tempfile.TemporaryFile(dir=folder, prefix=".") as file:
        return os.fstat(file.fileno()).st_mtime_ns


def describe_changes(folder: Path, since: int, known_texts: Container[str]) -> dict[str, Any]:
    """The `files` that have changed since a time, and `files_truncated` if there may be more.

    Each has its `name`, `path` and `bytes`. A small text file also has its `text`, unless the caller knows that.
    """
    walk = _Walk(since, until=time.time_ns() + int(_MAX_TICK_SECONDS * 1e9))
    is_whole = walk.run(str(folder))
    entries = []
    text_bytes_left = _MAX_TEXT_BYTES
    for path, size in sorted(walk.sizes.items())[:_MAX_LISTED_FILES]:
        file = Path(path)
        entry: dict[str, Any] = {"name": file.relative_to(folder).as_posix(), "path": path, "bytes": size}
        text = _read_text(file) if size <= min(text_bytes_left, _MAX_TEXT_BYTES_PER_FILE) else None
        if text is not None and text not in known_texts:
            entry["text"] = text
            text_bytes_left -= size
        entries.append(entry)
    if is_whole and len(walk.sizes) <= _MAX_LISTED_FILES:
        return {"files": entries}
    return {"files": entries, "files_truncated": True}


@dataclass
class _Walk:
    """Looks at the folders nearest the top first, since that is where most results are put."""

    since: int
    until: int
    """A file that claims to have been modified after this was given its time by hand."""
    sizes: dict[str, int] = field(default_factory=dict)
    """By path, the size of each changed file."""
    _folders: deque[str] = field(default_factory=deque)

    def run(self, top: str) -> bool:
        """Returns whether it saw every folder."""
        deadline = time.monotonic() + _MAX_WALK_SECONDS
        self._folders.append(top)
        while self._folders:
            if time.monotonic() > deadline or len(self.sizes) > _MAX_LISTED_FILES:
                return False
            with contextlib.suppress(OSError), os.scandir(self._folders.popleft()) as entries:
                for entry in entries:
                    self._look_at(entry)
        return True

    def _look_at(self, entry: os.DirEntry[str]) -> None:
        if entry.name.startswith("."):
            return
        if entry.is_file(follow_symlinks=False):
            try:
                status = entry.stat(follow_symlinks=False)
            except OSError:
                return
            # The first catches a copy that kept its old time. On Windows, only the second catches an edit.
            if status.st_ctime_ns >= self.since or self.since <= status.st_mtime_ns <= self.until:
                self.sizes[entry.path] = status.st_size
        elif entry.is_dir(follow_symlinks=False) and entry.name not in _SKIPPED_FOLDERS:
            self._folders.append(entry.path)


def _read_text(file: Path) -> str | None:
    """A file's text, or None if it is binary or cannot be read."""
    try:
        text = file.read_bytes().decode()
    except (OSError, UnicodeDecodeError):
        return None
    if "\0" in text:
        return None
    return text.replace(os.linesep, "\n")
