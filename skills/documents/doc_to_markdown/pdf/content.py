"""What is kept of a page once it has been read."""

from dataclasses import dataclass, field

from pdf.geometry import Box, Word
from pdf.shapes import Shapes
from pdf.table import Table


@dataclass
class PageContent:
    number: int
    angle: int
    """Of most of its text. All positions are turned by this, so that the text is level."""
    box: Box
    shapes: Shapes
    words: list[Word]
    """Those that are in no table."""
    tables: list[Table] = field(default_factory=list)
    asides: list[str] = field(default_factory=list)
    """The Markdown of text that runs in another direction than the rest."""
    comments: list[str] = field(default_factory=list)
    is_unread_scan: bool = False
