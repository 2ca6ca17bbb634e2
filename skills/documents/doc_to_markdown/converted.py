"""What each reader returns, or raises."""

from dataclasses import dataclass, field

from skillrack import SkillError


@dataclass
class Converted:
    markdown: str
    notes: list[str] = field(default_factory=list)
    """A sentence for each thing that was left out, changed or guessed."""
    scanned_pages: list[int] = field(default_factory=list)
    """The pages that are only pictures, and whose text is missing."""


def refuse(message: str, code: str = "invalid_arguments") -> SkillError:
    return SkillError(message, code, ["doc_path"])
