"""Unwraps the result of a handler whose manifest has `envelope: true`. This runs in the worker.

Such a handler returns `{"status": "ok", "data": ...}`, or `{"status": "error", "message": ...}` when it fails.
"""

import sys
from typing import Any

from skillrack.api.errors import CODES, SkillError
from skillrack.runtime.convert import as_mapping, encode

SUCCESS_STATUSES = ("ok", "success")
FAILURE_STATUSES = ("error", "fail", "failed", "failure")
_SHOWN_CHARS = 200


def open_envelope(value: object) -> Any:
    """The data in an envelope. Raises `SkillError` if it reports a failure, or if it is no envelope."""
    members = as_mapping(value) or {}
    status = members.pop("status", None)
    status_word = str(getattr(status, "value", status)).lower()  # It may be a member of an enum.
    if status_word in FAILURE_STATUSES:
        raise _failure(members)
    if status_word not in SUCCESS_STATUSES:
        message = (
            'The skill has `envelope: true`, so it must return an object whose status is "ok" or "error". '
            f"It returned {_shown(status)}. Tell its author."
        )
        raise SkillError(message, code="invalid_output")
    if "data" not in members:
        return members or None
    left_out = [str(key) for key, member in members.items() if key not in ("data", "message") and member is not None]
    if left_out:
        print(f"The envelope's {', '.join(left_out)} is left out of the result. Move it into data.", file=sys.stderr)
    return members["data"]


def _shown(status: object) -> str:
    if status is None:
        return "no status"
    if isinstance(status, str) and len(status) > _SHOWN_CHARS:  # A cut could leave half a secret, which goes unseen.
        return "a long text as its status"
    return f"the status {status!r}"


def _failure(members: dict[str, Any]) -> SkillError:
    """The error that the other members of an envelope describe. Those that it has no place for end its message."""
    message = members.pop("message", None) or "The skill reported an error."
    code = "skill_error"
    if str(members.get("code")) in CODES:
        code = members.pop("code")
    fields = None
    if isinstance(members.get("fields"), list):
        fields = members.pop("fields")
    details = {key: value for key, value in members.items() if value is not None}
    if details:
        message = f"{message} {encode(details).decode().rstrip()}"
    return SkillError(message, code, fields)
