"""Paths and quoting on Windows."""

import os
import subprocess

from skillrack.platforms.conventions import Conventions


class WindowsConventions(Conventions):
    """Keeps the base class's defaults for signals and pipes, since the event loop here can wait on neither."""

    has_short_keyring_values = True
    has_earlier_state = True

    def default_state_folder(self) -> str:
        # Not in AppData, of which a server started by the Store's build of Claude Desktop sees a private copy.
        return os.path.join(os.path.expanduser("~"), ".skillrack")

    def join_command(self, words: list[str]) -> str:
        return subprocess.list2cmdline(words)


CONVENTIONS = WindowsConventions()
