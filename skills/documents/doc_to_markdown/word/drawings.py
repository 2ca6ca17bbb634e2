"""Takes the text out of text boxes, charts and SmartArt, and notes the drawings that cannot be put into words."""

from notes import Notes
from ocr import MAX_PICTURES, READ_BY_OCR, UNREAD, UNSURE, Ocr, unsure_texts
from PIL import Image

from word.elements import Element, ancestor, descendants, find, find_all, new, new_paragraph, replace, tag, text_of
from word.package import Package

_CHART = "Charts are given as tables of their data"
_DIAGRAM = "SmartArt is given as its texts, without the connections between them"
_PICTURE = "Pictures and drawings are left out"


def replace_drawings(package: Package, part_name: str, ocr: Ocr | None, notes: Notes) -> None:
    """Replace each drawing in a part with what it says. Its paragraphs and tables follow its own paragraph."""
    drawings = descendants(package.part(part_name), "w:drawing", "w:pict", "w:object")
    # Backwards, so that a drawing inside a text box is done before the box, and so that several stay in order.
    for drawing in reversed(drawings):
        blocks = _blocks_of(drawing, package, part_name, notes)
        is_picture = bool(descendants(drawing, "a:blip", "v:imagedata"))
        embedded = find(drawing, ".//o:OLEObject")
        if embedded is not None:
            notes.add(f"Embedded objects of the type {embedded.get('ProgID', 'unknown')} are left out")
        elif is_picture or not (blocks or _is_rule(drawing)):
            notes.add(_PICTURE)
            blocks += _text_in_pictures(drawing, package, part_name, ocr, notes)

        paragraph = ancestor(drawing, "w:p")
        if paragraph is not None:
            for block in reversed(blocks):
                paragraph.addnext(block)
        description = _description_of(drawing)
        replace(drawing, [new("w:t", text=f"[Picture: {description}]")] if description else [])


def _blocks_of(drawing: Element, package: Package, part_name: str, notes: Notes) -> list[Element]:
    blocks = []
    for text_box in descendants(drawing, "w:txbxContent"):
        blocks += list(text_box)
    for word_art in descendants(drawing, "v:textpath"):
        if word_art.get("string"):
            blocks.append(new_paragraph(word_art.get("string")))
    for link in descendants(drawing, "c:chart"):
        chart = package.follow(part_name, link.get(tag("r:id")))
        if find(chart, ".//c:ser") is not None:
            blocks += [*_paragraphs_of(chart), _data_table(chart)]
            notes.add(_CHART)
    for link in descendants(drawing, "dgm:relIds"):
        diagram = package.follow(part_name, link.get(tag("r:dm")))
        if diagram is not None:
            blocks += _paragraphs_of(diagram)
            notes.add(_DIAGRAM)
    return blocks + _paragraphs_of(drawing)


def _text_in_pictures(
    drawing: Element, package: Package, part_name: str, ocr: Ocr | None, notes: Notes
) -> list[Element]:
    """A paragraph for each line that OCR reads."""
    paragraphs = []
    for link in descendants(drawing, "a:blip", "v:imagedata"):
        if ocr is None:
            notes.add(UNREAD)
            continue
        if ocr.is_used_up:
            notes.add(
                f"One call reads {MAX_PICTURES} pictures by OCR, from the last. Any text in the others is missing"
            )
            continue
        try:
            with package.open_file(part_name, link.get(tag("r:embed")) or link.get(tag("r:id"))) as file:
                picture = Image.open(file, formats=["PNG", "JPEG", "GIF", "BMP", "TIFF"]).convert("RGBA")
        except (KeyError, OSError, Image.DecompressionBombError):
            notes.add("OCR cannot read pictures that are only linked, are damaged, or are in a format such as EMF")
            continue
        result = ocr.read(picture)
        for line in result["lines"]:
            paragraphs.append(new_paragraph(line["text"]))
            notes.add(READ_BY_OCR)
        if unsure_texts(result):
            notes.add(UNSURE, quotes=unsure_texts(result))
    return paragraphs


def _is_rule(drawing: Element) -> bool:
    """Whether it is just a horizontal line."""
    return find(drawing, "v:rect[@o:hr]") is not None


def _description_of(drawing: Element) -> str:
    """The alternative text that its author gave it."""
    for path, attribute in ((".//wp:docPr", "descr"), (".//wp:docPr", "title"), ("v:shape", "alt")):
        for element in find_all(drawing, path):
            if element.get(attribute, "").strip():
                return " ".join(element.get(attribute).split())
    return ""


def _paragraphs_of(drawing: Element) -> list[Element]:
    """A chart's titles, or the texts of a diagram's shapes."""
    texts = [text_of(paragraph) for paragraph in descendants(drawing, "a:p")]
    return [new_paragraph(text) for text in texts if text]


def _data_table(chart: Element) -> Element:
    """The values that a chart last showed. Each series is a column, after one for its categories if these are new."""
    columns: list[tuple[str, dict[int, str]]] = []
    last_categories: dict[int, str] = {}
    for series in descendants(chart, "c:ser"):
        categories = _points(series, "c:cat") or _points(series, "c:xVal")
        if categories != last_categories:
            columns.append(("", categories))
            last_categories = categories
        columns.append((text_of(find(series, "c:tx")), _points(series, "c:val") or _points(series, "c:yVal")))
        if find(series, "c:bubbleSize") is not None:
            columns.append(("Size", _points(series, "c:bubbleSize")))

    indexes = sorted({index for _, points in columns for index in points})
    rows = [[name for name, _ in columns]]
    for index in indexes:
        rows.append([points.get(index, "") for _, points in columns])
    table = new("w:tbl")
    for row in rows:
        table.append(new("w:tr", *(new("w:tc", new_paragraph(text)) for text in row)))
    return table


def _points(series: Element, name: str) -> dict[int, str]:
    """By position. A category with several levels has a point in each, from the innermost."""
    points: dict[int, str] = {}
    for point in find_all(series, f"{name}//c:pt"):
        index = int(point.get("idx", 0))
        points[index] = f"{text_of(point)} {points.get(index, '')}".strip()
    return points
