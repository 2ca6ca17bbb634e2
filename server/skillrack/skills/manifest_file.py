"""Where a skill's manifest is written, so that a message can name the file and the line."""

from dataclasses import dataclass, field
from functools import cached_property

from skillrack.problems import KeyPath, Problem
from skillrack.skills.document import Document, parse_document
from skillrack.skills.manifest import TEXT_KEYS


@dataclass(frozen=True)
class ManifestFile:
    """A file that holds manifest keys. One of the three optional fields says how their lines are found."""

    file: str
    text: str | None = None
    """The content of a YAML or JSON file."""
    key_lines: dict[str, int] = field(default_factory=dict)
    """The line of each top-level key, for front matter."""
    line: int | None = None
    """The one line that stands for every key, for a decorator."""

    def line_of(self, key_path: KeyPath) -> int | None:
        """The line of a value, or of the nearest key above it that is written."""
        if self.text is not None:
            return self._document.line_of(key_path)
        if key_path:
            return self.key_lines.get(str(key_path[0]), self.line)
        return self.line

    def error_at(self, key_path: KeyPath, reason: str, skill: str | None = None) -> Problem:
        """A problem with a value. It is put on the first line if the value is not written at all."""
        return Problem(self.file, self.line_of(key_path) or 1, reason, skill)

    @cached_property
    def _document(self) -> Document:
        # Parsed again on demand, since few skills ever need a line and each would hold a table of them.
        assert self.text is not None
        return parse_document(self.text, self.file, TEXT_KEYS)
