"""Decides what one worker may reach: its grants, plus what any Python program needs.

The result is a `Confinement`, the lists of paths and hosts that the platform's sandbox then enforces. `held` is the
permissions that the skill asked for and was granted. `protected.private` is what is closed to it without a grant: the
config, the state, secret files, the workspace and other skills.
"""

import contextlib
import errno
import os
from collections.abc import Iterator
from dataclasses import replace

from skillrack.catalog.protected_paths import ProtectedPaths
from skillrack.files import make_private_folder
from skillrack.models import Permissions
from skillrack.paths import ancestors, is_within
from skillrack.platforms.confinement import Confinement, identity_of
from skillrack.platforms.paths import interpreter_paths, system_paths
from skillrack.platforms.programs import InstalledProgram, settings_paths
from skillrack.platforms.support import support
from skillrack.skills.code import Code
from skillrack.skills.disk import DISABLED_MANIFEST_NAMES, is_scanned
from skillrack.skills.location import path_of_location

# Each call checks that the skill's own paths have not been replaced by other files, so only this many are watched.
_MAX_WATCHED_OWN_PATHS = 64


def confinement_for(
    code: Code,
    held: Permissions,
    data_dirs: tuple[str, ...],
    protected: ProtectedPaths,
    *,
    programs: tuple[InstalledProgram, ...] = (),
    runs_programs: bool = False,
) -> Confinement:
    """The confinement of a worker that runs this code with these permissions. Nothing on the disk is changed."""
    own = _own_paths(code, protected)
    public = [*interpreter_paths(), *system_paths()]
    if runs_programs:
        public += settings_paths()
    for program in programs:
        public += program.reads
    shared: list[str] = []
    for path in public:
        shared += without_private(path, protected)
    data = [os.path.realpath(folder) for folder in data_dirs]
    watched = (*own[:_MAX_WATCHED_OWN_PATHS], *data, *held.read, *held.write, *(each.path for each in programs))
    return Confinement(
        mechanisms=support().mechanisms,
        read=(*shared, *own, *held.read),
        write=(*data, *held.write),
        network=held.network,
        runs_programs=runs_programs,
        identities=tuple((path, identity_of(path)) for path in watched),
    )


def _own_paths(code: Code, protected: ProtectedPaths) -> list[str]:
    """What a skill may read of the folder that it lies in."""
    folder = os.path.realpath(code.folder)
    if code.location == code.folder:
        return list(without_private(folder, protected))
    # The skill is a lone file. It may read what lies beside it, unless that is hidden or the folder is a root.
    paths = []
    if folder not in protected.roots:
        for path in without_private(folder, protected):
            if not os.path.basename(path).startswith("."):
                paths.append(path)
    if code.entry not in code.links:
        paths.append(os.path.join(folder, code.entry))
    return paths


def without_private(path: str, protected: ProtectedPaths) -> Iterator[str]:
    """The path itself or, if the config, a skill or the like lies below it, all that is beside those.

    Linux's Landlock can only allow paths, so this is how a project in /usr/src/app stays closed while /usr is open.
    """
    if path not in protected.above_private:
        yield path
        return
    try:
        children = sorted(entry.path for entry in os.scandir(path) if not entry.is_symlink())
    except OSError:
        return
    for child in children:
        if child not in protected.private:
            yield from without_private(child, protected)


def create_writable_paths(held: Permissions, data_dirs: tuple[str, ...]) -> None:
    """Create the data folders and the granted write paths, since a rule can only hold for something that exists.

    A failure is passed over: a skill that needs the path will say so.
    """
    for folder in data_dirs:
        with contextlib.suppress(OSError):
            make_private_folder(os.path.realpath(folder))
    for path in held.write:
        with contextlib.suppress(OSError):
            _create(path)


def _create(path: str) -> None:
    """Create a missing path: an empty file if its name has a suffix, and otherwise a folder."""
    if os.path.lexists(path):
        return
    if os.path.realpath(path) != path:
        return  # It was real when the grant was checked, so a symlink has been put in the way since.
    _, suffix = os.path.splitext(path)
    if suffix:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        open(path, "x").close()
    else:
        os.makedirs(path, exist_ok=True)


def without_smuggled(code: Code, held: Permissions, protected: ProtectedPaths) -> Code:
    """The code, with each source that a symlink must not lead to replaced by one that raises `PermissionError`.

    The server reads sources for the worker, so a link must not make it read what the worker could not.
    """
    withheld = {}
    for name, target in code.links.items():
        if not _may_link_to(target, code, held, protected):
            source = f"raise PermissionError({errno.EACCES}, 'a symlink leads out of the skill', {target!a})"
            withheld[name] = source.encode()
    if not withheld:
        return code
    return replace(code, sources=code.sources | withheld)


def _may_link_to(target: str, code: Code, held: Permissions, protected: ProtectedPaths) -> bool:
    """Whether one of a skill's sources may be a symlink to this real path.

    It may lead to a granted path, to a helper that skills share below a skills root, or into the skill's own folder.
    The folder where its manifest really is counts as its own.
    """
    if not target.lower().endswith(".py"):
        return False
    if any(is_within(target, path) for path in held.read + held.write):
        return True
    own_folders = {os.path.realpath(path) for path in (code.folder, code.origin) if path}
    # The nearest protected or own path above the target decides.
    below: list[str] = []
    for path in ancestors(target):
        if path in protected.private or path in own_folders:
            if path in protected.skills:
                return path == os.path.realpath(path_of_location(code.location))
            is_open = path in own_folders or path in protected.roots
            return is_open and not any(map(_is_shelved, below))
        below.append(path)
    return False


def _is_shelved(path: str) -> bool:
    """Whether a path is a switched-off skill, or has a name that scans skip. It may still be another skill's code."""
    has_manifest = any(os.path.exists(os.path.join(path, name)) for name in DISABLED_MANIFEST_NAMES)
    return has_manifest or not is_scanned(os.path.basename(path))
