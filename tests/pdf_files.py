"""Small PDF files, drawn by hand. Positions are in points from the top left of a page of 600 by 800."""

_FONTS = """/Font <<
    /Latin << /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>
    /Chinese << /Type /Font /Subtype /Type0 /BaseFont /STSong-Light /Encoding /UniGB-UCS2-H
        /DescendantFonts [DESCENDANT] >>
    /Unmapped << /Type /Font /Subtype /Type0 /BaseFont /Own /Encoding /Identity-H /DescendantFonts [UNMAPPED] >>
>>"""
_DESCENDANT = """<< /Type /Font /Subtype /CIDFontType0 /BaseFont /STSong-Light /DW 1000
    /CIDSystemInfo << /Registry (Adobe) /Ordering ({}) /Supplement 2 >>
    /FontDescriptor << /FontName /STSong-Light /FontBBox [0 -200 1000 800] /Descent -200 /Flags 4 >> >>"""


def pdf(*pages, page_entries="", catalog_entries="", objects=()):
    """Each page is its drawing commands. `objects` are numbered from 3, and the pages follow them."""
    fonts = _FONTS.replace("DESCENDANT", _DESCENDANT.format("GB1")).replace("UNMAPPED", _DESCENDANT.format("Identity"))
    bodies = list(objects)
    kids = ""
    for content in pages:
        bodies.append(f"<< /Length {len(content)} >>\nstream\n{content}\nendstream")
        entries = f"/MediaBox [0 0 600 800] /Resources << {fonts} >> /Contents {len(bodies) + 2} 0 R {page_entries}"
        bodies.append(f"<< /Type /Page /Parent 2 0 R {entries} >>")
        kids += f"{len(bodies) + 2} 0 R "
    catalog = f"<< /Type /Catalog /Pages 2 0 R {catalog_entries} >>"
    bodies = [catalog, f"<< /Type /Pages /Count {len(pages)} /Kids [{kids}] >>", *bodies]

    file = "%PDF-1.7\n"
    index = f"xref\n0 {len(bodies) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(bodies, start=1):
        index += f"{len(file):010} 00000 n \n"
        file += f"{number} 0 obj\n{body}\nendobj\n"
    trailer = f"trailer\n<< /Size {len(bodies) + 1} /Root 1 0 R >>\nstartxref\n{len(file)}\n%%EOF\n"
    return (file + index + trailer).encode("latin-1")


def text(x, y, words, size=10, turn="1 0 0 1", font=None):
    """`y` is the baseline, and `turn` the first four numbers of the text matrix."""
    try:
        usual_font, code = "Latin", words.encode("cp1252")
    except UnicodeEncodeError:
        usual_font, code = "Chinese", words.encode("utf-16-be")
    return f"BT /{font or usual_font} {size} Tf {turn} {x} {800 - y} Tm <{code.hex()}> Tj ET\n"


def lines(x, y, *texts):
    return "".join(text(x, y + 12 * index, words) for index, words in enumerate(texts))


def fill(x, y, width, height, colour="0 0 0"):
    return f"q {colour} rg {x} {800 - y - height} {width} {height} re f Q\n"


def picture(x, y, width, height):
    return f"q {width} 0 0 {height} {x} {800 - y - height} cm BI /W 1 /H 1 /CS /G /BPC 8 /F /AHx ID E0> EI Q\n"


def word_table(rows, top=100, borders="rows columns sides", shaded=()):
    """A table as Word draws it: borders are thin rectangles, and a shaded cell has another fill behind each line.

    A cell's lines are parted by a newline. `shaded` has the numbers of rows, from 0.
    """
    commands = ""
    width = 150 * len(rows[0])
    for number, row in enumerate(rows):
        height = 4 + 12 * max(len(words.split("\n")) for words in row)
        for column, words in enumerate(row):
            left = 70 + 150 * column
            if number in shaded:
                commands += fill(left + 0.5, top + 0.5, 149.5, height - 0.5, "0.8 0.8 1")
                for line in range(len(words.split("\n"))):
                    commands += fill(left + 5.4, top + 0.5 + 12 * line, 139.2, 12, "0.8 0.8 1")
            commands += lines(left + 5.4, top + 11, *words.split("\n"))
            if "rows" in borders:
                commands += fill(left, top, 150, 0.5) + fill(left, top + height, 150, 0.5)
            if "columns" in borders and column:
                commands += fill(left, top, 0.5, height)
        if "sides" in borders:
            commands += fill(70, top, 0.5, height) + fill(70 + width, top, 0.5, height)
        top += height
    return commands


def tagged_table(rows):
    """A file whose table has no borders, and is marked by tags."""
    commands = ""
    objects = ["<< /Type /StructTreeRoot /K [4 0 R] >>", ""]
    page = f"{6 + len(rows) * (len(rows[0]) + 1)} 0 R"
    row_links = ""
    for number, row in enumerate(rows):
        cell_links = ""
        for column, words in enumerate(row):
            content_id = len(objects)
            drawn = lines(70 + 150 * column, 100 + 24 * number, *words.split("\n"))
            commands += f"/P << /MCID {content_id} >> BDC {drawn} EMC\n"
            objects.append(f"<< /S /TD /Pg {page} /K [{content_id}] >>")
            cell_links += f"{len(objects) + 2} 0 R "
        objects.append(f"<< /S /TR /K [{cell_links}] >>")
        row_links += f"{len(objects) + 2} 0 R "
    objects[1] = f"<< /S /Table /K [{row_links}] >>"
    return pdf(commands, catalog_entries="/StructTreeRoot 3 0 R", objects=objects)


def annotated(commands, *annotations):
    """Each annotation is its left, top, right and bottom, and then its entries."""
    entries = ""
    for left, top, right, bottom, rest in annotations:
        entries += f"<< /Type /Annot /Rect [{left} {800 - bottom} {right} {800 - top}] {rest} >>"
    return pdf(commands, page_entries=f"/Annots [{entries}]")
