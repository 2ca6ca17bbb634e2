"""Paths and quoting on Windows."""

import msvcrt
import os
import re
import subprocess
import sys

from skillrack.platforms.conventions import Conventions

assert sys.platform == "win32"


class WindowsConventions(Conventions):
    """Keeps the base class's defaults for signals and pipes, since the event loop here can wait on neither."""

    has_short_keyring_values = True
    has_earlier_state = True

    def default_state_folder(self) -> str:
        # Not in AppData, of which a server started by the Store's build of Claude Desktop sees a private copy.
        return os.path.join(os.path.expanduser("~"), ".skillrack")

    def join_command(self, words: list[str]) -> str:
        return " ".join(map(_quote, words))

    def try_lock(self, descriptor: int) -> bool:
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except PermissionError:
            return False
        return True


def _quote(word: str) -> str:
    """Quote a word for programs, and for cmd and PowerShell, which would read the > of `httpx>=0.28` themselves."""
    quoted = subprocess.list2cmdline([word])
    if quoted == word and re.search(r"[<>|&^;,()]", word):
        return f'"{word}"'
    return quoted


CONVENTIONS = WindowsConventions()
