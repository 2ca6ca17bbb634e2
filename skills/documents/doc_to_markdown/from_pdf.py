"""Reads a PDF file. It has only characters and lines at given places, so its structure must be worked out."""

from pathlib import Path

import pdfplumber
from converted import Converted, refuse
from notes import Notes
from ocr import Ocr
from pdf.blocks import make_blocks
from pdf.content import PageContent
from pdf.hyphens import mend_hyphens
from pdf.page import read_page
from pdf.running_heads import remove_running_heads
from pdf.tags import Tag
from pdf.write import write
from pdfminer.pdftypes import resolve1
from pdfplumber.page import Page

from skillrack import SkillError


def from_pdf(file: Path, ocr: Ocr | None, page_range: str | None) -> Converted:
    notes = Notes()
    pages: list[PageContent] = []
    with pdfplumber.open(file) as pdf:
        _note_other_contents(pdf, notes)
        for page in _choose(pdf.pages, page_range):
            pages.append(read_page(page, _tags_of(page), ocr, notes))
            page.close()
    remove_running_heads(pages, notes)
    blocks = make_blocks(pages, notes)

    comments = [f"- {comment}" for page in pages for comment in page.comments]
    if comments:
        blocks += ["---", "\n".join(comments)]
        notes.add("Reviewers' comments and highlights are listed at the end")
    markdown = mend_hyphens(write(blocks), notes)

    scanned = [page.number for page in pages if page.is_unread_scan]
    if scanned and not markdown:
        advice = "OCR found no text in them." if ocr else "Call again with ocr: true to read it."
        raise refuse(f"{file.name} is a scanned PDF: its pages are pictures, or have no text to copy. {advice}")
    return Converted(markdown, notes.sentences(), scanned)


def _choose(pages: list[Page], page_range: str | None) -> list[Page]:
    """The pages in a range such as "3-7". It may reach past the end."""
    if not pages:
        raise ValueError("it has no pages")
    if page_range is None:
        return pages
    first, _, last = page_range.partition("-")
    chosen = pages[int(first) - 1 : int(last or first)]
    if not chosen:
        raise SkillError(
            f"There is no page in {page_range}. The file has 1-{len(pages)}.", "invalid_arguments", ["pages"]
        )
    return chosen


def _tags_of(page: Page) -> list[Tag]:
    try:
        return page.structure_tree
    except Exception:  # Damaged tags are common, raise all kinds, and only cost hints.
        return []


def _note_other_contents(pdf: pdfplumber.PDF, notes: Notes) -> None:
    if "EmbeddedFiles" in (resolve1(pdf.doc.catalog.get("Names")) or {}):
        notes.add("Files that are attached to the PDF are left out")
    if "XFA" in (resolve1(pdf.doc.catalog.get("AcroForm")) or {}):
        notes.add("The file is an XFA form. Values that are stored only in that form's own data are left out")
