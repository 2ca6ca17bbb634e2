"""Turns a document's characters into Markdown that shows the same characters."""

import re

from mammoth.docx.dingbats import dingbats

PRIVATE_USE = re.compile("[\ue000-\uf8ff]")
PRIVATE_USE_NOTE = "Characters that only their font can show are kept as private-use code points"
MERGED_CELLS_NOTE = "A table's cell that spans rows is repeated in each. One that spans columns is in the first"
_SYMBOL_FONTS = ("Wingdings 2", "Wingdings 3", "Wingdings", "Webdings", "Symbol")
_MARKUP = re.compile(
    r"""` | (?<!\s)\* | \*(?!\s)
    | <(?=[A-Za-z/!?])                    # A tag.
    | \](?=[(:])                          # A link.
    | &(?=\#?\w+;)                        # An entity.
    | \\(?=[!-/:-@\[-`{-~])               # An escape.
    | (?<!\w)_(?=_?[^\W_])                # Emphasis. A blank to fill in, and snake_case, are none.
    | ~(?=~)""",
    re.VERBOSE,
)


def escape(text: str) -> str:
    """Put a backslash before each character that Markdown would take for markup."""
    return _MARKUP.sub(r"\\\g<0>", text)


def escape_start(paragraph: str) -> str:
    """Keep a paragraph from being taken for a heading or a quotation, as "# of parts" or "> 5 kg" would be."""
    return re.sub(r"^(#+ |>)", r"\\\1", paragraph, flags=re.MULTILINE)


def table(rows: list[list[str]]) -> str:
    """A table of equally long rows. The first is its header."""
    lines = []
    for row in rows:
        cells = [cell.replace("|", "\\|") for cell in row]
        lines.append("| " + " | ".join(cells) + " |")
    lines.insert(1, "|" + " --- |" * len(rows[0]))
    return "\n".join(lines)


def symbol(character: str, font: str) -> str:
    """What a character shows in a font such as Symbol or Wingdings, where "m" or U+F06D is a μ."""
    code = ord(character)
    if 0xF000 <= code <= 0xF0FF:
        code -= 0xF000
    for name in _SYMBOL_FONTS:
        if font.replace(" ", "").startswith(name.replace(" ", "")):
            return chr(dingbats.get((name, code), ord(character)))
    return character


def escape_address(address: str) -> str:
    """Encode the characters that would end a link's address too soon."""
    return re.sub(r"""[ ()<>"\\]""", lambda match: f"%{ord(match[0]):02X}", address)
