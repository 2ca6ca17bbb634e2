"""Reads one page into words and tables."""

import math

from notes import Notes
from ocr import Ocr
from pdfplumber.page import Page

from pdf.annotations import read_annotations
from pdf.content import PageContent
from pdf.doubts import note_characters, note_layout
from pdf.geometry import Box, Word, around, turn
from pdf.glyphs import read_glyphs
from pdf.pictures import read_pictures
from pdf.ruled_tables import take_ruled_tables
from pdf.shapes import Shapes, drawn_marks, mark_struck, read_shapes
from pdf.table import Table
from pdf.tags import Tag, mark_headings, take_tagged_tables
from pdf.text import make_lines, make_words, markdown_of, plain_text, split_at_gaps


def read_page(page: Page, tags: list[Tag], ocr: Ocr | None, notes: Notes) -> PageContent:
    number = page.page_number
    by_angle = read_glyphs(page.chars)
    right_angles = [angle for angle in by_angle if angle % 90 == 0]
    angle = max(right_angles, key=lambda angle: len(by_angle[angle]), default=0)
    glyphs = by_angle.pop(angle, [])
    shapes = read_shapes(page, angle)
    mark_struck(glyphs, shapes)
    annotations = read_annotations(page, glyphs, angle)
    if annotations.left_out:
        notes.add("Annotations of these types are left out", page=number, quotes=annotations.left_out)

    content = PageContent(number, angle, turn(Box(*page.bbox), angle), shapes, make_words(glyphs))
    read_pictures(page, content, tags, ocr, notes)
    content.comments = annotations.comments
    content.words += annotations.values
    content.words += drawn_marks(shapes, content.words)
    mark_headings(tags, content.words)
    turned = _turned_lines(by_angle, angle)
    words = [*content.words, *turned]
    note_characters(page, words, notes)

    content.tables, words = _take_tables(words, shapes, tags)
    content.words = [word for word in words if word not in turned]
    content.asides = [turned[word] for word in words if word in turned]
    if content.asides:
        notes.add("Slanted and sideways text, such as a watermark, follows the rest of its page", page=number)
    note_layout(number, content.tables, content.words, shapes, notes)
    return content


def _take_tables(words: list[Word], shapes: Shapes, tags: list[Tag]) -> tuple[list[Table], list[Word]]:
    """The tables that borders or tags mark, and the other words."""
    ruled, outside_borders = take_ruled_tables(words, shapes)
    tagged, outside_tags = take_tagged_tables(tags, words, ruled)
    if not tagged:
        return ruled, outside_borders
    ruled, others = take_ruled_tables(outside_tags, shapes)
    return tagged + ruled, others


def _turned_lines(by_angle: dict[int, list[Word]], page_angle: int) -> dict[Word, str]:
    """Each line that runs in another direction, as one word at its place, with its Markdown.

    One that is at right angles to the rest may be in a table's cell. A slanted one never is, so it gets no place.
    """
    lines = {}
    for angle, glyphs in by_angle.items():
        for line in make_lines(make_words(glyphs)):
            for phrase in split_at_gaps(line):
                box = Box(-math.inf, 0, -math.inf, 0)
                if angle % 90 == 0:
                    box = turn(around(phrase), page_angle - angle)
                word = Word(*box.sides, plain_text(phrase), content_id=phrase[0].content_id, is_measured=False)
                lines[word] = markdown_of(phrase)
    return lines
