"""Finds, makes and moves the elements of Word's XML. Names are written with their usual prefix, as in `w:p`."""

from collections.abc import Iterable
from functools import cache

from lxml import etree

Element = etree._Element

_NAMESPACES = {
    "a": "http://schemas.openxmlformats.org/drawingml/2006/main",
    "c": "http://schemas.openxmlformats.org/drawingml/2006/chart",
    "dgm": "http://schemas.openxmlformats.org/drawingml/2006/diagram",
    "m": "http://schemas.openxmlformats.org/officeDocument/2006/math",
    "mc": "http://schemas.openxmlformats.org/markup-compatibility/2006",
    "o": "urn:schemas-microsoft-com:office:office",
    "r": "http://schemas.openxmlformats.org/officeDocument/2006/relationships",
    "v": "urn:schemas-microsoft-com:vml",
    "w": "http://schemas.openxmlformats.org/wordprocessingml/2006/main",
    "wp": "http://schemas.openxmlformats.org/drawingml/2006/wordprocessingDrawing",
}

# The styles of the runs that we add. `from_docx.py` tells mammoth what to make of them.
VERBATIM = "SkillrackVerbatim"
LABEL = "SkillrackLabel"


@cache
def tag(name: str) -> str:
    """A name as lxml writes it."""
    prefix, _, local_name = name.partition(":")
    return f"{{{_NAMESPACES[prefix]}}}{local_name}"


def find(element: Element | None, path: str) -> Element | None:
    if element is None:
        return None
    return element.find(path, _NAMESPACES)


def find_all(element: Element | None, path: str) -> list[Element]:
    if element is None:
        return []
    return element.findall(path, _NAMESPACES)


def descendants(element: Element, *names: str) -> list[Element]:
    """In the order of the document."""
    return list(element.iter(*map(tag, names)))


def ancestor(element: Element, name: str) -> Element | None:
    return next(element.iterancestors(tag(name)), None)


def value(element: Element | None, path: str, default: str | None = None) -> str | None:
    """The `val` of the element at a path, which is how Word gives a setting."""
    found = find(element, path)
    if found is None:
        return default
    return found.get(tag("w:val"), found.get(tag("m:val"), default))


def is_on(element: Element | None, path: str) -> bool:
    """Whether a switch such as `w:vanish` is there, and is not set to off."""
    return find(element, path) is not None and value(element, path) not in ("0", "false", "off")


def text_of(element: Element | None) -> str:
    if element is None:
        return ""
    return "".join(text.text or "" for text in descendants(element, "w:t", "w:delText", "a:t", "m:t", "c:v"))


def new(name: str, *children: Element, val: str | None = None, text: str | None = None) -> Element:
    element = etree.Element(tag(name))
    element.extend(children)
    element.text = text
    if val is not None:
        element.set(tag("w:val"), val)
    return element


def new_run(text: str, style: str | None = None) -> Element:
    run = new("w:r", new("w:t", text=text))
    if style:
        run.insert(0, new("w:rPr", new("w:rStyle", val=style)))
    return run


def new_paragraph(text: str) -> Element:
    return new("w:p", new_run(text))


def replace(element: Element, replacements: Iterable[Element]) -> None:
    for replacement in list(replacements):
        element.addprevious(replacement)
    element.getparent().remove(element)
