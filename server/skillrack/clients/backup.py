"""Keeps a copy of a client's config file before it is changed."""

import os
import time

from skillrack.files import write_private


def back_up(path: str) -> str | None:
    """Copy the file to a new name beside it, and return that. None if there is nothing to keep.

    Only the owner can read the copy, since servers' entries often hold keys.
    """
    if not os.path.exists(path) or os.path.getsize(path) == 0:
        return None
    timestamp = time.strftime("%Y%m%d-%H%M%S")
    backup = f"{path}.{timestamp}-{os.urandom(2).hex()}.bak"
    with open(path, encoding="utf-8", newline="") as original:
        write_private(backup, original.read())
    return backup
