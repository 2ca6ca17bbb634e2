"""What a skill returned."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Result:
    """A skill's return value, before redaction."""

    data: Any = None
    parts: list[dict[str, Any]] | None = None
    """In place of `data`, when the result has media."""
