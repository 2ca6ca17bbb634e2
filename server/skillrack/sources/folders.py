"""Copies, hashes and swaps the folders of added skills."""

import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from skillrack import limits
from skillrack.files import remove_folder
from skillrack.paths import is_within
from skillrack.problems import SourceError

# What tools leave in a folder. It is neither copied, nor counted as an edit.
_LITTER = frozenset({"__pycache__", "__MACOSX", ".DS_Store", "Thumbs.db"})
# These are not copied either. So in an added skill they are the user's work, and count as an edit.
_USERS_OWN = frozenset({".git", ".venv"})


def files_to_copy(folder: str, source_root: str) -> dict[str, str]:
    """By name below a skill's folder, the real path of each file. A link stands for what it leads to.

    Raises `SourceError` if a link leads out of the source, or if the skill is past the limits.
    """
    real_root = os.path.realpath(source_root)
    files = {}
    total_bytes = 0
    entry_count = 0
    queue = [("", folder)]
    for prefix, parent in queue:  # Subfolders are appended as they are found.
        for name in sorted(set(os.listdir(parent)) - _LITTER - _USERS_OWN):
            path = _follow(os.path.join(parent, name), real_root)
            if os.path.isdir(path):
                queue.append((f"{prefix}{name}/", path))
            elif os.path.isfile(path):
                files[prefix + name] = path
                total_bytes += os.path.getsize(path)
            entry_count += 1
            if entry_count > limits.SKILL_FILES or total_bytes > limits.ADDED_SKILL_BYTES:
                most = f"{limits.SKILL_FILES:,} files or {limits.size(limits.ADDED_SKILL_BYTES)}"
                raise SourceError(f"It has more than {most}. Copy it into the skills folder yourself.")
    return files


def _follow(path: str, real_root: str) -> str:
    real_path = os.path.realpath(path)
    if not is_within(real_path, real_root) or ".git" in os.path.relpath(real_path, real_root).split(os.sep):
        raise outward_link(os.path.basename(path))
    if is_within(os.path.realpath(os.path.dirname(path)), real_path):
        raise SourceError(f"Its link {os.path.basename(path)} leads to a folder above it, so it cannot be copied.")
    return real_path


def outward_link(name: str) -> SourceError:
    return SourceError(f"Its link {name} leads outside the source, so it is refused.")


def copy_files(files: dict[str, str], target: str) -> None:
    """Copy what `files_to_copy` gave. Of a file's mode, only whether it can be run is kept."""
    for name, path in files.items():
        copy = os.path.join(target, *name.split("/"))
        os.makedirs(os.path.dirname(copy), exist_ok=True)
        shutil.copyfile(path, copy)
        if os.stat(path).st_mode & stat.S_IXUSR:
            os.chmod(copy, 0o755)


def file_hashes(folder: str) -> dict[str, str]:
    """By name below a folder, a hash of each file's content, or of where a link leads."""
    hashes = {}
    for parent, folders, files in os.walk(folder):
        names = {*folders, *files} - _LITTER
        folders[:] = set(folders) - _LITTER - _USERS_OWN
        for name in names:
            path = os.path.join(parent, name)
            key = os.path.relpath(path, folder).replace(os.sep, "/")
            if os.path.islink(path):
                hashes[key] = f"link to {os.readlink(path)}"
            elif name in _USERS_OWN:
                hashes[key] = "the user's own"
            elif os.path.isfile(path):
                with open(path, "rb") as file:
                    hashes[key] = hashlib.file_digest(file, "sha256").hexdigest()
    return hashes


def content_hash(folder: str) -> str:
    """A hash of the names and contents of a folder's files, which is the same on every machine."""
    digest = hashlib.sha256()
    for name, file_hash in sorted(file_hashes(folder).items()):
        digest.update(os.fsencode(f"{name}\0{file_hash}\0"))
    return f"sha256:{digest.hexdigest()}"


def put_in_place(staged: str, target: str) -> None:
    """Copy a folder to `target`, in place of any that is there. A running server sees it whole or not at all."""
    with _hidden_folder_beside(target) as hidden:
        new = shutil.copytree(staged, os.path.join(hidden, "new"))
        if not os.path.lexists(target):
            os.rename(new, target)
            return
        old = os.path.join(hidden, "old")
        os.rename(target, old)
        try:
            os.rename(new, target)
        except BaseException:
            os.rename(old, target)
            raise


def take_away(target: str) -> None:
    """Delete a folder. A running server sees it whole or not at all."""
    with _hidden_folder_beside(target) as hidden:
        os.rename(target, os.path.join(hidden, "old"))


@contextmanager
def _hidden_folder_beside(target: str) -> Iterator[str]:
    """A folder on the same disk, so that a rename is one step. The scan for skills skips names that start with .tmp."""
    parent = os.path.dirname(target)
    os.makedirs(parent, exist_ok=True)
    hidden = tempfile.mkdtemp(dir=parent, prefix=".tmp-")
    try:
        yield hidden
    finally:
        remove_folder(hidden)
