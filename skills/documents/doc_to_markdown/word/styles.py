"""Looks a paragraph's or a run's settings up, in itself and then in its style and those that it is based on."""

from word.elements import Element, find, find_all, tag, value


class Styles:
    def __init__(self, root: Element | None) -> None:
        self._by_id = {style.get(tag("w:styleId")): style for style in find_all(root, "w:style")}

    def of_paragraph(self, paragraph: Element, path: str) -> Element | None:
        """The setting at a path below `w:pPr`, such as "w:numPr/w:numId"."""
        return self._look_up(paragraph, value(paragraph, "w:pPr/w:pStyle"), f"w:pPr/{path}")

    def of_run(self, run: Element, path: str) -> Element | None:
        """The setting at a path below `w:rPr`, such as "w:vertAlign"."""
        return self._look_up(run, value(run, "w:rPr/w:rStyle"), f"w:rPr/{path}")

    def of_style(self, style_id: str | None, path: str) -> Element | None:
        return self._look_up(None, style_id, path)

    def name(self, style_id: str | None) -> str:
        return value(self._by_id.get(style_id), "w:name") or ""

    def _look_up(self, element: Element | None, style_id: str | None, path: str) -> Element | None:
        setting = find(element, path)
        seen = set()
        while setting is None and style_id in self._by_id and style_id not in seen:
            seen.add(style_id)
            style = self._by_id[style_id]
            setting = find(style, path)
            style_id = value(style, "w:basedOn")
        return setting
