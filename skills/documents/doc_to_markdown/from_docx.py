"""Reads a DOCX file. mammoth does most of that, once we have rewritten in plain terms what it would leave out."""

import zipfile
from pathlib import Path

import mammoth
from bs4 import BeautifulSoup
from converted import Converted
from notes import Notes
from ocr import Ocr
from word.drawings import replace_drawings
from word.elements import LABEL, VERBATIM, Element, descendants, find, new_run, tag, text_of
from word.equations import replace_equations
from word.from_html import from_html
from word.numbering import Numbering
from word.package import Package
from word.simplify import accept_changes, choose_alternatives, simplify
from word.styles import Styles

_STYLE_MAP = f"""
p[style-name='Title'] => h1:fresh
p[style-name='Source Code'] => pre:separator('\\n')
p[style-name='HTML Preformatted'] => pre:separator('\\n')
r.{VERBATIM} => var
r.{LABEL} => label
comment-reference => sup
"""


def from_docx(file: Path, ocr: Ocr | None) -> Converted:
    notes = Notes()
    with zipfile.ZipFile(file) as archive:
        package = Package(archive)
        parts = _rewrite(package, ocr, notes)
    _name_commenters(package, notes)
    _note_headers_and_footers(package, notes)

    html = mammoth.convert_to_html(package.save(), style_map=_STYLE_MAP, include_embedded_style_map=False)
    page = BeautifulSoup(html.value, "html.parser")
    lost = _texts_not_in(page.get_text(), parts)
    if lost:
        notes.add("This text has no place in the body, or could not be converted, and is left out", quotes=lost)
    markdown = from_html(page, notes)
    return Converted(markdown, notes.sentences())


def _rewrite(package: Package, ocr: Ocr | None, notes: Notes) -> list[Element]:
    """Rewrite the body, the footnotes, the endnotes and the comments, and return them."""
    styles = Styles(package.part_of_kind("styles"))
    parts = []
    for name in [package.main, *package.related(package.main, "footnotes", "endnotes", "comments")]:
        root = package.part(name)
        choose_alternatives(root)
        accept_changes(root, notes)
        replace_equations(root)
        replace_drawings(package, name, ocr, notes)
        numbering = Numbering(package.part_of_kind("numbering"), styles)
        numbering.add_labels(root)
        for number_format in sorted(numbering.unknown_formats):
            notes.add(f"Automatic numbers in the format {number_format} are written as digits")
        simplify(root, styles, notes)
        parts.append(root)
    return parts


def _name_commenters(package: Package, notes: Notes) -> None:
    """Start each comment with its author's name. mammoth gives only initials."""
    comments = package.part_of_kind("comments")
    if comments is None:
        return
    for comment in comments:
        notes.add("Reviewers' comments are listed at the end")
        paragraph = find(comment, "w:p")
        author = comment.get(tag("w:author"))
        if author and paragraph is not None:
            paragraph.insert(0, new_run(f"{author}: "))


def _note_headers_and_footers(package: Package, notes: Notes) -> None:
    """Quote the text of each, with that of any watermark."""
    texts = []
    for name in package.related(package.main, "header", "footer"):
        root = package.part(name)
        choose_alternatives(root)
        has_picture = bool(descendants(root, "a:blip", "v:imagedata"))
        replace_drawings(package, name, None, Notes())
        for gap in descendants(root, "w:tab", "w:ptab", "w:br"):
            gap.tag, gap.text = tag("w:t"), " "
        text = " ".join(text_of(paragraph) for paragraph in descendants(root, "w:p"))
        if text.strip():
            texts.append(text)
        elif has_picture:
            texts.append("[Picture]")
    if texts:
        notes.add("Page headers and footers are left out", quotes=texts)


def _texts_not_in(converted: str, parts: list[Element]) -> list[str]:
    """The runs of text that did not come through. This catches whatever neither we nor mammoth know of."""
    lost = []
    position = 0
    for root in parts:
        for element in descendants(root, "w:t"):
            text = (element.text or "").strip()
            if text in ("☐", "☒"):  # mammoth has made a check box of it.
                continue
            found_at = converted.find(text, position)
            if found_at >= 0:
                position = found_at
            elif text not in converted:
                lost.append(text)
    return lost
