"""What one worker may reach, as plain data. `policy/confinement.py` derives it from a skill's grants."""

import os
from dataclasses import dataclass

FileIdentity = tuple[int, int] | None
"""A file's device and inode, or None if there is no such file."""


@dataclass(frozen=True)
class Confinement:
    """The paths and hosts that are open to a worker. Workers with equal confinements can stand in for each other.

    All paths are real: none leads through a symlink.
    """

    mechanisms: frozenset[str]
    """What enforces it, such as "landlock" or "seatbelt". These are the machine's `Support.mechanisms`."""
    read: tuple[str, ...]
    write: tuple[str, ...]
    network: tuple[str, ...]
    """Each is a `host:port`."""
    identities: tuple[tuple[str, FileIdentity], ...]
    """Each granted path, with the file that was there when this was made."""
    runs_programs: bool = False
    """Whether it is meant to run other people's programs, which may need their own /proc and a unix socket."""

    def is_current(self) -> bool:
        """Whether each granted path still leads to the same file.

        The kernel's rule holds for an inode, and not for a path.
        When another file takes a granted path, the worker must be replaced.
        """
        for path, identity in self.identities:
            if identity_of(path) != identity:
                return False
            # A path that is still to be created has no inode to show that a symlink has been put in its way.
            if identity is None and path in self.write and os.path.realpath(path) != path:
                return False
        return True


def identity_of(path: str) -> FileIdentity:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino
