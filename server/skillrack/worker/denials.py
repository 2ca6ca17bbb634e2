"""Recognises an exception that the sandbox caused, and says which permission would have prevented it."""

import errno
import os

from skillrack.api.errors import SkillError

_THEN_GRANT = "and the user must then run `skillrack grant`"


def explain(error: BaseException, *, confined: bool) -> SkillError | None:
    causes = [error]
    for cause in causes:
        if isinstance(cause, MemoryError):
            message = "The skill ran out of memory. Ask for less, or have the user raise limits.max_memory_mb."
            return SkillError(message, code="too_large")
        if confined and (message := _denial(cause)):
            return SkillError(message, code="permission_denied")
        inner = cause.exceptions if isinstance(cause, BaseExceptionGroup) else [cause.__cause__ or cause.__context__]
        causes += [each for each in inner if each is not None and each not in causes and len(causes) < 50]
    return None


def _denial(error: BaseException) -> str:
    if getattr(error, "sqlite_errorname", "") in ("SQLITE_CANTOPEN", "SQLITE_READONLY"):
        return f"SQLite says: {error}. The database's folder must be under permissions.read or write, {_THEN_GRANT}."
    if not isinstance(error, OSError) or error.errno not in (errno.EACCES, errno.EPERM):
        return ""
    if not isinstance(error.filename, str | bytes | os.PathLike):
        return (
            f"The sandbox refused an operation ({error.strerror}). A skill can change the files under "
            "permissions.write and make TCP connections to the hosts under permissions.network. No grant allows UDP, "
            "unix sockets, listening, shared memory or other processes."
        )
    path = os.path.realpath(os.fsdecode(error.filename2 or error.filename))
    try:
        os.close(os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0)))
    except PermissionError:
        return (
            f"The skill may not open {path}. Its author must list that under permissions.read (or permissions.write, "
            f"to change it), {_THEN_GRANT}."
        )
    except OSError:
        pass
    return f"The skill may not write to {path}. Its author must list that under permissions.write, {_THEN_GRANT}."
