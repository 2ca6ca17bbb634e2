"""Works out the automatic numbers of headings and list items, which the file does not hold (ECMA-376, 17.9).

A paragraph names a list (`w:num`) and a level. Lists that share a definition (`w:abstractNum`) count on from each
other, unless one overrides a level's start.
"""

import re

from markup import symbol

from word.elements import LABEL, Element, descendants, find, find_all, is_on, new_run, tag, value
from word.numerals import numeral
from word.styles import Styles

_LEVELS = 9
_BOXES_AND_TICKS = frozenset("☐☑☒□❑◻✓✔✗✘🗸🗹🗴🗵🗶🗷")


class Numbering:
    """Counts a document's numbered paragraphs."""

    def __init__(self, root: Element | None, styles: Styles) -> None:
        self._styles = styles
        self._lists = {each.get(tag("w:numId")): each for each in find_all(root, "w:num")}
        self._definitions = {each.get(tag("w:abstractNumId")): each for each in find_all(root, "w:abstractNum")}
        self._counts: dict[Element, dict[int, int]] = {}
        """For each definition, the latest number at each level."""
        self._begun: set[tuple[Element, int]] = set()
        """Each list and level that has had a paragraph."""
        self.unknown_formats: set[str] = set()

    def add_labels(self, root: Element) -> None:
        """Start each numbered paragraph with its number, as text."""
        for paragraph in descendants(root, "w:p"):
            label = self._count(paragraph)
            if label:
                paragraph.insert(0, new_run(label + " ", LABEL))

    def _count(self, paragraph: Element) -> str | None:
        """Count a paragraph, and return its label if it has one."""
        list_id = value(self._styles.of_paragraph(paragraph, "w:numPr/w:numId"), ".")
        numbered_list = self._lists.get(list_id)
        definition = self._definition_of(numbered_list)
        if definition is None:
            return None
        depth = self._depth_of(paragraph, definition)
        level = self._level(numbered_list, depth)

        counts = self._counts.setdefault(definition, {})
        restarts = find(numbered_list, f"w:lvlOverride[@w:ilvl='{depth}']/w:startOverride") is not None
        if restarts and (numbered_list, depth) not in self._begun:
            counts.pop(depth, None)
        self._begun.add((numbered_list, depth))
        for higher in range(depth):  # A level that was skipped counts as begun.
            counts.setdefault(higher, self._start(numbered_list, higher))
        counts[depth] = counts.get(depth, self._start(numbered_list, depth) - 1) + 1
        for deeper in range(depth + 1, _LEVELS):
            restarts_after = int(value(self._level(numbered_list, deeper), "w:lvlRestart", str(deeper)))
            if depth < restarts_after:
                counts.pop(deeper, None)

        if value(level, "w:numFmt") == "bullet":
            return _telling_bullet(level)
        return self._label(numbered_list, level, counts)

    def _label(self, numbered_list: Element, level: Element | None, counts: dict[int, int]) -> str:
        """Fill in a level's pattern, such as "%1.%2" or "第%1条"."""

        def number_for(placeholder: re.Match[str]) -> str:
            depth = int(placeholder[1]) - 1
            number = counts.get(depth, 0)
            if is_on(level, "w:isLgl"):  # "Legal" numbering has digits at every level.
                return str(number)
            number_format = value(self._level(numbered_list, depth), "w:numFmt", "decimal")
            text = numeral(number, number_format)
            if text is None:
                self.unknown_formats.add(number_format)
                return str(number)
            return text

        return re.sub(r"%([1-9])", number_for, value(level, "w:lvlText", "")).strip()

    def _definition_of(self, numbered_list: Element | None) -> Element | None:
        definition = self._definitions.get(value(numbered_list, "w:abstractNumId"))
        list_style = value(definition, "w:numStyleLink")
        if list_style is None:
            return definition
        list_id = value(self._styles.of_style(list_style, "w:pPr/w:numPr/w:numId"), ".")
        return self._definitions.get(value(self._lists.get(list_id), "w:abstractNumId"))

    def _depth_of(self, paragraph: Element, definition: Element) -> int:
        """A paragraph's level, from 0. It may be given by the paragraph, by its style, or by a level of the list."""
        style_id = value(paragraph, "w:pPr/w:pStyle")
        if style_id and find(paragraph, "w:pPr/w:numPr/w:ilvl") is None:
            for level in find_all(definition, "w:lvl"):
                if value(level, "w:pStyle") == style_id:
                    return int(level.get(tag("w:ilvl"), 0)) % _LEVELS
        return int(value(self._styles.of_paragraph(paragraph, "w:numPr/w:ilvl"), ".", "0")) % _LEVELS

    def _level(self, numbered_list: Element, depth: int) -> Element | None:
        override = find(numbered_list, f"w:lvlOverride[@w:ilvl='{depth}']/w:lvl")
        if override is not None:
            return override
        return find(self._definition_of(numbered_list), f"w:lvl[@w:ilvl='{depth}']")

    def _start(self, numbered_list: Element, depth: int) -> int:
        start = value(self._level(numbered_list, depth), "w:start", "0")
        return int(value(numbered_list, f"w:lvlOverride[@w:ilvl='{depth}']/w:startOverride", start))


def _telling_bullet(level: Element | None) -> str | None:
    """A bullet that says something, as in a checklist. Any other is just a bullet."""
    fonts = find(level, "w:rPr/w:rFonts")
    font = "" if fonts is None else fonts.get(tag("w:ascii"), "")
    bullet = "".join(symbol(character, font) for character in value(level, "w:lvlText", ""))
    return bullet if bullet in _BOXES_AND_TICKS else None
