"""Writes blocks as Markdown. Headings are told by their tags or their size, and list items by their marks."""

import re
import statistics
from collections import Counter

import markup

from pdf.blocks import Block, Paragraph
from pdf.table import Table
from pdf.text import BULLET, join_wrapped, markdown_of, plain_text, size_of

_NUMBER = re.compile(r"[0-9]{1,3}[.)](?![0-9])\s*")
_MAX_HEADING_CHARS = 200


def write(blocks: list[Block]) -> str:
    levels = _Levels([block for block in blocks if isinstance(block, Paragraph)])
    pieces = []
    indents: list[float] = []
    """Of the list items that the next one may be inside."""
    for block in blocks:
        item = None
        if isinstance(block, Paragraph) and not levels.of(block):
            item = _as_item(block)
        pieces.append("\n" if item and indents else "\n\n")
        if item:
            indents = [indent for indent in indents if indent < block.indent - 4]
            pieces.append("    " * len(indents) + item)
            indents.append(block.indent)
            continue

        indents = []
        if isinstance(block, Table):
            pieces.append(markup.table(block.rows))
        elif isinstance(block, str):
            pieces.append(block)
        elif levels.of(block):
            pieces.append(f"{'#' * levels.of(block)} {_text_of(block)}")
        else:
            pieces.append(markup.escape_start(_text_of(block)))
    return "".join(pieces).strip()


def _text_of(paragraph: Paragraph) -> str:
    return join_wrapped([markdown_of(line) for line in paragraph.lines])


def _as_item(paragraph: Paragraph) -> str | None:
    """A paragraph as an item of a list, if it is one."""
    text = _text_of(paragraph)
    if text.startswith("\\* "):
        text = text[1:]
    bullet = BULLET.match(text)
    if bullet:
        return "- " + text[bullet.end() :]
    number = _NUMBER.match(text)
    if number:
        return f"{number[0].strip()} {text[number.end() :]}"
    return None


class _Levels:
    """Gives each heading its level, from 1, and 0 to any other paragraph."""

    def __init__(self, paragraphs: list[Paragraph]) -> None:
        self._body_size = _usual_size([each for each in paragraphs if _is_measured(each)])
        self._scanned_size = _usual_size([each for each in paragraphs if not _is_measured(each)])
        sizes = {size_of(each.lines[0]) for each in paragraphs if _is_measured(each)}
        sizes -= {size_of(each.lines[0]) for each in paragraphs if not _is_short(each)}
        self._heading_sizes = sorted((size for size in sizes if size > 1.1 * self._body_size), reverse=True)

    def of(self, paragraph: Paragraph) -> int:
        line = paragraph.lines[0]
        size = size_of(line)
        if line[0].heading_level:
            return line[0].heading_level
        if not _is_short(paragraph):
            return 0
        if not _is_measured(paragraph):  # OCR gives sizes too roughly to tell several levels apart.
            return 2 if size > 1.35 * self._scanned_size else 0
        if size in self._heading_sizes:
            return min(self._heading_sizes.index(size) + 1, 6)
        return 0


def _usual_size(paragraphs: list[Paragraph]) -> float:
    """The median size of their characters."""
    sizes: Counter[float] = Counter()
    for paragraph in paragraphs:
        for line in paragraph.lines:
            sizes[size_of(line)] += len(plain_text(line))
    return statistics.median_low(sizes.elements()) if sizes else 0


def _is_measured(paragraph: Paragraph) -> bool:
    return any(word.is_measured for word in paragraph.lines[0])


def _is_short(paragraph: Paragraph) -> bool:
    return sum(len(plain_text(line)) for line in paragraph.lines) <= _MAX_HEADING_CHARS
