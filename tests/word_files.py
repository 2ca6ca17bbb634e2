"""Small DOCX files, written as the XML that Word writes."""

import io
import zipfile

_OFFICE = "http://schemas.openxmlformats.org"
_NAMESPACES = {
    "w": f"{_OFFICE}/wordprocessingml/2006/main",
    "m": f"{_OFFICE}/officeDocument/2006/math",
    "r": f"{_OFFICE}/officeDocument/2006/relationships",
    "a": f"{_OFFICE}/drawingml/2006/main",
    "c": f"{_OFFICE}/drawingml/2006/chart",
    "dgm": f"{_OFFICE}/drawingml/2006/diagram",
    "wp": f"{_OFFICE}/drawingml/2006/wordprocessingDrawing",
    "mc": f"{_OFFICE}/markup-compatibility/2006",
    "v": "urn:schemas-microsoft-com:vml",
    "o": "urn:schemas-microsoft-com:office:office",
}
_ROOTS = {"header": "w:hdr", "chart": "c:chartSpace", "diagramData": "dgm:dataModel"}


def docx(body, image=None, **parts):
    """`parts` has the content of other parts by their kind, such as `footnotes`. That is also the id of their link."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("[Content_Types].xml", f'<Types xmlns="{_OFFICE}/package/2006/content-types"/>')
        archive.writestr("_rels/.rels", _links({"officeDocument": "word/document.xml"}))
        archive.writestr("word/document.xml", _part("w:document", f"<w:body>{body}</w:body>"))
        targets = {}
        for kind, content in parts.items():
            targets[kind] = f"{kind}.xml"
            archive.writestr(f"word/{kind}.xml", _part(_ROOTS.get(kind, f"w:{kind}"), content))
        if image:
            targets["image"] = "media/image1"
            archive.writestr("word/media/image1", image)
        archive.writestr("word/_rels/document.xml.rels", _links(targets))
    return file.getvalue()


def _part(root, content):
    declarations = " ".join(f'xmlns:{prefix}="{name}"' for prefix, name in _NAMESPACES.items())
    return f"<{root} {declarations}>{content}</{root}>"


def _links(targets):
    links = ""
    for kind, target in targets.items():
        links += f'<Relationship Id="{kind}" Type="{_NAMESPACES["r"]}/{kind}" Target="{target}"/>'
    return f'<Relationships xmlns="{_OFFICE}/package/2006/relationships">{links}</Relationships>'


def run(text, settings=""):
    return f'<w:r><w:rPr>{settings}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(*pieces, settings=""):
    """Each piece is XML or plain text."""
    content = "".join(piece if piece.startswith("<") else run(piece) for piece in pieces)
    return f"<w:p><w:pPr>{settings}</w:pPr>{content}</w:p>"


def cell(content, settings=""):
    if not content.startswith("<"):
        content = paragraph(content)
    return f"<w:tc><w:tcPr>{settings}</w:tcPr>{content}</w:tc>"


def table(*rows):
    return "<w:tbl>" + "".join(f"<w:tr>{''.join(row)}</w:tr>" for row in rows) + "</w:tbl>"


def math(name, settings="", **arguments):
    """`math("f", num="1", den="2")` is a fraction. Each argument is XML or plain text."""
    content = f"<m:{name}Pr>{settings}</m:{name}Pr>"
    for argument, value in arguments.items():
        if not value.startswith("<"):
            value = f"<m:r><m:t>{value}</m:t></m:r>"
        content += f"<m:{argument}>{value}</m:{argument}>"
    return f"<m:{name}>{content}</m:{name}>"


def equation(*pieces):
    return f"<m:oMath>{''.join(pieces)}</m:oMath>"


def numbering(*levels, start=1):
    """List 1, with a format and a pattern for each level. List 2 is the same, started again."""
    content = ""
    for depth, (number_format, pattern) in enumerate(levels):
        settings = f'<w:start w:val="{start}"/><w:numFmt w:val="{number_format}"/><w:lvlText w:val="{pattern}"/>'
        content += f'<w:lvl w:ilvl="{depth}">{settings}</w:lvl>'
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride>'
    return f"""<w:abstractNum w:abstractNumId="0">{content}</w:abstractNum>
        <w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>
        <w:num w:numId="2"><w:abstractNumId w:val="0"/>{restart}</w:num>"""


def item(text, depth=0, list_id=1, settings=""):
    return paragraph(
        text, settings=f'{settings}<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{list_id}"/></w:numPr>'
    )


def drawing(content):
    return f"<w:r><w:drawing><wp:inline>{content}</wp:inline></w:drawing></w:r>"
