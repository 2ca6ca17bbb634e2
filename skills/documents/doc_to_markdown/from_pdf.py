"""A PDF has only placed characters. Headings are told by size, lists by their marks, and tables by their ruling."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pdfplumber

CJK = "\u3000-\u303f\u3400-\u9fff\uff00-\uffef"
BULLET = re.compile(r"(?:[•◦▪▫●○■□‣·\ue000-\uf8ff]|[-–*o](?=\s))\s*")
NUMBER = re.compile(r"([0-9]{1,3})(?:[.)](?![0-9])|、)\s*")
MARGIN = 0.09


@dataclass
class Line:
    text: str
    page: int
    top: float
    bottom: float
    left: float = 0
    right: float = 0
    size: float = 0
    in_margin: bool = False
    at_foot: bool = False
    rows: list[list[str]] | None = None


def from_pdf(file: Path) -> tuple[str, list[int]]:
    """The Markdown, and the numbers of the pages that are scans."""
    lines: list[Line] = []
    scanned = []
    with pdfplumber.open(file) as pdf:
        for page in pdf.pages:
            pictured = sum(image["width"] * image["height"] for image in page.images) / (page.width * page.height)
            # A scanner may stamp a few words on its pages.
            if pictured > 0.5 and len(page.chars) < 40:
                scanned.append(page.page_number)
            else:
                lines += read_page(page)
            page.close()
        return write(without_running_heads(lines, len(pdf.pages))), scanned


def read_page(page: Any) -> list[Line]:
    found, rest = [], page
    for table in page.find_tables():
        rows = [[join((cell or "").split("\n")) for cell in row] for row in table.extract()]
        if len(rows[0]) > 1 and any(map(any, rows)):  # A box around a paragraph is no table.
            at_foot = table.bbox[3] > page.height * 0.8
            found.append(Line("", page.page_number, table.bbox[1], table.bbox[3], rows=rows, at_foot=at_foot))
            rest = rest.filter(partial(is_outside, table.bbox))
    # Half a line's height, since Latin and Chinese letters on one line stand differently.
    for line in rest.extract_text_lines(x_tolerance_ratio=0.15, y_tolerance=5):
        size = Counter(round(char["size"] * 2) / 2 for char in line["chars"]).most_common(1)[0][0]
        in_margin = line["bottom"] < page.height * MARGIN or line["top"] > page.height * (1 - MARGIN)
        found.append(
            Line(line["text"], page.page_number, line["top"], line["bottom"], line["x0"], line["x1"], size, in_margin)
        )
    return sorted(found, key=lambda line: line.top)


def is_outside(box: tuple[float, float, float, float], shape: dict[str, Any]) -> bool:
    """By its centre: the line below a table can overlap the table's edge."""
    across, down = (shape["x0"] + shape["x1"]) / 2, (shape["top"] + shape["bottom"]) / 2
    return not (box[0] <= across <= box[2] and box[1] <= down <= box[3])


def without_running_heads(lines: list[Line], pages: int) -> list[Line]:
    def shape(line: Line) -> str:
        return re.sub(r"\d+", "#", line.text)

    counts = Counter(shape(line) for line in lines if line.in_margin)
    return [line for line in lines if not (line.in_margin and counts[shape(line)] >= max(2, pages / 2))]


def join(parts: list[str]) -> str:
    text = ""
    for part in parts:
        is_tight = not text or re.search(rf"[{CJK}]$|\w-$", text) or re.match(f"[{CJK}]", part)
        text += part if is_tight else f" {part}"
    return text


def write(lines: list[Line]) -> str:
    sizes: Counter[float] = Counter()
    for line in lines:
        sizes[line.size] += len(line.text)
    body = max(sizes, key=sizes.__getitem__, default=0)
    headings = sorted({line.size for line in lines if line.size > body * 1.1}, reverse=True)
    edges = {line.page: line.right for line in sorted(lines, key=lambda line: line.right)}
    blocks: list[list[Line]] = []
    for line in lines:
        if blocks and continues(blocks[-1][-1], line, edges[blocks[-1][-1].page]):
            blocks[-1].append(line)
        else:
            blocks.append([line])
    text, indents = "", list[float]()
    for block in blocks:
        first, words = block[0], join([line.text for line in block])
        mark = None if first.size in headings else BULLET.match(words) or NUMBER.match(words)
        text += "\n" if mark and indents else "\n\n"
        indents = [*(left for left in indents if left < first.left - 4), first.left] if mark else []
        if first.rows:
            text += table([row for part in block for row in part.rows or () if part is first or row != first.rows[0]])
        elif mark:
            text += "    " * (len(indents) - 1) + (f"{mark[1]}. " if mark.groups() else "- ") + words[mark.end() :]
        else:
            text += f"{'#' * min(headings.index(first.size) + 1, 6)} {words}" if first.size in headings else words
    return text.strip()


def continues(before: Line, line: Line, edge: float) -> bool:
    if before.rows or line.rows:  # A table that runs on to the next page.
        return bool(
            before.rows
            and line.rows
            and before.at_foot
            and before.page != line.page
            and len(before.rows[0]) == len(line.rows[0])
        )
    if before.size != line.size or BULLET.match(line.text) or NUMBER.match(line.text):
        return False
    # A line was wrapped if the next word would not have fitted on it.
    word = 2 if re.match(f"[{CJK}]", line.text) else len(line.text.split()[0]) + 2
    is_full = edge - before.right < word * (line.right - line.left) / len(line.text) * 1.3
    if before.page != line.page:
        return is_full and not before.text.endswith(tuple(".!?。！？"))
    return is_full and line.top - before.bottom < 0.7 * line.size


def table(rows: list[list[str]]) -> str:
    header, *others = ("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows)
    return "\n".join([header, "|" + " --- |" * len(rows[0]), *others])
