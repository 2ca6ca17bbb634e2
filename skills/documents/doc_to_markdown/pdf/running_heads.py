"""Takes out page headers, footers and page numbers, which would land in the middle of sentences and tables."""

import re
from collections import defaultdict

from notes import Notes

from pdf.content import PageContent
from pdf.geometry import around
from pdf.text import Line, make_lines, plain_text

_MARGIN = 0.09


def remove_running_heads(pages: list[PageContent], notes: Notes) -> None:
    """Remove the lines in the margins that repeat on half the pages, or differ only in the page's number."""
    by_pattern = defaultdict(list)
    for page in pages:
        for line in _lines_in_margins(page):
            for pattern in _patterns(plain_text(line), page.number):
                by_pattern[pattern].append((page, line))

    for places in by_pattern.values():
        if len({page.number for page, _ in places}) < max(2, len(pages) // 2):
            continue
        for page, line in places:
            page.words = [word for word in page.words if word not in line]
        first_and_last = [plain_text(places[0][1]), plain_text(places[-1][1])]
        notes.add("Page headers, footers and numbers are left out, such as", quotes=first_and_last)


def _lines_in_margins(page: PageContent) -> list[Line]:
    """Those that are set off from the rest. Any other is the body's own, on a page with narrow margins."""
    lines = make_lines(page.words)
    margin = _MARGIN * page.box.height
    found = []
    for from_edge in (lines, lines[::-1]):
        pending = []
        for line, following in zip(from_edge, [*from_edge[1:], None], strict=False):
            box = around(line)
            if page.box.top + margin < box.bottom and box.top < page.box.bottom - margin:
                break
            pending.append(line)
            if following is None or -box.overlap_down(around(following)) > box.height:
                found += pending
                pending = []
    return found


def _patterns(text: str, page_number: int) -> list[str]:
    """The text itself, and the text with each of its numbers written as the distance from the page's number."""
    patterns = [text]
    for number in re.finditer(r"(?<![\d.,])\d{1,5}(?![\d,]|\.\d)", text):
        offset = int(number[0]) - page_number
        patterns.append(f"{text[: number.start()]}\0{offset}\0{text[number.end() :]}")
    return patterns
