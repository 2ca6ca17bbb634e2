"""One call, as it waits to be written."""

import hashlib
from dataclasses import dataclass
from typing import Any

from skillrack import jsontext, limits
from skillrack.policy.redact import Redactor
from skillrack.problems import printable


@dataclass(slots=True)
class CallRecord:
    call_id: str
    parent_id: str | None
    session_id: str
    skill: str
    started_at: float
    principal: str | None = None
    version: str | None = None
    duration_ms: float = 0
    status: str = "cancelled"
    error_code: str | None = None
    error_message: str | None = None
    traceback: str | None = None
    arguments: str | None = None
    """JSON text as it was received, not yet redacted. None if it was past the limits."""
    result: str | None = None
    origin: str | None = None
    """Either "replay" or "test", for a call that no user made."""
    fallback: str | None = None
    """It is "asked" if the user had to add something, and "no_fit" or "unsure" for a search with no clear answer."""
    failure: str | None = None
    """Whose an error is: "arguments" for the caller's, "refused" for a guard's, and "execution" for the skill's."""
    step: str | None = None
    trace_id: str | None = None

    @property
    def weight(self) -> int:
        return 500 + sum(len(text or "") for text in (self.arguments, self.result, self.error_message, self.traceback))

    def row(self, redactor: Redactor, *, with_payload: bool) -> dict[str, Any]:
        value, text = redactor.json(jsontext.decode(self.arguments), self.arguments) if self.arguments else (None, "")
        payload = {
            "arguments": text or None,
            "result": self.result,
            "error_message": _storable(self.error_message),
            "traceback": _storable(self.traceback),
        }
        # Half of a JSON text is of no use for replay, so what is too long is left out whole.
        kept = {
            key: text for key, text in payload.items() if text and jsontext.byte_length(text) <= limits.RECORD_BYTES
        }
        return {
            "call_id": self.call_id,
            "parent_id": self.parent_id,
            "session_id": self.session_id,
            "skill": _storable(self.skill[:100]),
            "principal": _storable(self.principal),
            "version": _storable(self.version),
            "arguments_hash": hashlib.sha256(jsontext.encode(value, canonical=True).encode()).hexdigest(),
            "started_at": self.started_at,
            "duration_ms": round(self.duration_ms, 3),
            "status": self.status,
            "error_code": self.error_code,
            "origin": self.origin,
            "fallback": self.fallback,
            "failure": self.failure,
            "step": _storable(self.step),
            "trace_id": self.trace_id,
            "payload": "none" if not with_payload else "whole" if self._is_whole(payload, kept) else "partial",
            **{key: kept.get(key) if with_payload else None for key in payload},
        }

    def _is_whole(self, payload: dict[str, str | None], kept: dict[str, str]) -> bool:
        return "arguments" in kept and all(key in kept for key, text in payload.items() if text)


def _storable(text: str | None) -> str | None:
    """PostgreSQL takes no NUL, and one such row would hold up all the others."""
    return text and printable(text).replace("\0", "?")
