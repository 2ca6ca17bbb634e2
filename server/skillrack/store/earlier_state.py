"""Copies what a Windows user has in AppData to the state folder, once.

Release 0.1 kept its state in AppData. Windows gives the Store's build of Claude Desktop, and every server that it
starts, a private copy of that folder, so a user can have two. Both are left as they are.
"""

import logging
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from skillrack.files import make_private_folder
from skillrack.platforms.current import conventions

logger = logging.getLogger(__name__)

_LOG_FILE = "calls.sqlite"
# The call log, which folder holds a contested name, dismissed search feedback, and the skills' data folders.
# All else is a cache, or is named by its full path in a config.
_PATTERNS_TO_COPY = (_LOG_FILE, "names.json", "dismissed.txt", "data/*")
_COPIED_LIST_FILE = "copied.txt"
"""Lists the real path of each item that has been copied, one a line."""


def copy_earlier_state() -> None:
    """Copy each file or folder that has not been copied yet. A failure is reported, and retried at the next start."""
    state = Path(conventions().default_state_folder())
    copied_list = state / _COPIED_LIST_FILE
    copied: set[str] = set()
    if copied_list.exists():
        copied.update(copied_list.read_text(encoding="utf-8").splitlines())
    for source, relative_path in _earlier_items():
        # Under Claude Desktop, a path in AppData leads to the private copy. Only the real path tells the two apart.
        real_path = os.path.realpath(source)
        if real_path in copied:
            continue
        try:
            _copy_item(source, state, relative_path)
        except OSError as error:
            logger.warning("%s could not be copied to %s: %s. The next start tries again.", source, state, error)
            continue
        copied.add(real_path)
        with copied_list.open("a", encoding="utf-8") as file:
            print(real_path, file=file)


def _earlier_items() -> Iterator[tuple[Path, Path]]:
    """Yield each file or folder to copy, with its path relative to a state folder.

    Desktop's private copies come first, since they are the ones in use.
    """
    app_data = Path(platformdirs.user_state_dir())
    desktop_folders = sorted(app_data.glob("Packages/Claude_*/LocalCache/Local/skillrack"))
    for folder in (*desktop_folders, app_data / "skillrack"):
        for pattern in _PATTERNS_TO_COPY:
            for item in sorted(folder.glob(pattern)):
                yield item, item.relative_to(folder)


def _copy_item(source: Path, state: Path, relative_path: Path) -> None:
    """Copy a file or folder unless the state folder has it already. Two call logs are merged."""
    target = state / relative_path
    make_private_folder(str(target.parent))
    if relative_path == Path(_LOG_FILE):
        _merge_log(source, state)
    elif not target.exists():
        _copy_atomically(source, target, scratch_parent=state)
    elif source.is_dir() and any(source.iterdir()):
        logger.warning("A skill has data in both %s and %s. It uses the first; the second is kept.", target, source)


def _copy_atomically(source: Path, target: Path, *, scratch_parent: Path) -> None:
    """Copy to a scratch folder and then rename, so that a copy that is cut short cannot pass for a whole one."""
    with tempfile.TemporaryDirectory(dir=scratch_parent) as scratch:
        draft = Path(scratch, source.name)
        if source.is_dir():
            shutil.copytree(source, draft, symlinks=True)
        else:
            shutil.copy2(source, draft)
        draft.rename(target)


def _merge_log(file: Path, state: Path) -> None:
    # Not at the top: these are slow to load, and seldom needed.
    from skillrack.store.database import StoreError
    from skillrack.store.merge import merge_log

    try:
        merge_log(str(file), str(state))
    except StoreError as error:
        raise OSError(str(error).rstrip(".")) from None
