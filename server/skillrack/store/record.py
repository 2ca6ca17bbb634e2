"""The record of one call, and how it becomes a row of the call log."""

import hashlib
from dataclasses import dataclass
from typing import Any

from skillrack import jsontext, limits
from skillrack.policy.redact import Redactor
from skillrack.problems import printable

_MAX_SKILL_NAME_CHARS = 100


@dataclass(slots=True)
class CallRecord:
    """What is known about one call. The call path fills it in as the call runs. Every field is a JSON value."""

    call_id: str
    parent_id: str | None
    """The call that made this one, if it is nested."""
    session_id: str
    skill: str
    """The skill's name or, if there is no such skill, whatever name the caller sent."""
    started_at: float
    """Seconds since the epoch."""
    principal: str | None = None
    """The name of the token or OAuth user that called. None for the local user."""
    version: str | None = None
    """The version that took the call. None if no skill was found."""
    duration_ms: float = 0
    status: str = "cancelled"
    """One of "ok", "error" and "cancelled"."""
    error_code: str | None = None
    error_message: str | None = None
    traceback: str | None = None
    arguments: str | None = None
    """JSON text as it was received, not yet redacted. None if it was past the limits."""
    result: str | None = None
    """JSON text."""
    origin: str | None = None
    """None for real use, and "replay" or "test" for a call that no user made."""
    fallback: str | None = None
    """None, "asked" if the user had to add input, or "no_fit" or "unsure" for a search with no clear answer."""
    failure: str | None = None
    """Who caused an error: "arguments" for the caller, "refused" for a guard, and "execution" for the skill."""
    step: str | None = None
    """The step of a workflow that made this call."""
    trace_id: str | None = None
    approved_by: str | None = None
    is_resumed: bool = False
    """Whether it began on an earlier server. Its row then replaces the one that calls it interrupted."""


def row_of(record: CallRecord, redactor: Redactor, *, with_payload: bool) -> dict[str, Any]:
    """Return a record as a row of the `calls` table, with its arguments redacted.

    The payload is the call's texts: its arguments, result, error message and traceback. Without it, the row has only
    a hash of the arguments.
    """
    arguments = None
    arguments_text = None
    if record.arguments:
        arguments, arguments_text = redactor.json(jsontext.decode(record.arguments), record.arguments)
    canonical_arguments = jsontext.encode(arguments, canonical=True)
    texts = {
        "arguments": arguments_text,
        "result": record.result,
        "error_message": _storable(record.error_message),
        "traceback": _storable(record.traceback),
    }
    row = {
        "call_id": record.call_id,
        "parent_id": record.parent_id,
        "session_id": record.session_id,
        "skill": _storable(record.skill[:_MAX_SKILL_NAME_CHARS]),
        "principal": _storable(record.principal),
        "version": _storable(record.version),
        "arguments_hash": hashlib.sha256(canonical_arguments.encode()).hexdigest(),
        "started_at": record.started_at,
        "duration_ms": round(record.duration_ms, 3),
        "status": record.status,
        "error_code": record.error_code,
        "origin": record.origin,
        "fallback": record.fallback,
        "failure": record.failure,
        "step": _storable(record.step),
        "trace_id": record.trace_id,
        "approved_by": _storable(record.approved_by),
        "payload": "none",
        **dict.fromkeys(texts, None),
    }
    if with_payload:
        _add_payload(row, texts)
    return row


def _add_payload(row: dict[str, Any], texts: dict[str, str | None]) -> None:
    """Put the texts that are short enough into a row, and note in its `payload` column whether all of them are."""
    row["payload"] = "whole" if texts["arguments"] else "partial"
    for column, text in texts.items():
        if not text:
            continue
        if jsontext.byte_length(text) <= limits.RECORD_BYTES:
            row[column] = text
        else:
            # Half of a JSON text is of no use for replay, so a text that is too long is left out, not cut.
            row["payload"] = "partial"


def _storable(text: str | None) -> str | None:
    """Replace lone surrogates and NULs. PostgreSQL takes no NUL, and one such row would hold up all the others."""
    if not text:
        return text
    return printable(text).replace("\0", "?")
