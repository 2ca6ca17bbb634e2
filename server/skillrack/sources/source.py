"""Reads the SOURCE of `skillrack add`: owner/repo on GitHub, a git URL, a folder, or a .zip or .skill file."""

import os
import re
from dataclasses import dataclass
from typing import Literal

from skillrack.paths import absolute_path, is_within
from skillrack.problems import SourceError

_GITHUB = re.compile(r"(?:https://github\.com/)?(?P<repository>[A-Za-z0-9][\w-]*/[\w.-]*\w)/?", re.ASCII)
_GITHUB_PAGE = re.compile(r"https://github\.com/(?P<repository>[^/]+/[^/]+)/(tree|blob)/(?P<ref>[^/]+)(?P<path>.*)")
_GIT_URL = re.compile(r"(?:https?|ssh|git|file)://\S+|\w[\w.-]*@\w[\w.-]*:\S+")
_PASSWORD_IN_URL = re.compile(r"(?<=://)[^/\s]*:[^/\s]*@|(?<=https://)[^/\s]*@")
_ARCHIVES = (".zip", ".skill")


@dataclass(frozen=True)
class Source:
    """Where skills come from."""

    form: Literal["github", "git", "folder", "archive"]
    location: str
    """owner/repo, a URL, or an absolute path."""

    def __str__(self) -> str:
        return without_password(self.location)

    @property
    def name(self) -> str:
        """What to call its top folder. A skill that lies there may have no other name."""
        last_part = re.split(r"[/\\:]", self.location.rstrip("/\\"))[-1]
        return re.sub(r"(?i)\.(git|zip|skill)$", "", last_part).strip(".") or "skill"

    def for_lock(self, base: str) -> str:
        """How a lock file in the folder `base` names it. A path below that is relative, so that the two can move."""
        if os.path.isabs(self.location) and is_within(self.location, base):
            return "./" + os.path.relpath(self.location, base).replace(os.sep, "/")
        return str(self)


def source_as_typed(text: str, cwd: str) -> Source:
    """What a user means. A path that exists comes before a repository of the same name."""
    path = absolute_path(text, cwd)
    if text and os.path.exists(path):
        return _local_source(path)
    return parse_source(text, cwd)


def parse_source(text: str, base: str) -> Source:
    """Raises `SourceError`. A relative path starts at `base`."""
    github = _GITHUB.fullmatch(text.removesuffix(".git"))
    if github and not text.lower().endswith(_ARCHIVES):
        return Source("github", github["repository"])
    page = _GITHUB_PAGE.fullmatch(text)
    if page:
        folder = page["path"].removesuffix("/SKILL.md").strip("/")
        words = f"{page['repository']} --ref {page['ref']}"
        if folder:
            words += f" --skill {folder}"
        raise SourceError(f"That is a page, and not a repository. Use: skillrack add {words}")
    if _GIT_URL.fullmatch(text):
        if text.lower().endswith(_ARCHIVES):
            raise SourceError("An archive must be a file on this machine. Download it, and add that file.")
        return Source("git", text)
    path = absolute_path(text, base)
    if text and os.path.exists(path):
        return _local_source(path)
    raise SourceError(
        f'There is no folder or file "{without_password(text)}". A source is owner/repo on GitHub, a git URL, a '
        "folder, or a .zip or .skill file."
    )


def without_password(text: str) -> str:
    return _PASSWORD_IN_URL.sub("", text)


def _local_source(path: str) -> Source:
    if os.path.isdir(path):
        is_bare_repository = all(os.path.exists(os.path.join(path, name)) for name in ("HEAD", "objects", "refs"))
        return Source("git" if is_bare_repository else "folder", path)
    if path.lower().endswith(_ARCHIVES):
        return Source("archive", path)
    raise SourceError(f"{path} is no .zip or .skill file. To add one skill, name its folder.")
