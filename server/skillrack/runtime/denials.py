"""Recognises an exception that the sandbox caused, and says which permission would have prevented it.

This runs in the worker. `rules` lists the paths that its sandbox lets it `read` and `write`.
With no sandbox it is None.
"""

import os
from collections.abc import Sequence

from skillrack.api.errors import SkillError
from skillrack.platforms.worker_side import Rules

UNNAMED_DENIAL = "The sandbox refused an operation"
"""How the message begins when the worker cannot tell what was refused. The server may know more."""

_THEN_GRANT = "and the user must then run `skillrack grant`."  # The server writes the whole command out.
_MAX_CAUSES = 50


def explain(error: BaseException, rules: Rules | None) -> SkillError | None:
    """The error to report in place of one that the sandbox or the memory limit caused. None for any other."""
    for cause in causes(error):
        if isinstance(cause, MemoryError):
            message = "The skill ran out of memory. Ask for less, or have the user raise limits.max_memory_mb."
            return SkillError(message, code="too_large")
        if rules and isinstance(cause, OSError):
            denial = describe_denial(cause, rules)
            if denial:
                return SkillError(denial, code="permission_denied")
    return None


def hint(error: BaseException, rules: Rules | None) -> str:
    """A sentence to add to an error whose likely cause lies outside the skill. Otherwise nothing."""
    for cause in causes(error):
        if type(cause).__name__ == "SSLCertVerificationError":
            return " (If a company's own authority signed that, the user must name its file in SSL_CERT_FILE.)"
        is_sqlite = getattr(cause, "sqlite_errorname", "") in ("SQLITE_CANTOPEN", "SQLITE_READONLY")
        if rules and (is_sqlite or type(cause).__name__ == "CalledProcessError"):
            return " (If it needed a file or folder outside the sandbox, list that under permissions.read or write.)"
    return ""


def causes(error: BaseException) -> list[BaseException]:
    """The error and those that led to it, nearest first."""
    found = [error]
    for cause in found:  # The list grows as it is walked.
        if len(found) < _MAX_CAUSES:
            found += [inner for inner in _direct_causes(cause) if inner not in found]
    return found


def _direct_causes(error: BaseException) -> Sequence[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        return error.exceptions
    cause = error.__cause__ or error.__context__
    if cause is None:
        return ()
    return (cause,)


def describe_denial(error: OSError, rules: Rules) -> str | None:
    """What the sandbox refused and how to allow it. None if the error has another cause."""
    if not isinstance(error, PermissionError):  # Its number is not enough: ssl's errors have numbers of their own.
        return None
    if not isinstance(error.filename, str | bytes | os.PathLike):
        return (
            f"{UNNAMED_DENIAL} ({error.strerror}). A skill can change the files under permissions.write and make TCP "
            "connections to the hosts under permissions.network. No grant allows UDP, unix sockets, listening, shared "
            "memory or other processes."
        )
    path = _unwritable_path(error, rules)
    if path is None:
        return None  # The sandbox allows all of this, so the file's own mode is the cause.
    if _is_below(path, ["/proc"]):
        return f"The skill may not open {path}, and no grant allows that."
    if _is_below(path, rules["read"]) or not os.path.exists(path):
        return (
            f"The skill may not write to or run {path}. Its author must use ctx.data_dir or list the path under "
            f"permissions.write, which cannot open a skill's own folder, {_THEN_GRANT}"
        )
    return (
        f"The skill may not open {path}. Its author must list that under permissions.read (or permissions.write, "
        f"to change it), which cannot open the config, secret files or the state folder, {_THEN_GRANT}"
    )


def _unwritable_path(error: OSError, rules: Rules) -> str | None:
    """The first path in the error that the worker may not write to."""
    for name in (error.filename, error.filename2):
        if name:
            path = os.path.realpath(os.fsdecode(name))
            if not _is_below(path, rules["write"]):
                return path
    return None


def _is_below(path: str, folders: list[str]) -> bool:
    return any((path + os.sep).startswith(folder.rstrip(os.sep) + os.sep) for folder in folders)
