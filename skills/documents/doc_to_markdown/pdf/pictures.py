"""Tells whether a page is a scan, and has its pictures read by OCR or notes that they are not."""

from notes import Notes
from ocr import MAX_PICTURES, UNREAD, Ocr
from pdfplumber.page import Page

from pdf.content import PageContent
from pdf.geometry import Word, around, box_of
from pdf.glyphs import UNKNOWN
from pdf.scans import read_by_ocr
from pdf.tags import Tag, picture_descriptions

# A scanner or a court may stamp this many characters on a scanned page.
_MAX_STAMP_CHARS = 200
# With this many over it, a scan has been read already.
_MIN_LAYER_CHARS = 600
_MIN_PICTURE_POINTS = 6
# A page with no text and this many curves has its letters drawn as outlines.
_MIN_OUTLINES = 30


def read_pictures(page: Page, content: PageContent, tags: list[Tag], ocr: Ocr | None, notes: Notes) -> None:
    """Add the words that OCR finds to `content`, or mark it as an unread scan."""
    number = page.page_number
    pictures = [box_of(image) for image in page.images]
    covered = sum(picture.width * picture.height for picture in pictures) / (page.width * page.height)
    has_pictures = covered > 0.1 or any(min(each.width, each.height) > _MIN_PICTURE_POINTS for each in pictures)
    text = "".join(word.text for word in content.words)
    is_garbled = text.count(UNKNOWN) > len(text) / 2
    is_stamped = covered > 0.5 and len(text) < _MAX_STAMP_CHARS
    is_textless = not text and (has_pictures or len(content.shapes.drawings) > _MIN_OUTLINES)
    is_scan = is_garbled or is_stamped or is_textless

    if is_garbled:
        content.words = []
    if not is_scan:
        if not has_pictures:
            return
        notes.add("Pictures are left out", page=number, quotes=picture_descriptions(tags))
        if covered > 0.9:
            notes.add("The text lies over a picture. If that is a scan, it is another program's OCR", page=number)
            if len(text) > _MIN_LAYER_CHARS:
                return

    if ocr is None or ocr.is_used_up:
        content.is_unread_scan = is_scan
        if ocr:
            notes.add(f"One call reads {MAX_PICTURES} pages by OCR. Ask for the rest with `pages`", page=number)
        elif is_scan:
            notes.add("Pages that have no text to copy are missing. Call with ocr: true to read them", page=number)
        else:
            notes.add(UNREAD, page=number)
        return

    found, was_turned = read_by_ocr(page, ocr, notes, skips_text=not is_garbled)
    if is_scan and not found:
        content.is_unread_scan = True
        notes.add("OCR found no text on pages that are pictures", page=number)
    if found and (was_turned or content.angle):
        _move_below_page(found, content)
    content.words += found


def _move_below_page(words: list[Word], content: PageContent) -> None:
    """For words that run in another direction than the page's real text, so that their positions do not compare."""
    shift = content.box.bottom - around(words).top
    for word in words:
        word.top += shift
        word.bottom += shift
    content.box.bottom = around(words).bottom + content.box.height / 4
