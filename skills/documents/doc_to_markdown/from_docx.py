import copy
from pathlib import Path

import mammoth
from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter


def from_docx(file: Path) -> str:
    with file.open("rb") as opened:
        no_pictures = mammoth.images.img_element(lambda image: {})
        html = mammoth.convert_to_html(opened, style_map="p[style-name='Title'] => h1:fresh", convert_image=no_pictures)
    page = BeautifulSoup(html.value, "html.parser")
    for text in page.find_all(string=lambda text: "|" in text):
        if text.find_parent("table"):  # It would start a new column.
            text.replace_with(text.replace("|", "\\|"))
    for table in page.find_all("table"):
        repeat_merged_cells(table)
    options = {"heading_style": "ATX", "bullets": "-", "table_infer_header": True, "strip": ["img"]}
    return str(MarkdownConverter(**options, sup_symbol="<sup>", sub_symbol="<sub>").convert_soup(page)).strip()


def repeat_merged_cells(table: Tag) -> None:
    """Markdown has no cells that span rows. Left out, one would shift its neighbours into the wrong columns."""
    carried: dict[int, tuple[Tag, int]] = {}
    for row in (row for row in table.find_all("tr") if row.find_parent("table") is table):
        cells, column = [cell.extract() for cell in row.find_all(["td", "th"], recursive=False)], 0
        while cells or column in carried:
            cell, rows_left = carried.pop(column, None) or (cells[0], int(cells.pop(0).attrs.pop("rowspan", 1)))
            if rows_left > 1:
                carried[column] = cell, rows_left - 1
            row.append(copy.copy(cell))
            column += int(cell.get("colspan", 1))
