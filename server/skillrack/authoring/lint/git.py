"""Gets the skills as they were at a git revision, for `skillrack check --against`."""

import os
import subprocess


class GitError(Exception):
    """Git is not installed, or it failed. The message is git's own."""


def check_out(root: str, revision: str, target: str) -> None:
    """Write what the skills folder `root` held at a revision to the new folder `target`.

    It goes through an index file of its own, beside `target`, so the user's index and work tree are left alone.
    """
    tree = _git(root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{tree}}")
    os.makedirs(target)
    if not _git(root, "ls-tree", tree, "."):  # The folder did not exist at that revision.
        return
    variables = {
        "GIT_DIR": _git(root, "rev-parse", "--absolute-git-dir"),
        "GIT_INDEX_FILE": f"{target}.index",
        "GIT_WORK_TREE": target,
    }
    root_tree = _git(root, "rev-parse", f"{tree}:./")
    _git(target, "read-tree", root_tree, variables=variables)
    _git(target, "checkout-index", "--all", variables=variables)


def _git(folder: str, *arguments: str, variables: dict[str, str] | None = None) -> str:
    """Run git in a folder, with any extra environment variables, and return what it printed."""
    environment = os.environ | (variables or {})
    try:
        process = subprocess.run(
            ["git", *arguments], cwd=folder, env=environment, capture_output=True, stdin=subprocess.DEVNULL
        )
    except FileNotFoundError:
        raise GitError("git is not installed") from None
    if process.returncode:
        message = process.stderr.decode("utf-8", "replace").strip()
        raise GitError(message.removeprefix("fatal: "))
    return os.fsdecode(process.stdout).strip()
