"""Downloads a public GitHub repository as a zip file, for a machine on which git cannot fetch it."""

import os
from urllib.parse import quote

import httpx2

from skillrack import limits
from skillrack.problems import SourceError
from skillrack.sources.progress import ShowProgress
from skillrack.sources.unpack import too_large

_TIMEOUT_SECONDS = 60


def repository_url(repository: str) -> str:
    """The address of owner/repo. SKILLRACK_GITHUB_URL can name a mirror, or a GitHub Enterprise server."""
    site = os.environ.get("SKILLRACK_GITHUB_URL") or "https://github.com"
    return f"{site.rstrip('/')}/{repository}"


def download_archive(repository: str, ref: str | None, archive: str, progress: ShowProgress) -> None:
    """Raises `SourceError`. All of the archive's files are in one top folder."""
    url = f"{repository_url(repository)}/archive/{quote(ref or 'HEAD')}.zip"
    try:
        with httpx2.stream("GET", url, follow_redirects=True, timeout=_TIMEOUT_SECONDS) as response:
            if response.status_code == httpx2.codes.NOT_FOUND:
                wanted = f"{repository} with the ref {ref}" if ref else repository
                raise SourceError(f"GitHub has no public repository {wanted}. A private one needs git and its login.")
            response.raise_for_status()
            _save(response, archive, progress)
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        reason = str(error).partition("\n")[0] or type(error).__name__
        raise SourceError(f"{repository} cannot be downloaded from GitHub: {reason.rstrip('.')}.") from None


def _save(response: httpx2.Response, archive: str, progress: ShowProgress) -> None:
    length = response.headers.get("content-length", "")
    total = int(length) if length.isdigit() else None
    with open(archive, "wb") as file:
        for chunk in response.iter_bytes():
            if max(file.tell() + len(chunk), total or 0) > limits.SOURCE_BYTES:
                raise too_large(limits.size(limits.SOURCE_BYTES))
            file.write(chunk)
            progress("Fetching", file.tell(), total)
