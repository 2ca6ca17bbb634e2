"""Recognises an exception that the sandbox caused, and says which permission would have prevented it."""

import errno
import os
from typing import Any

from skillrack.api.errors import SkillError

Rules = dict[str, Any] | None

_THEN_GRANT = "and the user must then run `skillrack grant`"
UNNAMED = "The sandbox refused an operation"


def _causes(error: BaseException) -> list[BaseException]:
    causes = [error]
    for cause in causes:
        inner = cause.exceptions if isinstance(cause, BaseExceptionGroup) else [cause.__cause__ or cause.__context__]
        causes += [each for each in inner if each is not None and each not in causes and len(causes) < 50]
    return causes


def explain(error: BaseException, rules: Rules) -> SkillError | None:
    for cause in _causes(error):
        if isinstance(cause, MemoryError):
            message = "The skill ran out of memory. Ask for less, or have the user raise limits.max_memory_mb."
            return SkillError(message, code="too_large")
        if rules and isinstance(cause, OSError) and (message := _denial(cause, rules)):
            return SkillError(message, code="permission_denied")
    return None


def hint(error: BaseException, rules: Rules) -> str:
    """For errors that the sandbox may have caused, but that do not show it."""
    for cause in _causes(error) if rules else ():
        is_sqlite = getattr(cause, "sqlite_errorname", "") in ("SQLITE_CANTOPEN", "SQLITE_READONLY")
        if is_sqlite or type(cause).__name__ == "CalledProcessError":
            return " (If it needed a file or folder outside the sandbox, list that under permissions.read or write.)"
    return ""


def _denial(error: OSError, rules: dict[str, Any]) -> str:
    if error.errno not in (errno.EACCES, errno.EPERM):
        return ""
    if not isinstance(error.filename, str | bytes | os.PathLike):
        return (
            f"{UNNAMED} ({error.strerror}). A skill can change the files under permissions.write and make TCP "
            "connections to the hosts under permissions.network. No grant allows UDP, unix sockets, listening, shared "
            "memory or other processes."
        )
    named = (os.path.realpath(os.fsdecode(name)) for name in (error.filename, error.filename2) if name)
    path = next((path for path in named if not _is_below(path, rules["write"])), None)
    if path is None:
        return ""  # The sandbox allows all of this, so the file's own mode is the cause.
    if _is_below(path, ["/proc"]):
        return f"The skill may not open {path}, and no grant allows that."
    if _is_below(path, rules["read"]) or not os.path.exists(path):
        return (
            f"The skill may not write to or run {path}. Its author must use ctx.data_dir or list the path under "
            f"permissions.write, {_THEN_GRANT}. Skills' own folders cannot be granted."
        )
    return (
        f"The skill may not open {path}. Its author must list that under permissions.read (or permissions.write, "
        f"to change it), {_THEN_GRANT}. The config, secret files and the state folder cannot be granted."
    )


def _is_below(path: str, folders: list[str]) -> bool:
    return any((path + os.sep).startswith(folder.rstrip(os.sep) + os.sep) for folder in folders)
