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

from skillrack.config.source import default_state
from skillrack.files import make_private_folder

logger = logging.getLogger(__name__)

_LOG = "calls.sqlite"
# All else is a cache, or is named by its full path in a config.
_KEPT = (_LOG, "names.json", "dismissed.txt", "data/*")
_RECORD = "copied.txt"


def copy_earlier_state() -> None:
    """What cannot be copied is reported, and tried again at the next start."""
    state = Path(default_state())
    record = state / _RECORD
    done = set(record.read_text(encoding="utf-8").splitlines()) if record.exists() else set()
    for item, name in _earlier_items():
        # One path leads to the private copy or to the real folder, by who asks. The real path tells which.
        origin = os.path.realpath(item)
        if origin in done:
            continue
        try:
            _copy(item, state, name)
        except OSError as error:
            logger.warning("%s could not be copied to %s: %s. The next start tries again.", item, state, error)
            continue
        done.add(origin)
        with record.open("a", encoding="utf-8") as file:
            print(origin, file=file)


def _earlier_items() -> Iterator[tuple[Path, Path]]:
    """Each file or folder to keep, with its path in a state folder. Desktop's come first, being the ones in use."""
    local = Path(platformdirs.user_state_dir())
    folders = [*sorted(local.glob("Packages/Claude_*/LocalCache/Local/skillrack")), local / "skillrack"]
    for folder in folders:
        for pattern in _KEPT:
            for item in sorted(folder.glob(pattern)):
                yield item, item.relative_to(folder)


def _copy(item: Path, state: Path, name: Path) -> None:
    target = state / name
    make_private_folder(str(target.parent))
    if name == Path(_LOG):
        _merge_log(item, state)
    elif not target.exists():
        with tempfile.TemporaryDirectory(dir=state) as scratch:  # A copy that is cut short must not pass for whole.
            draft = Path(scratch, item.name)
            if item.is_dir():
                shutil.copytree(item, draft, symlinks=True)
            else:
                shutil.copy2(item, draft)
            draft.rename(target)
    elif item.is_dir() and any(item.iterdir()):
        logger.warning("A skill has data in both %s and %s. It uses the first; the second is kept.", target, item)


def _merge_log(file: Path, state: Path) -> None:
    # Not at the top: these are slow to load, and seldom needed.
    from skillrack.store.merge import merge_log
    from skillrack.store.store import StoreError

    try:
        merge_log(str(file), str(state))
    except StoreError as error:
        raise OSError(str(error).rstrip(".")) from None
