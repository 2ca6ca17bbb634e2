"""Finds an installed program, and the paths that a confined worker must be able to read to run it."""

import glob
import os
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from skillrack.paths import ancestors, is_within
from skillrack.platforms.current import worker_side

# What programs load from the folder above their `bin`. Not `etc` or `var`, and not the other programs in `bin`.
_PREFIX_PARTS = ("lib", "lib64", "libexec", "share", "ssl", "etc/fonts", "pyvenv.cfg")
_HOMEBREW_PARTS = ("Cellar", "lib", "opt", "share")
# The public settings of common programs. /etc/passwd has the names of accounts, and no passwords.
_SETTINGS = """
    /etc/passwd /etc/group /etc/nsswitch.conf /etc/papersize /etc/libreoffice /var/lib/libreoffice
    /var/spool/libreoffice /var/cache/fontconfig /etc/ImageMagick-* /etc/ghostscript /var/lib/ghostscript /etc/texmf
    /var/lib/texmf /etc/R /etc/java-*/*.cfg /etc/java-*/*.properties /etc/java-*/security
"""
_SHEBANG = re.compile(rb"#! *(?P<interpreter>/\S+)")


@dataclass(frozen=True)
class InstalledProgram:
    """A program that a skill may run."""

    name: str
    """What a command calls it."""
    path: str
    reads: tuple[str, ...]
    """The real paths of the program, and of what it was installed with."""


def locate_program(path_or_name: str) -> str | None:
    """The path of a program, which is given by its absolute path or its name. None if there is no such program."""
    if os.path.isabs(path_or_name):
        return shutil.which(path_or_name)
    path = worker_side().find_program(path_or_name)
    if path is None or not os.path.isabs(path):  # PATH can name the working folder, which differs by who starts us.
        return None
    return path


def locate_node(granted: Iterable[InstalledProgram]) -> str | None:
    """The path of Node.js for a skill with these programs: the one among them, or else the server's."""
    for program in granted:
        if program.name == "node":
            return program.path
    return locate_program("node")


def describe_program(path: str) -> InstalledProgram:
    """Work out what the program at a path needs to read."""
    paths = _installation_of(os.path.realpath(path))
    interpreter = _interpreter_of(path)
    if interpreter:
        # Both, since a virtual environment's Python is a link to another.
        paths += _installation_of(interpreter) + _installation_of(os.path.realpath(interpreter))
    reads = {os.path.realpath(each) for each in paths if os.path.exists(each)}
    name = re.sub(r"(?i)\.(exe|com|cmd|bat)$", "", os.path.basename(path))
    return InstalledProgram(name, path, tuple(sorted(reads)))


@cache
def settings_paths() -> tuple[str, ...]:
    """The real paths that are opened to every worker that runs other programs."""
    return tuple(os.path.realpath(path) for pattern in _SETTINGS.split() for path in sorted(glob.glob(pattern)))


def _installation_of(program: str) -> list[str]:
    """A program's file, and the folders that belong to it, going by the usual ways to lay programs out."""
    folders = ancestors(program)[1:]
    for folder in reversed(folders):
        name = os.path.basename(folder)
        if name == "Cellar":
            return [os.path.join(os.path.dirname(folder), part) for part in _HOMEBREW_PARTS]
        if name == "node_modules" or name.endswith(".app"):
            return [folder]

    if os.path.basename(folders[0]) in ("bin", "sbin"):
        prefix = folders[1]
        if _is_personal(prefix):
            return [program]
        return [program, *(os.path.join(prefix, part) for part in _PREFIX_PARTS)]
    own_folders = [folder for folder in folders if os.path.dirname(folder) == "/opt"]
    return [program, *own_folders]


def _is_personal(prefix: str) -> bool:
    """Whether the `share` and `lib` of a folder may hold the user's own data, as ~/.local/share holds the keyring."""
    home = os.path.realpath(os.path.expanduser("~"))
    return is_within(home, prefix) or os.path.basename(prefix) == ".local"


def _interpreter_of(path: str) -> str | None:
    try:
        with open(path, "rb") as file:
            shebang = _SHEBANG.match(file.readline(4096))
    except OSError:
        return None
    if shebang is None:
        return None
    return shutil.which(os.fsdecode(shebang["interpreter"]))
