"""Makes a wheel of the running skillrack for `skillrack bundle`, from its checkout or from its installed files."""

import base64
import csv
import hashlib
import io
import subprocess
import sys
import zipfile
from importlib.metadata import Distribution, distribution
from pathlib import Path

import click

_PACKAGE = Path(__file__).parents[1]
# The rest of a dist-info folder is the installer's, and may name paths of this machine.
_WHEEL_METADATA = ("METADATA", "WHEEL", "entry_points.txt", "licenses")


def write_own_wheel(folder: Path) -> Path:
    """Write the wheel into an empty folder, and return its path."""
    is_installed = (_PACKAGE / "starter").is_dir()  # A wheel has that folder, and a checkout does not.
    if is_installed:
        return _repack(distribution("skillrack"), folder)
    return _build(_PACKAGE.parents[1], folder)


def _build(checkout: Path, folder: Path) -> Path:
    """Build a checkout as it is now. An editable install's metadata and starter skills may be older."""
    from uv import find_uv_bin

    options = ["--wheel", "--quiet", "--python", sys.executable, "--out-dir", str(folder)]
    built = subprocess.run(
        [find_uv_bin(), "build", *options, str(checkout)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if built.returncode != 0:
        advice = "The build fetches hatchling, so uv must be able to reach a package index."
        raise click.ClickException(f"The checkout in {checkout} could not be built. {advice}\n{built.stderr.strip()}")
    [wheel] = folder.glob("*.whl")
    return wheel


def _repack(installed: Distribution, folder: Path) -> Path:
    """Put the installed files back into a wheel, since installers do not keep the original."""
    stem = f"skillrack-{installed.version}"
    contents = _installed_contents(installed, f"{stem}.dist-info")
    record_name = f"{stem}.dist-info/RECORD"
    contents[record_name] = _record(contents, record_name)
    wheel = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return wheel


def _installed_contents(installed: Distribution, dist_info: str) -> dict[str, bytes]:
    """The content of each file that came from the wheel, by its name there."""
    if not installed.files:
        advice = "Install it with uv or pip, and run the command from there."
        raise click.ClickException(f"This install of skillrack has no list of its files. {advice}")
    contents = {}
    for file in installed.files:
        is_code = file.parts[0] == "skillrack" and "__pycache__" not in file.parts
        is_metadata = file.parts[0] == dist_info and file.parts[1] in _WHEEL_METADATA
        if is_code or is_metadata:
            contents[file.as_posix()] = file.read_binary()
    return contents


def _record(contents: dict[str, bytes], record_name: str) -> bytes:
    """A wheel's RECORD: the name, hash and size of each file."""
    text = io.StringIO()
    rows = csv.writer(text, lineterminator="\n")
    for name, content in contents.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest())
        rows.writerow([name, f"sha256={digest.decode().rstrip('=')}", len(content)])
    rows.writerow([record_name, "", ""])
    return text.getvalue().encode()
