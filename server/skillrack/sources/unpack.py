"""Unpacks a zip archive that a stranger made. Nothing in it can write outside the target, or fill the disk."""

import lzma
import os
import shutil
import stat
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from skillrack import limits
from skillrack.paths import is_within
from skillrack.problems import SourceError
from skillrack.sources.progress import ShowProgress

_MAX_LINK_BYTES = 4096
# All that `zipfile` raises for a damaged archive. With a password it is a RuntimeError.
_BAD_ARCHIVE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError, FileExistsError)


@dataclass(frozen=True)
class Unpacked:
    comment: str
    """git and GitHub put the commit here."""
    outward_links: list[str]
    """The paths of the links that were left out, because they lead outside."""


def unpack(archive: str, target: str, progress: ShowProgress, *, has_top_folder: bool = False) -> Unpacked:
    """Unpack into a new folder. Raises `SourceError`. With `has_top_folder`, that folder's contents are taken."""
    try:
        with zipfile.ZipFile(archive, metadata_encoding="utf-8") as opened:
            members = opened.infolist()
            _check_size(members)
            paths = [_path_of(member, target, has_top_folder) for member in members]
            os.makedirs(target)
            links = {}
            for count, (member, path) in enumerate(zip(members, paths, strict=True), start=1):
                progress("Unpacking", count, len(members))
                if stat.S_ISLNK(_mode_of(member)):
                    with opened.open(member) as content:
                        links[path] = os.fsdecode(content.read(_MAX_LINK_BYTES))
                else:
                    _write_member(opened, member, path)
            return Unpacked(opened.comment.decode("ascii", "replace"), _make_links(links, target))
    except UnicodeDecodeError:
        raise SourceError("The names in the archive are not UTF-8. Unpack it yourself, and add the folder.") from None
    except _BAD_ARCHIVE as error:
        raise SourceError(f"The archive cannot be unpacked: {error}. It must be a zip file with no password.") from None


def too_large(what: str) -> SourceError:
    return SourceError(f"The source has more than {what}. Fetch it yourself, and add the folder of the skill you want.")


def _check_size(members: list[zipfile.ZipInfo]) -> None:
    """The sizes can be believed, since `zipfile` gives no more of a member than its stated size."""
    if len(members) > limits.SOURCE_FILES:
        raise too_large(f"{limits.SOURCE_FILES:,} files")
    if sum(member.file_size for member in members) > limits.SOURCE_BYTES:
        raise too_large(limits.size(limits.SOURCE_BYTES))


def _path_of(member: zipfile.ZipInfo, target: str, has_top_folder: bool) -> str:
    name = PureWindowsPath(member.filename)  # It knows both kinds of slash, and drives.
    parts = name.parts[1:] if has_top_folder else name.parts
    path = os.path.join(target, *parts)
    if name.anchor or ".." in parts or not is_within(path, target):
        raise SourceError(f"The archive is refused, since its file {member.filename} would land outside its folder.")
    return path


def _mode_of(member: zipfile.ZipInfo) -> int:
    return member.external_attr >> 16


def _write_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: str) -> None:
    if member.filename.endswith(("/", "\\")):
        os.makedirs(path, exist_ok=True)
        return
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with archive.open(member) as content, open(path, "wb") as file:
        shutil.copyfileobj(content, file)
    if _mode_of(member) & stat.S_IXUSR:
        os.chmod(path, 0o755)


def _make_links(destinations: dict[str, str], target: str) -> list[str]:
    """Make the links that stay inside, and return the paths of the others.

    This comes last, and after all folders have been made, so that nothing is ever written through a link.
    """
    for path in destinations:
        os.makedirs(os.path.dirname(path), exist_ok=True)
    real_target = os.path.realpath(target)
    outward = []
    for path, destination in destinations.items():
        try:
            os.symlink(destination, path)
        except FileExistsError:
            raise SourceError(f"The archive is refused, since it has files below the link {Path(path).name}.") from None
        except OSError:  # Windows lets few users make links.
            outward.append(path)
    outward += [path for path in destinations if not is_within(os.path.realpath(path), real_target)]
    for path in outward:
        Path(path).unlink(missing_ok=True)
    return outward
