"""Local git repositories and archives of skills."""

import io
import shutil
import stat
import subprocess
import tomllib
import zipfile

from agent_skills import skill_md, write_files
from harness import needs

TWO_SKILLS = {
    "skills/one/SKILL.md": skill_md("one"),
    "skills/one/run.py": "print('first')\n",
    "skills/two/SKILL.md": skill_md("two"),
    "README.md": "A collection.",
}


def git(folder, *arguments):
    needs(shutil.which("git"), "git")
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


def commit(folder, files):
    """Write files into a repository, which is made if need be, and return the commit."""
    write_files(folder, files)
    git(folder, "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "change")
    return git(folder, "rev-parse", "HEAD")


def zipped(files, links=None, comment=""):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, destination in (links or {}).items():
            link = zipfile.ZipInfo(name)
            link.external_attr = (stat.S_IFLNK | 0o777) << 16
            archive.writestr(link, destination)
        for name, content in files.items():
            archive.writestr(name, content)
        archive.comment = comment.encode()
    return buffer.getvalue()


def locked(home):
    return tomllib.loads((home.path / "skillrack.lock").read_text(encoding="utf-8"))["skills"]


def written(home):
    """All that `add` may change."""
    files = [*home.skills.rglob("*"), home.config_file, *home.path.glob("*.lock"), *home.state.glob("downloads/add*")]
    return {file: file.is_file() and file.read_bytes() for file in files}
