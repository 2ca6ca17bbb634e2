"""Turns mammoth's HTML into Markdown."""

import re

import markup
from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter
from notes import Notes

_MAX_COLUMNS = 64  # As in Word.
_DECIMAL_LABEL = re.compile(r"\d{1,9}[.)] ")


def from_html(page: BeautifulSoup, notes: Notes) -> str:
    if page.select_one("table table"):
        notes.add("A table inside a cell is given as lines, with semicolons between its own cells")
    if page.select_one("[rowspan], [colspan]"):
        notes.add(markup.MERGED_CELLS_NOTE)
    converter = _Converter(heading_style="ATX", bullets="-", sup_symbol="<sup>", sub_symbol="<sub>")
    return str(converter.convert_soup(page)).strip()


class _Converter(MarkdownConverter):
    """markdownify calls `convert_NAME` for each element, with the Markdown of what is inside it."""

    def escape(self, text: str, parent_tags: set[str]) -> str:
        if "var" in parent_tags:  # An equation.
            return text
        return markup.escape(text)

    def convert_a(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        if el.has_attr("href"):  # mammoth leaves a field's switch for an anchor in the address.
            el["href"] = markup.escape_address(el["href"].replace('" \\l "', "#"))
        return super().convert_a(el, text, parent_tags)

    def convert_input(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return "☒" if el.has_attr("checked") else "☐"

    def convert_li(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """An item keeps the number that Word shows. One that Markdown lacks, such as (a), follows a bullet."""
        if el.has_attr("id"):  # A footnote.
            return super().convert_li(el, text, parent_tags)
        text = text.strip()
        if not text:
            return ""
        label = el.find("label", recursive=False)
        bullet = "- "
        if label and _DECIMAL_LABEL.fullmatch(label.get_text()):
            bullet = label.get_text()
            text = text.removeprefix(bullet.strip()).lstrip()
        indented = re.sub(r"\n(?=.)", "\n" + " " * len(bullet), text)
        return f"{bullet}{indented}\n"

    def convert_table(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        rows = self._rows_of(el)
        if not any(map(any, rows)):
            return ""
        if "table" in parent_tags:
            return "\n" + "\n".join("; ".join(row) for row in rows) + "\n"
        return f"\n\n{markup.table(rows)}\n\n"

    def _rows_of(self, table: Tag) -> list[list[str]]:
        """Markdown has no merged cells. One that spans rows is repeated in each, and one over columns is padded."""
        grid: list[dict[int, str]] = []
        rows = [row for row in table.find_all("tr") if row.find_parent("table") is table]
        for _ in rows:
            grid.append({})
        for index, row in enumerate(rows):
            column = 0
            for cell in row.find_all(["td", "th"], recursive=False):
                while column in grid[index]:
                    column += 1
                padding = [""] * (min(int(cell.get("colspan", 1)), _MAX_COLUMNS) - 1)
                for spanned_row in grid[index : index + int(cell.get("rowspan", 1))]:
                    spanned_row.update(enumerate([cell["data-markdown"], *padding], start=column))
        width = max((max(cells, default=0) + 1 for cells in grid), default=0)
        return [[cells.get(column, "") for column in range(width)] for cells in grid]

    def convert_td(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """Leave the cell's Markdown on its element, for `convert_table` to lay out."""
        lines = [line.strip() for line in text.split("\n") if line.strip()]
        el["data-markdown"] = "<br>".join(lines)
        return ""

    convert_th = convert_td

    def convert_p(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """In a cell too, a paragraph has lines of its own. Otherwise 100 and 200 would read as "100 200"."""
        if "table" not in parent_tags:
            text = markup.escape_start(text)
        return super().convert_p(el, text, parent_tags - {"_inline"})

    def convert_br(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        if "table" in parent_tags:
            return "\n"
        return super().convert_br(el, text, parent_tags)

    def convert_hN(self, n: int, el: Tag, text: str, parent_tags: set[str]) -> str:
        if "table" in parent_tags:
            return f"\n{text}\n"
        return super().convert_hN(n, el, text, parent_tags)
