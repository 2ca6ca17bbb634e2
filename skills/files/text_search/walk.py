"""Lists the files to search, and what was passed over."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from globs import Glob

from skillrack import SkillError


def find_start(root: Path, path: str) -> Path:
    """The file or folder that `path` names in the workspace."""
    # macOS stores the é of a file name as two characters, and a keyboard types it as one.
    for spelling in (path, unicodedata.normalize("NFC", path), unicodedata.normalize("NFD", path)):
        start = (root / spelling).resolve()
        if not start.is_relative_to(root):
            raise SkillError(f"{path} is outside the workspace, {root}.", "permission_denied", ["path"])
        if start.exists():
            return start
    message = f"There is no {path} in the workspace, {root}."
    if "*" in path:
        message += " Pass a pattern as `glob`."
    raise SkillError(message, "invalid_arguments", ["path"])


class Walk:
    def __init__(self, root: Path, start: Path, glob: Glob) -> None:
        self.root = root
        self.start = start
        self.glob = glob
        self.skipped: list[str] = []
        """Each file or folder that was passed over so far, with the reason."""

    def files(self) -> Iterator[Path]:
        """The files that match the glob, in the order of their names."""
        if not self.start.is_dir():
            if self.matches_glob(self.start):
                yield self.start
            return
        for parent, folders, names in os.walk(self.start, onerror=self.skip_unreadable):
            for name in sorted(names):
                file = Path(parent, name)
                if self.matches_glob(file) and self.admit(file):
                    yield file
            folders[:] = [name for name in sorted(folders) if self.admit(Path(parent, name))]

    def name_of(self, path: Path) -> str:
        """A path as a result shows it. Bytes that are not UTF-8 become question marks."""
        return path.relative_to(self.root).as_posix().encode(errors="replace").decode()

    def matches_glob(self, file: Path) -> bool:
        """A glob may give a file's name, or its path from the workspace or from the folder searched."""
        return self.glob.matches([file.name, self.name_of(file), file.relative_to(self.start).as_posix()])

    def admit(self, path: Path) -> bool:
        """Whether to search a file or folder. If not, the reason is added to `skipped`."""
        is_left_out = path.name.startswith(".") or path.name == "node_modules"
        if is_left_out and not self.glob.asks_for(path.name):
            self.skipped.append(f"{self.name_of(path)}: searched only if `path` or `glob` names it")
            return False
        if path.is_symlink() and os.path.isdir(path):
            self.skipped.append(f"{self.name_of(path)}: a link to a folder, which is not followed")
            return False
        return True

    def skip_unreadable(self, error: OSError) -> None:
        self.skipped.append(f"{self.name_of(Path(error.filename))}: {error.strerror}")
