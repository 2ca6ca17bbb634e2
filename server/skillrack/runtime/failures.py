"""Turns what a skill raises into the message that tells the server of it.

This runs in the worker. `rules` are those of its sandbox, if it has one. `explain` and `hint` use them to tell when the
sandbox caused an error.
"""

import os
import traceback
from typing import NoReturn, cast

from skillrack import limits
from skillrack.api.errors import SkillError
from skillrack.platforms.worker_side import Rules
from skillrack.runtime.denials import explain, hint
from skillrack.runtime.messages import Error, Failed, ImportFailed, Start

_RETRIED_CODES = ("busy", "crashed", "rate_limited", "timeout", "unavailable")
# Where messages and tracebacks are cut. It is far more than the server keeps, since the server redacts secrets before
# it shortens a text, and must see a secret whole to find it.
_MAX_TEXT_CHARS = limits.FRAME_BYTES // 16
# EX_SOFTWARE in sysexits.h: a fault in the worker itself. The server only quotes the number in its error.
_EXIT_INTERNAL_ERROR = 70
_RUNTIME_FOLDER = os.path.dirname(__file__)


class Cancelled(BaseException):
    """Raised inside a handler whose call timed out or was cancelled."""


class RefusedByCheck(SkillError):
    """A `SkillError` from the skill's `check`, so its `run` has not begun."""


def call_failure(job_id: int, error: BaseException, rules: Rules | None, *, has_run: bool) -> Failed:
    """The message for the exception that ended a call.

    `has_run` says that the call had passed the skill's `check`, and its handler had begun.
    """
    failure = _describe_failure(job_id, error, rules)
    failure["is_unexpected"] = has_run and not _is_deliberate(error)
    return failure


def _is_deliberate(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return all(map(_is_deliberate, error.exceptions))
    return isinstance(error, SkillError)


def _describe_failure(job_id: int, error: BaseException, rules: Rules | None) -> Failed:
    detail = _format_traceback(error)
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]  # A failure inside a TaskGroup keeps its words and its code.
    if isinstance(error, Cancelled):
        return failed_message(job_id, SkillError("The call was stopped."))
    denial = explain(error, rules)
    if isinstance(error, SkillError):
        reported = SkillError(**error.to_json())  # A subclass may have set its attributes to anything.
        if denial and reported.code == "skill_error":
            reported.message += f" {denial}"
        in_check = isinstance(error, RefusedByCheck)
        return failed_message(job_id, reported, retry=reported.code in _RETRIED_CODES, in_check=in_check)
    if isinstance(error, SystemExit):
        message = f"The skill exited with status {error.code!r} instead of returning. Tell its author."
        return failed_message(job_id, SkillError(message, code="crashed"), retry=True, detail=detail)
    if denial:
        return failed_message(job_id, denial, detail=detail)
    message = f"The skill failed with {summarize(error)}{hint(error, rules)}"
    return failed_message(job_id, SkillError(message), retry=True, detail=detail)


def _format_traceback(error: BaseException) -> str:
    """The traceback from the skill's own function on, without the worker's frames that lead to it."""
    frames = error.__traceback__
    while frames and os.path.dirname(frames.tb_frame.f_code.co_filename) == _RUNTIME_FOLDER:
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames))


def failed_message(
    job_id: int, error: SkillError, *, retry: bool = False, in_check: bool = False, detail: str = ""
) -> Failed:
    """`retry`: another attempt could succeed. `in_check`: the skill's `check` refused. `detail`: the traceback."""
    members = cast(Error, error.to_json())
    members["message"] = error.message[:_MAX_TEXT_CHARS]
    detail = detail[:_MAX_TEXT_CHARS]
    return Failed(type="failed", id=job_id, error=members, retry=retry, in_check=in_check, detail=detail)


def import_failure(error: BaseException, start: Start) -> ImportFailed:
    """The message for an exception during the import. It blames the innermost line that belongs to the skill."""
    locations = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        locations.append((error.filename, error.lineno))
    for file, line in reversed(locations):
        if file.startswith(start["folder"] + os.sep):
            reason = explain(error, start["rules"]) or summarize(error)
            return ImportFailed(type="fault", file=file, line=line, reason=str(reason))
    entry = os.path.join(start["folder"], start["entry"])
    return ImportFailed(type="fault", file=entry, line=1, reason=str(error))


def summarize(error: BaseException) -> str:
    """An exception's class and its text, as in "KeyError: 'name'"."""
    name = type(error).__name__
    text = error.msg if isinstance(error, SyntaxError) else str(error)
    if not text:
        return name
    return f"{name}: {text}"


def exit_on_fault() -> NoReturn:
    """End a worker whose own code has raised, perhaps for want of memory. Dying tells the server at once."""
    try:
        traceback.print_exc()
    finally:
        os._exit(_EXIT_INTERNAL_ERROR)
