"""Fetches one commit with the user's own git, so that their credentials and mirrors apply. No code in it runs."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from skillrack import limits
from skillrack.platforms.certificates import shared_variables
from skillrack.platforms.launcher import kill_with_descendants
from skillrack.problems import SourceError
from skillrack.sources.progress import ShowProgress
from skillrack.sources.source import without_password
from skillrack.sources.unpack import too_large

_POLL_SECONDS = 0.1
_PERCENT = re.compile(r"Receiving objects: +(\d+)%")
_SHORT_COMMIT = re.compile(r"[0-9a-f]{7,64}")


def has_git() -> bool:
    return shutil.which("git") is not None


def fetch_archive(url: str, ref: str | None, archive: str, progress: ShowProgress) -> None:
    """Write a zip file of a branch, a tag or a commit. Raises `SourceError`."""
    if not has_git():
        raise SourceError("That source needs git, which is not installed. Get it from https://git-scm.com.")
    with tempfile.TemporaryDirectory(dir=os.path.dirname(archive), ignore_cleanup_errors=True) as repository:
        git = _Git(repository, watched=os.path.dirname(archive), progress=progress)
        git.run("init", "--bare", "--quiet")
        git.keep_own_authorities(url)
        commit = "FETCH_HEAD"
        try:
            git.run("fetch", "--progress", "--depth=1", "--", url, ref or "HEAD")
        except SourceError:
            if ref is None or not _SHORT_COMMIT.fullmatch(ref):
                raise
            # A server may not hand out a commit by its id, and none does by the start of one.
            git.run("fetch", "--progress", "--", url, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
            commit = ref
        # With these, the files are the same on every machine, and so is their hash.
        as_committed = ("-c", "core.autocrlf=false", "-c", "core.eol=lf")
        git.run(*as_committed, "archive", "--format=zip", "-1", f"--output={archive}", commit)


def head_of(folder: str) -> str | None:
    """The commit that a folder is checked out at. It is asked as a remote, so that none of its settings are obeyed."""
    if not has_git() or not os.path.exists(os.path.join(folder, ".git")):
        return None
    listed = subprocess.run(["git", "ls-remote", "--", folder, "HEAD"], capture_output=True, text=True)
    return listed.stdout.partition("\t")[0] or None


class _Git:
    """Runs git in one repository, and stops it if the folder that is `watched` grows too large."""

    def __init__(self, repository: str, watched: str, progress: ShowProgress) -> None:
        self._repository = repository
        self._watched = watched
        self._progress = progress
        self._variables = {**os.environ, "GIT_DIR": repository, "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh"}
        if not (sys.stdin and sys.stdin.isatty()):
            self._variables["GIT_TERMINAL_PROMPT"] = "0"

    def keep_own_authorities(self, url: str) -> None:
        """Also trust the certificates that git's config names for a URL, which the shared variables would hide."""
        command = ["git", "config", "--path", "--get-urlmatch", "--", "http.sslCAInfo", url]
        answer = subprocess.run(command, env=self._variables, stdin=subprocess.DEVNULL, capture_output=True)
        file = os.fsdecode(answer.stdout.strip())
        if file:
            self._variables |= shared_variables(self._repository, git_file=file)

    def run(self, *arguments: str) -> None:
        log = Path(self._repository, "output")
        with log.open("wb") as output:
            process = psutil.Popen(
                ["git", *arguments], stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=self._variables
            )
        try:
            status = self._wait(process, log)
        except BaseException:
            with contextlib.suppress(psutil.Error):
                kill_with_descendants(process)
            raise
        if status:
            lines = log.read_text("utf-8", "replace").splitlines()
            reasons = [line for line in lines if line.startswith(("fatal", "error", "ssh"))]
            if not reasons:
                reasons = lines[-1:]
            raise SourceError(f"git failed: {without_password(' '.join(reasons)).rstrip('.')}.")

    def _wait(self, process: psutil.Popen, log: Path) -> int | None:
        while True:
            try:
                return process.wait(_POLL_SECONDS)
            except psutil.TimeoutExpired:
                pass
            percents = _PERCENT.findall(log.read_text("utf-8", "replace"))
            if percents:
                self._progress("Fetching", int(percents[-1]), 100)
            if _size_of(self._watched) > limits.SOURCE_BYTES:
                raise too_large(limits.size(limits.SOURCE_BYTES))


def _size_of(folder: str) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            try:
                total += os.path.getsize(os.path.join(parent, name))
            except OSError:  # git has just renamed it.
                continue
    return total
