"""Makes the files of a source available in a folder."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from skillrack.config.source import Config
from skillrack.files import make_private_folder, remove_folder
from skillrack.platforms.certificates import shared_certificates
from skillrack.problems import SourceError
from skillrack.sources import git
from skillrack.sources.progress import ShowProgress
from skillrack.sources.source import Source
from skillrack.sources.unpack import unpack

_REF = re.compile(r"\w[\w./+@-]{0,254}")
_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


@dataclass(frozen=True)
class Checkout:
    """The files of a source, as of one commit if it has commits."""

    source: Source
    ref: str | None
    """The branch, tag or commit that was asked for."""
    commit: str | None
    root: str
    outward_links: tuple[str, ...] = ()
    """The paths of links that are missing from it, because they lead outside."""


@contextmanager
def scratch_folder(config: Config) -> Iterator[str]:
    """A folder to fetch and check skills in. It is in the state folder, where no running skill can change them."""
    make_private_folder(config.downloads)
    folder = tempfile.mkdtemp(dir=config.downloads, prefix="add-")
    try:
        with shared_certificates(config.state):
            yield os.path.realpath(folder)
    finally:
        remove_folder(folder)


def fetch(source: Source, ref: str | None, scratch: str, progress: ShowProgress) -> Checkout:
    """Fetch a source to somewhere below `scratch`. A plain folder is used where it is. Raises `SourceError`."""
    if ref is not None and (not _REF.fullmatch(ref) or ".." in ref):
        raise SourceError(f'"{ref}" cannot be the name of a branch, a tag or a commit.')
    if source.form == "folder" and ref is None:
        return Checkout(source, ref, git.head_of(source.location), root=source.location)

    folder = tempfile.mkdtemp(dir=scratch)
    root = os.path.join(folder, "files", source.name)
    if source.form == "archive":
        return _unpack_users_archive(source, ref, root, progress)

    archive = os.path.join(folder, "source.zip")
    progress("Fetching", 0, None)
    has_top_folder = False
    if source.form == "github":
        has_top_folder = _fetch_from_github(source.location, ref, archive, progress)
    else:
        git.fetch_archive(source.location, ref, archive, progress)
    unpacked = unpack(archive, root, progress, has_top_folder=has_top_folder)
    commit = unpacked.comment if _COMMIT.fullmatch(unpacked.comment) else None
    return Checkout(source, ref, commit, root, tuple(unpacked.outward_links))


def _fetch_from_github(repository: str, ref: str | None, archive: str, progress: ShowProgress) -> bool:
    """Write the archive, and return whether its files are in a top folder.

    git comes first, since it can reach private repositories. It can be missing, and on a Mac it can be a mere stub.
    """
    from skillrack.sources import github

    try:
        git.fetch_archive(f"{github.repository_url(repository)}.git", ref, archive, progress)
    except SourceError:
        github.download_archive(repository, ref, archive, progress)
        return True
    return False


def _unpack_users_archive(source: Source, ref: str | None, root: str, progress: ShowProgress) -> Checkout:
    if ref is not None:
        raise SourceError("An archive has no branches, tags or commits. Leave --ref out.")
    unpacked = unpack(source.location, root, progress)
    if unpacked.outward_links:
        link = os.path.relpath(unpacked.outward_links[0], root)
        raise SourceError(f"The archive is refused, since its link {link} leads outside it.")
    return Checkout(source, ref, commit=None, root=root)
