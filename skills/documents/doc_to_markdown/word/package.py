"""A DOCX file as the ZIP archive that it is: XML parts, and the relationships that link them."""

import io
import posixpath
import re
import zipfile
from typing import IO

from converted import refuse
from lxml import etree

from word.elements import Element, tag

MAX_XML_BYTES = 50 * 1024 * 1024
_STRICT_NAMESPACE = re.compile(rb"http://purl\.oclc\.org/ooxml/(\w+)/")


class Package:
    """The XML parts of a file. Changes to the elements that it hands out show in `save`."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        entries = [entry for entry in archive.infolist() if entry.filename.lower().endswith((".xml", ".rels"))]
        if sum(entry.file_size for entry in entries) > MAX_XML_BYTES:
            raise refuse(f"The file unpacks to over {MAX_XML_BYTES >> 20} MiB of XML. Split it.", "too_large")
        self._archive = archive
        self._contents = {}
        for entry in entries:
            # A "Strict Open XML" file differs, for our purposes, only in its namespaces.
            content = _STRICT_NAMESPACE.sub(rb"http://schemas.openxmlformats.org/\1/2006/", archive.read(entry))
            self._contents[entry.filename] = content
        self._parsed: dict[str, Element] = {}
        bodies = self.related("", "officeDocument")
        if not bodies or self.part(bodies[0]).tag != tag("w:document"):
            raise refuse("The file is a ZIP archive, such as a spreadsheet, but no Word document. Save it as a PDF.")
        self.main = bodies[0]
        """The name of the part that holds the document's body."""

    def part(self, name: str | None) -> Element | None:
        """A part's root element, or None if the file lacks it."""
        if name not in self._contents:
            return None
        if name not in self._parsed:
            parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
            self._parsed[name] = etree.fromstring(self._contents[name], parser)
        return self._parsed[name]

    def related(self, source: str, *kinds: str) -> list[str]:
        """The names of the parts of some kinds, such as "footnotes", that a part links to."""
        names = []
        for relationship in self._relationships(source):
            name = _target_name(source, relationship)
            if posixpath.basename(relationship.get("Type", "")) in kinds and name in self._contents:
                names.append(name)
        return names

    def part_of_kind(self, kind: str) -> Element | None:
        """The document's one part of a kind, such as "styles"."""
        for name in self.related(self.main, kind):
            return self.part(name)
        return None

    def follow(self, source: str, link_id: str | None) -> Element | None:
        """The part that a link in another part leads to."""
        return self.part(self._linked_name(source, link_id))

    def open_file(self, source: str, link_id: str | None) -> IO[bytes]:
        """The file, such as a picture, that a link leads to. Raises `KeyError` if it is not in the archive."""
        return self._archive.open(self._linked_name(source, link_id) or "")

    def save(self) -> io.BytesIO:
        """A new archive, without the pictures and other files that are no XML."""
        saved = io.BytesIO()
        with zipfile.ZipFile(saved, "w") as archive:
            for name, content in self._contents.items():
                if name in self._parsed:
                    content = etree.tostring(self._parsed[name], encoding="utf-8")
                archive.writestr(name, content)
        return saved

    def _linked_name(self, source: str, link_id: str | None) -> str | None:
        for relationship in self._relationships(source):
            if relationship.get("Id") == link_id:
                return _target_name(source, relationship)
        return None

    def _relationships(self, source: str) -> list[Element]:
        folder, file = posixpath.split(source)
        relationships = self.part(posixpath.join(folder, "_rels", f"{file}.rels"))
        if relationships is None:
            return []
        return list(relationships)


def _target_name(source: str, relationship: Element) -> str:
    path = posixpath.join(posixpath.dirname(source), relationship.get("Target", ""))
    return posixpath.normpath(path).lstrip("/")
