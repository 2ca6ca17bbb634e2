"""What a skill returned."""

from dataclasses import dataclass
from typing import Any, cast

from skillrack.runtime.messages import Done


@dataclass(frozen=True, slots=True)
class Result:
    """A skill's return value, before redaction."""

    data: Any = None
    parts: list[dict[str, Any]] | None = None
    """In place of `data`, when the result has media. Each has a `kind` and `data`; media add `mime_type` and `name`."""


def result_of(message: Done) -> Result:
    """The result in a worker's `done` message."""
    parts = cast("list[dict[str, Any]] | None", message.get("parts"))
    return Result(message.get("data"), parts)
