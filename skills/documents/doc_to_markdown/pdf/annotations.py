"""Reads what lies on top of a page: links, the values in a form, and reviewers' comments (ISO 32000, 12.5 and 12.7)."""

from dataclasses import dataclass, field
from typing import Any

import markup
from pdfminer.pdftypes import PDFStream, resolve1
from pdfminer.psparser import PSLiteral
from pdfminer.utils import apply_matrix_rect, decode_text
from pdfplumber.page import Page

from pdf.geometry import Box, Word, turn
from pdf.text import make_lines, make_words, plain_text

_HIDDEN = 1 << 1
_PUSH_BUTTON = 1 << 16
_MAX_FIELD_DEPTH = 32
_VALUE_SIZE = 10
_MARKS_TEXT = ("Highlight", "Underline", "Squiggly")


@dataclass
class Annotations:
    values: list[Word] = field(default_factory=list)
    """What is filled into a form, at the places of the fields."""
    comments: list[str] = field(default_factory=list)
    """As Markdown."""
    left_out: list[str] = field(default_factory=list)
    """The types of those that have no text, such as Ink."""


def read_annotations(page: Page, glyphs: list[Word], angle: int) -> Annotations:
    """Read them all, and mark the characters that are links or are struck out."""
    found = Annotations()
    for annotation in map(resolve1, resolve1(page.page_obj.annots) or []):
        if not isinstance(annotation, dict) or not _get(annotation, "Rect") or (_get(annotation, "F") or 0) & _HIDDEN:
            continue
        kind = _text(_get(annotation, "Subtype"))
        boxes = [turn(box, angle) for box in _boxes_of(annotation, page)]
        if kind == "Widget":
            found.values += _value_of(annotation, boxes[0])
            continue
        if kind == "Popup":  # The window that shows another's comment.
            continue

        covered = [glyph for glyph in glyphs if any(box.holds(glyph) for box in boxes)]
        comment = _text(_get(annotation, "Contents"))
        if kind == "Link":
            for glyph in covered:
                glyph.link = _text(_get(_get(annotation, "A"), "URI")) or None
            continue
        if kind == "StrikeOut":
            for glyph in covered:
                glyph.is_struck = True
        if comment or kind in _MARKS_TEXT:
            found.comments.append(_describe(annotation, kind, comment, covered, page.page_number))
        if kind == "FileAttachment" or not (comment or kind in (*_MARKS_TEXT, "StrikeOut")):
            found.left_out.append(kind)
    return found


def _describe(annotation: dict[str, Any], kind: str, comment: str, covered: list[Word], page_number: int) -> str:
    """Such as `Page 2, Ann, on "30 days": Too short.`"""
    parts = [f"Page {page_number}"]
    author = _text(_get(annotation, "T"))
    if author:
        parts.append(author)
    if kind in (*_MARKS_TEXT, "StrikeOut"):
        marked = " ".join(plain_text(line) for line in make_lines(make_words(covered)))
        parts.append(f'on "{marked}"')
    return markup.escape(f"{', '.join(parts)}: {comment or kind}")


def _value_of(widget: dict[str, Any], box: Box) -> list[Word]:
    """A form field's value as a word, or nothing if it has none."""
    field_type = _text(_inherited(widget, "FT"))
    value = _inherited(widget, "V")
    if field_type == "Btn":
        if (_inherited(widget, "Ff") or 0) & _PUSH_BUTTON:
            return []
        state = _text(_get(widget, "AS") or value)
        text = "☐" if state in ("", "Off") else "☒"
    elif field_type == "Sig":
        text = "[Digital signature, not verified]" if value else ""
    else:
        chosen = value if isinstance(value, list) else [value]
        labels = _option_labels(widget)
        text = ", ".join(labels.get(_text(each), _text(each)) for each in chosen)
    if not text:
        return []
    middle = min(box.y, box.top + _VALUE_SIZE)
    return [Word(box.left, middle - _VALUE_SIZE / 2, box.right, middle + _VALUE_SIZE / 2, text, is_measured=False)]


def _option_labels(widget: dict[str, Any]) -> dict[str, str]:
    """What a list shows for each of the codes that it stores."""
    labels = {}
    for option in map(resolve1, _inherited(widget, "Opt") or []):
        if isinstance(option, list) and len(option) == 2:
            labels[_text(option[0])] = _text(option[1])
    return labels


def _boxes_of(annotation: dict[str, Any], page: Page) -> list[Box]:
    """One for each line of text that it marks, or else its rectangle."""
    numbers = [resolve1(number) for number in _get(annotation, "QuadPoints") or []]
    outlines = [numbers[start : start + 8] for start in range(0, len(numbers) - 7, 8)]
    boxes = []
    for outline in outlines or [[resolve1(number) for number in _get(annotation, "Rect")]]:
        xs, ys = outline[0::2], outline[1::2]
        left, low, right, high = apply_matrix_rect(_page_matrix(page), (min(xs), min(ys), max(xs), max(ys)))
        page_left, page_bottom = page.mediabox[0], page.mediabox[3]
        boxes.append(Box(page_left + left, page_bottom - high, page_left + right, page_bottom - low))
    return boxes


def _page_matrix(page: Page) -> tuple[float, float, float, float, float, float]:
    """From the file's coordinates to those of the page as it is shown, from its bottom left."""
    left, low, right, high = page.page_obj.mediabox
    turned = {90: (0, -1, 1, 0, -low, right), 180: (-1, 0, 0, -1, right, high), 270: (0, 1, -1, 0, high, -left)}
    return turned.get(page.rotation, (1, 0, 0, 1, -left, -low))


def _inherited(widget: Any, key: str) -> Any:
    """A field's own entry, or else that of the nearest field above it."""
    for _ in range(_MAX_FIELD_DEPTH):
        if _get(widget, key) is not None:
            return _get(widget, key)
        widget = _get(widget, "Parent")
    return None


def _get(dictionary: Any, key: str) -> Any:
    if not isinstance(dictionary, dict):
        return None
    return resolve1(dictionary.get(key))


def _text(value: Any) -> str:
    """A string, stream or name as one line of text."""
    value = resolve1(value)
    if isinstance(value, PDFStream):
        value = value.get_data()
    if isinstance(value, PSLiteral):
        value = value.name
    if isinstance(value, bytes):
        value = decode_text(value)
    if not isinstance(value, str | int | float):
        return ""
    return " ".join(str(value).split())
