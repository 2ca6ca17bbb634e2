"""The rules for one worker: its grants, plus what any Python program needs."""

import contextlib
import errno
import os
from dataclasses import dataclass, replace

from skillrack.catalog.protected_paths import ProtectedPaths
from skillrack.files import make_private_folder
from skillrack.models import Permissions
from skillrack.paths import ancestors, is_within
from skillrack.platforms.paths import interpreter_paths, system_paths, without_private
from skillrack.platforms.support import support
from skillrack.skills.code import Code
from skillrack.skills.disk import DISABLED_MANIFEST_NAMES, is_scanned, stamp
from skillrack.skills.skill import path_of_location

_WATCHED = 64


@dataclass(frozen=True)
class Confinement:
    """Paths are real. Workers with equal confinements can stand in for each other."""

    means: frozenset[str]
    read: tuple[str, ...]
    write: tuple[str, ...]
    network: tuple[str, ...]
    inodes: tuple[tuple[str, tuple[int, ...]], ...]
    """A rule holds for an inode. When another file takes a granted path, the worker must be replaced."""

    def is_current(self) -> bool:
        return all(_inode(path) == inode for path, inode in self.inodes)


def _inode(path: str) -> tuple[int, ...]:
    return (stamp(path) or ())[:2]


def confinement_for(code: Code, held: Permissions, data_dir: str | None, places: ProtectedPaths) -> Confinement:
    """Makes the folders that the skill may write to, since a rule needs something to hold for."""
    folder, kept = os.path.realpath(code.folder), (os.path.realpath(data_dir),) if data_dir else ()
    for path in kept:
        with contextlib.suppress(OSError):  # A skill that needs the path will say so.
            make_private_folder(path)
    for path in held.write:
        with contextlib.suppress(OSError):
            _make(path)
    # A lone file in a root does not own the root.
    own = [] if code.location != code.folder and folder in places.roots else list(without_private(folder, places))
    if code.location != code.folder:
        own = [path for path in own if not os.path.basename(path).startswith(".")]
        own += [] if code.entry in code.links else [os.path.join(folder, code.entry)]
    shared = (part for path in (*interpreter_paths(), *system_paths()) for part in without_private(path, places))
    inodes = tuple((path, _inode(path)) for path in (*own[:_WATCHED], *kept, *held.read, *held.write))
    return Confinement(support().means, (*shared, *own, *held.read), (*kept, *held.write), held.network, inodes)


def _make(path: str) -> None:
    is_file = bool(os.path.splitext(path)[1])
    if not os.path.lexists(path):
        os.makedirs(os.path.dirname(path) if is_file else path, exist_ok=True)
        if is_file:
            open(path, "x").close()


def without_smuggled(code: Code, held: Permissions, places: ProtectedPaths) -> Code:
    """The server reads sources for the worker, so a link must not make it read what the worker could not.

    A link may lead to a helper that skills share below a skills root, or to the folder where the manifest really is.
    """
    own = {os.path.realpath(path) for path in (code.folder, code.origin) if path}

    def is_allowed(target: str) -> bool:
        if not target.lower().endswith(".py"):
            return False
        if any(is_within(target, path) for path in held.read + held.write):
            return True
        steps = ancestors(target)
        nearest = next((path for path in steps if path in places.private or path in own), None)
        if nearest is None or nearest in places.skills:
            return nearest == os.path.realpath(path_of_location(code.location))
        return (nearest in own or nearest in places.roots) and not any(map(_is_shelved, steps[: steps.index(nearest)]))

    withheld = {
        name: f"raise PermissionError({errno.EACCES}, 'a symlink leads out of the skill', {target!a})".encode()
        for name, target in code.links.items()
        if not is_allowed(target)
    }
    return replace(code, sources=code.sources | withheld) if withheld else code


def _is_shelved(path: str) -> bool:
    """A skill that is switched off or put away is still another skill."""
    has_manifest = any(os.path.exists(os.path.join(path, name)) for name in DISABLED_MANIFEST_NAMES)
    return has_manifest or not is_scanned(os.path.basename(path))
