"""`SkillError`, and the codes that a failed call can have."""

from collections.abc import Iterable, Sequence
from typing import Any

CODES = frozenset(
    {
        "invalid_arguments",
        "needs_input",
        "unknown_skill",
        "permission_denied",
        "call_loop",
        "depth_exceeded",
        "budget_exceeded",
        "rate_limited",
        "timeout",
        "crashed",
        "skill_error",
        "invalid_output",
        "too_large",
        "busy",
        "unavailable",
        "interrupted",
        "conflict",
    }
)
SERVER_CODES = ("interrupted", "conflict")
"""The codes that only the server issues. A handler can pass one on from a nested call, and otherwise gets skill_error.
"""


class SkillError(Exception):
    """A failure that the caller is meant to read. Say what to do next in `message`.

    `fields` lists the paths of the parameters at fault, and `chain` the skills in the nested calls that led to the
    failure. A code outside `CODES` becomes "skill_error".
    """

    # For a subclass that does not call this __init__.
    message = ""
    code = "skill_error"
    fields: Sequence[str] = ()
    chain: Sequence[str] = ()

    def __init__(
        self,
        message: str,
        code: str = "skill_error",
        fields: Iterable[str] | None = None,
        chain: Iterable[str] | None = None,
    ) -> None:
        super().__init__(message)
        self.message = str(message)
        self.code = code if code in CODES else "skill_error"
        if isinstance(fields, str):
            self.fields = [fields]
        else:
            self.fields = [str(field) for field in fields or ()]
        self.chain = [str(name) for name in chain or ()]

    def to_json(self) -> dict[str, Any]:
        """The `error` member of a result. `SkillError(**error)` reads it back."""
        error: dict[str, Any] = {"code": self.code, "message": self.message or str(self)}
        if self.fields:
            error["fields"] = self.fields
        if self.chain:
            error["chain"] = self.chain
        return error
