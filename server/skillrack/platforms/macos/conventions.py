"""Where macOS differs from other POSIX systems outside a worker."""

import sys
import unicodedata

assert sys.platform != "win32"

from skillrack.platforms.posix.conventions import PosixConventions  # noqa: E402  # mypy needs the assert first.

# macOS shows /Users and its like here too, and realpath() does not join the two.
_DATA_VOLUME = "/system/volumes/data"


class MacConventions(PosixConventions):
    """Compares paths as a Mac's disk does, which ignores letter case and how an accented letter is composed."""

    def fold_path(self, path: str) -> str:
        decomposed = unicodedata.normalize("NFD", path)
        folded = unicodedata.normalize("NFC", decomposed.casefold())
        if folded == _DATA_VOLUME or folded.startswith(f"{_DATA_VOLUME}/"):
            return folded.removeprefix(_DATA_VOLUME) or "/"
        return folded


CONVENTIONS = MacConventions()
