"""Rewrites a run, which is Word's term for a stretch of text in one format, so that it says what Word shows."""

from markup import PRIVATE_USE, PRIVATE_USE_NOTE, symbol
from notes import Notes

from word.elements import Element, ancestor, find, find_all, is_on, new, replace, tag, text_of, value
from word.styles import Styles

_MAX_SCRIPT_CHARS = 10
_MIN_RISE = 4


def simplify_run(run: Element, styles: Styles, notes: Notes) -> None:
    """Give a run the settings of its style that change what it says, and put symbols into Unicode."""
    for element in find_all(run, "w:sym"):
        character = chr(int(element.get(tag("w:char"), "FFFD"), 16))
        replace(element, [new("w:t", text=symbol(character, element.get(tag("w:font"), "")))])
    texts = find_all(run, "w:t")
    if not texts:
        return

    fonts = styles.of_run(run, "w:rFonts")
    font = "" if fonts is None else fonts.get(tag("w:ascii"), "")
    for text in texts:
        if font.startswith(("Symbol", "Wingdings", "Webdings")):
            text.text = "".join(symbol(character, font) for character in text.text or "")
        if PRIVATE_USE.search(text.text or ""):
            notes.add(PRIVATE_USE_NOTE)

    if is_on(styles.of_run(run, "w:vanish"), "."):
        notes.add("Text that Word hides is included", quotes=[text_of(run)])
    is_underlined = value(run, "w:rPr/w:u", "none") != "none" and ancestor(run, "w:hyperlink") is None
    if text_of(run).strip() and (is_underlined or value(run, "w:rPr/w:highlight", "none") != "none"):
        notes.add("This text is underlined or highlighted, which is not shown", quotes=[text_of(run)])
    settings = []
    script = _script_of(run, styles)
    if script:
        settings.append(new("w:vertAlign", val=script))
    if is_on(styles.of_run(run, "w:strike"), ".") or is_on(styles.of_run(run, "w:dstrike"), "."):
        settings.append(new("w:strike"))
    if settings:
        find(run, "w:rPr")[:0] = settings


def _script_of(run: Element, styles: Styles) -> str | None:
    """Text may be a superscript by its style, or by being raised by hand. Either way, 10⁶ must not become 106."""
    script = value(styles.of_run(run, "w:vertAlign"), ".", "baseline")
    if script != "baseline":
        return script
    rise = _rise_of(run, styles)
    if abs(rise) < _MIN_RISE:
        return None
    is_among_level_text = any(_rise_of(other, styles) == 0 for other in run.getparent().iterchildren(tag("w:r")))
    if not is_among_level_text or len(text_of(run)) > _MAX_SCRIPT_CHARS:
        return None
    return "superscript" if rise > 0 else "subscript"


def _rise_of(run: Element, styles: Styles) -> float:
    """In half points."""
    position = value(styles.of_run(run, "w:position"), ".", "0")
    if position.endswith("pt"):
        return 2 * float(position.removesuffix("pt"))
    return int(position) if position.removeprefix("-").isdigit() else 0
