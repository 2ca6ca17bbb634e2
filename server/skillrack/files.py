"""Makes and removes private folders, and writes files atomically: a reader never sees a part of the content."""

import os
import time

_REPLACE_ATTEMPTS = 20
_REPLACE_PAUSE_SECONDS = 0.05


def make_private_folder(path: str) -> None:
    """Make a folder and its missing parents, each open to the owner alone."""
    if os.path.isdir(path):
        return
    # `os.makedirs` would give the mode to the last folder only.
    parent = os.path.dirname(path)
    if parent != path:
        make_private_folder(parent)
    os.makedirs(path, mode=0o700, exist_ok=True)


def remove_folder(path: str) -> None:
    """Remove a folder and all in it, as far as that is possible, even if parts of it were made read-only."""
    import contextlib  # Not at the top: every worker imports this module.
    import shutil

    shutil.rmtree(path, ignore_errors=True)
    if os.path.islink(path) or not os.path.exists(path):
        return
    # What is left lies in folders that cannot be written to.
    for parent, folders, _ in os.walk(path):
        for name in (".", *folders):
            folder = os.path.join(parent, name)
            if not os.path.islink(folder):
                with contextlib.suppress(OSError):
                    os.chmod(folder, 0o700)
    shutil.rmtree(path, ignore_errors=True)


def replace_text(path: str, text: str) -> None:
    """Write a file. If it exists it keeps its mode, and a symlink stays a symlink."""
    _write(os.path.realpath(path), text, keep_mode=True)


def write_private(path: str, text: str) -> None:
    """Write a file that only its owner can read, whatever mode it had before."""
    _write(os.path.realpath(path), text, keep_mode=False)


def _write(path: str, text: str, *, keep_mode: bool) -> None:
    """Write to a private temporary file beside `path`, and then rename that over it."""
    import tempfile  # Not at the top: every worker imports this module.

    folder = os.path.dirname(path)
    make_private_folder(folder)
    descriptor, temporary_path = tempfile.mkstemp(dir=folder, prefix=".", suffix=".tmp")
    try:
        with open(descriptor, "w", encoding="utf-8", newline="") as file:
            file.write(text)
        if keep_mode and os.path.exists(path):
            os.chmod(temporary_path, os.stat(path).st_mode)
        _replace(temporary_path, path)
    except BaseException:
        os.unlink(temporary_path)
        raise


def _replace(source: str, target: str) -> None:
    """Rename a file over another.

    Windows refuses while any process reads the target, so there it is tried again for a second.
    """
    for attempt in range(1, _REPLACE_ATTEMPTS + 1):
        try:
            os.replace(source, target)
            return
        except PermissionError as error:
            is_from_windows = hasattr(error, "winerror")
            if not is_from_windows or attempt == _REPLACE_ATTEMPTS:
                raise
            time.sleep(_REPLACE_PAUSE_SECONDS)
