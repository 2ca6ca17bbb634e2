"""Notes what is on a page that Markdown does not show, or may show wrongly."""

import itertools
import re

from markup import MERGED_CELLS_NOTE, PRIVATE_USE, PRIVATE_USE_NOTE
from notes import Notes
from pdfplumber.page import Page

from pdf.geometry import Box, Word, around, box_of
from pdf.glyphs import UNKNOWN, Char
from pdf.shapes import WHITES, Shapes
from pdf.table import Table
from pdf.text import BULLET, make_lines

_MATH_FONT = re.compile(r"Math|CMMI|CMEX|MT-?Extra|MTMI")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_EQUATIONS = "Equations are given as their characters, without fraction bars, roots and layout"
_MAX_FRACTION_POINTS = 150
# In these colour spaces, 1 is full ink and not white.
_INKS = ("Separation", "DeviceN", "Indexed")


def note_characters(page: Page, words: list[Word], notes: Notes) -> None:
    number = page.page_number
    text = " ".join(word.text for word in words if not BULLET.fullmatch(word.text + " "))
    if UNKNOWN in text:
        notes.add(f"The file does not say what some characters are. Each is given as {UNKNOWN}", page=number)
    if PRIVATE_USE.search(text):
        notes.add(PRIVATE_USE_NOTE, page=number)
    if _RIGHT_TO_LEFT.search(text):
        notes.add("Text that is read from right to left may come out backwards", page=number)
    fonts = {char["fontname"] for char in page.chars}
    if any(map(_MATH_FONT.search, fonts)):
        notes.add(_EQUATIONS, page=number)
    if any(map(_is_mirrored, page.chars)):
        notes.add("Text that is drawn mirrored may have its lines in reverse order", page=number)
    overlapping = _overlapping(words)
    if overlapping:
        notes.add("Texts that are drawn over each other may be mixed", page=number, quotes=overlapping)
    hidden = [_white_on_white(page), _off_the_page(page)]
    if "".join(hidden).strip():
        notes.add("Text that is white on white, or off the page, is included", page=number, quotes=hidden)


def _is_mirrored(char: Char) -> bool:
    a, b, c, d = char["matrix"][:4]
    return a * d < b * c


def _overlapping(words: list[Word]) -> list[str]:
    """The words that share their place with another on their line."""
    texts = []
    for line in make_lines([word for word in words if word.is_measured]):
        for before, word in itertools.pairwise(line):
            if before.overlap_across(word) > word.size:
                texts += [before.text, word.text]
    return texts


def _off_the_page(page: Page) -> str:
    paper = Box(*page.bbox)
    return "".join(char["text"] for char in page.chars if not paper.holds(box_of(char)))


def _white_on_white(page: Page) -> str:
    white = [char for char in page.chars if char["non_stroking_color"] in WHITES and char["ncs"] not in _INKS]
    if not white:
        return ""
    coloured = [shape for shape in [*page.rects, *page.curves] if shape["non_stroking_color"] not in WHITES]
    grounds = [box_of(shape) for shape in [*page.images, *coloured] if shape.get("fill", True)]
    hidden = ""
    for char in white:
        box = box_of(char)
        if not any(ground.holds(box) for ground in grounds):
            hidden += char["text"]
    return hidden


def note_layout(number: int, tables: list[Table], words: list[Word], shapes: Shapes, notes: Notes) -> None:
    """`words` are those outside the tables."""
    if any(table.has_merged_cells for table in tables):
        notes.add(MERGED_CELLS_NOTE, page=number)
    if any(outer.holds(inner) for outer, inner in itertools.permutations(tables, 2)):
        notes.add("A table inside a cell follows the table that it is in", page=number)
    if any(_is_fraction_bar(rule, words) for rule in shapes.level_rules):
        notes.add(_EQUATIONS, page=number)

    strokes = [each for each in shapes.drawings if not any(square.holds(each) for square in shapes.squares)]
    if strokes or any(_is_bar(shade, shapes, words, tables) for shade in shapes.shades):
        notes.add("Drawings, such as charts, are left out but for their text", page=number)


def _is_fraction_bar(rule: Box, words: list[Word]) -> bool:
    """Whether it has text right above and right below it that is centred on it, and about as wide."""
    if rule.width > _MAX_FRACTION_POINTS:
        return False
    near = [word for word in words if word.overlap_across(rule) > 0 and abs(word.y - rule.y) < 1.1 * word.size]
    above = [word for word in near if word.y < rule.y]
    below = [word for word in near if word.y > rule.y]
    if not above or not below:
        return False
    is_centred = abs(around(above).x - rule.x) < 2 and abs(around(below).x - rule.x) < 2
    return is_centred and abs(around(near).width - rule.width) < near[0].size


def _is_bar(shade: Box, shapes: Shapes, words: list[Word], tables: list[Table]) -> bool:
    """Whether a filled rectangle is a thing in itself, as in a bar chart, and not the ground of a cell or of text."""
    if any(table.overlap_down(shade) > 0 for table in tables):
        return False
    row = [other for other in shapes.shades if abs(other.top - shade.top) + abs(other.bottom - shade.bottom) < 1]
    band = around(row)
    return not any(band.holds(word) for word in words)
