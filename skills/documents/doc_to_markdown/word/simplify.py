"""Rewrites what mammoth would skip, or read wrongly, as elements that it knows."""

import re

from notes import Notes

from word.elements import Element, descendants, find, find_all, new, replace, tag, text_of, value
from word.runs import simplify_run
from word.styles import Styles

_HEADING_NAME = re.compile(r"title|heading [1-6]", re.IGNORECASE)


def choose_alternatives(root: Element) -> None:
    """Keep one form of each thing that is given in two: the one for older readers, if there is one."""
    for alternatives in reversed(descendants(root, "mc:AlternateContent")):
        forms = [form for form in alternatives if len(form)]
        replace(alternatives, forms[-1] if forms else [])


def accept_changes(root: Element, notes: Notes) -> None:
    """Drop deleted text, and note that the document has tracked changes. mammoth does the rest."""
    changes = descendants(root, "w:ins", "w:del", "w:moveFrom", "w:moveTo")
    if not changes:
        return
    notes.add("Tracked changes are shown as if accepted")
    deleted = [text_of(change) for change in descendants(root, "w:del") if text_of(change).strip()]
    if deleted:
        notes.add("This text is marked as deleted, and is left out", quotes=deleted)

    for mark in find_all(root, ".//w:pPr/w:rPr/w:moveFrom"):
        mark.tag = tag("w:del")
    for mark in find_all(root, ".//w:pPr/w:rPr/w:del"):  # Its paragraph joins the next, so it has no number.
        mark.getparent().addprevious(new("w:numPr", new("w:numId", val="0")))
        for numbering in find_all(mark.getparent().getparent(), "w:numPr")[:-1]:
            replace(numbering, [])
    for row in descendants(root, "w:tr"):
        if find(row, "w:trPr/w:del") is not None:
            replace(row, [])
    for change in descendants(root, "w:del", "w:moveFrom"):
        if len(change):
            replace(change, [])


def simplify(root: Element, styles: Styles, notes: Notes) -> None:
    _note_field_codes(root, notes)
    for wrapper in descendants(root, "w:fldSimple", "w:dir", "w:bdo", "w:customXml"):
        replace(wrapper, wrapper)
    for ruby in descendants(root, "w:ruby"):  # Such as pinyin above a character.
        base, reading = text_of(find(ruby, "w:rubyBase")), text_of(find(ruby, "w:rt"))
        replace(ruby, [new("w:t", text=f"{base}({reading})")])
    for gap in descendants(root, "w:br", "w:cr", "w:ptab"):  # A page break too parts two words.
        replace(gap, [new("w:br")])
    for field in find_all(root, ".//w:fldChar"):
        _show_choice(field)
    for run in descendants(root, "w:r"):
        simplify_run(run, styles, notes)
    for paragraph in descendants(root, "w:p"):
        _mark_heading(paragraph, styles)
        _join_drop_cap(paragraph)
    for row in descendants(root, "w:tr"):
        _fill_skipped_cells(row)

    for inserted in descendants(root, "w:altChunk", "w:subDoc"):
        notes.add("Other files that were inserted whole are left out. Saving the document in Word merges them in")
        replace(inserted, [])


def _note_field_codes(root: Element, notes: Notes) -> None:
    """Most fields are stored with their result. Word draws these two anew each time."""
    codes = [field.get(tag("w:instr"), "") for field in descendants(root, "w:fldSimple")]
    for element in descendants(root, "w:fldChar", "w:instrText"):
        if element.tag == tag("w:fldChar") or not codes:
            codes.append("")
        codes[-1] += element.text or ""
    for code in codes:
        if code.lstrip().upper().startswith(("EQ ", "SYMBOL ")):
            notes.add("Formulas and symbols that are written as field codes are left out", quotes=[code])


def _show_choice(field: Element) -> None:
    """Write out what is chosen in a form's drop-down list, which the file gives only by its position."""
    entries = find_all(field, "w:ffData/w:ddList/w:listEntry")
    default = value(field, "w:ffData/w:ddList/w:default", "0")
    chosen = int(value(field, "w:ffData/w:ddList/w:result", default))
    if 0 <= chosen < len(entries):
        field.addprevious(new("w:t", text=value(entries[chosen], ".")))


def _mark_heading(paragraph: Element, styles: Styles) -> None:
    """Make a heading of a paragraph that has a level in the outline, whatever its style is called."""
    level = int(value(styles.of_paragraph(paragraph, "w:outlineLvl"), ".", "9"))
    style_name = styles.name(value(paragraph, "w:pPr/w:pStyle"))
    if level > 8 or _HEADING_NAME.fullmatch(style_name):
        return
    find(paragraph, "w:pPr").insert(0, new("w:pStyle", val=f"Heading{min(level + 1, 6)}"))


def _join_drop_cap(paragraph: Element) -> None:
    """Word keeps a large first letter in a paragraph of its own."""
    frame = find(paragraph, "w:pPr/w:framePr")
    following = next(paragraph.itersiblings(tag("w:p")), None)
    if frame is not None and frame.get(tag("w:dropCap"), "none") != "none" and following is not None:
        following[:0] = find_all(paragraph, "w:r")


def _fill_skipped_cells(row: Element) -> None:
    """A row may start in a later column. Without empty cells before it, its values would shift to the left."""
    skipped = int(value(row, "w:trPr/w:gridBefore", "0"))
    if skipped:
        row.insert(0, new("w:tc", new("w:tcPr", new("w:gridSpan", val=str(skipped)))))
