"""Turns what OCR reads in a page's pictures into words, which are then laid out like any others."""

import math
import statistics
from typing import Any

from notes import Notes
from ocr import MAX_PIXELS_ACROSS, READ_BY_OCR, UNSURE, Ocr, unsure_texts
from pdfplumber.page import Page

from pdf.geometry import Word, turn_point

_MAX_DPI = 300
# The engine's boxes are about this much higher than the font's size.
_PADDING = 1.25


def read_by_ocr(page: Page, ocr: Ocr, notes: Notes, *, skips_text: bool) -> tuple[list[Word], bool]:
    """The words, and whether the page had to be turned. With `skips_text`, the page's real text is not read again."""
    dpi = min(_MAX_DPI, 72 * (MAX_PIXELS_ACROSS - 2) / max(page.width, page.height))
    image = page.to_image(resolution=dpi, antialias=True)
    if skips_text:
        image.draw_rects(page.chars, fill="white", stroke="white", stroke_width=2)
    result = ocr.read(image.annotated)
    if not result["lines"]:
        return [], False
    notes.add(READ_BY_OCR, page=page.page_number)
    if unsure_texts(result):
        notes.add(UNSURE, page=page.page_number, quotes=unsure_texts(result))

    skew = _skew(result["lines"])
    words = []
    for line in result["lines"]:
        corners = [turn_point(x / image.scale, y / image.scale, skew) for x, y in line["corners"]]
        xs = sorted(image.bbox[0] + x for x, _ in corners)
        middle = image.bbox[1] + statistics.mean(y for _, y in corners)
        size = math.dist(corners[0], corners[3]) / _PADDING
        margin = min(size / 8, (xs[-1] - xs[0]) / 4)
        sides = xs[0] + margin, middle - size / 2, xs[-1] - margin, middle + size / 2
        words.append(Word(*sides, line["text"], is_measured=False))
    return words, result["turned"] != 0


def _skew(lines: list[dict[str, Any]]) -> float:
    """The angle at which the paper lay in the scanner, anticlockwise. The longest lines show it best."""
    slopes = []
    for line in lines:
        (left, left_y), (right, right_y) = line["corners"][:2]
        slopes.append((right - left, math.degrees(math.atan2(left_y - right_y, right - left))))
    longest = sorted(slopes, reverse=True)[:5]
    return statistics.median(degrees for _, degrees in longest)
