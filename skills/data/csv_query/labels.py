"""Tells digits that name something, such as 007 or version 1.10, from digits that measure something."""

import re

# Words of a column's name. Chinese has no spaces, so its words are looked for anywhere in the name.
LABEL_NAME = re.compile(
    r"\b(id|code|sku|zip|postcode|plz|phone|tel|telephone|telefon|mobile|fax|isbn|ean|barcode|ip|serial"
    r"|version|ver|release|section|chapter|clause|part|no|nr|ref)$"
    r"|(号|號|(?<!尺)[码碼]|版本|电话|電話|手机|邮编|章节)$"
)
QUANTITY_NAME = re.compile(
    r"\b(price|cost|amount|total|sum|fee|tax|rate|balance|revenue|sales|profit|salary|discount|score|weight|change"
    r"|height|length|width|size|temp|temperature|hours|ratio|percent|share|margin|average"
    r"|quantity|qty|usd|eur|preis|betrag|prix|montant|precio|importe)s?\b"
    r"|[价價额額费費率量]|成本|收入|利润|工资|分数|温度|身高|体重|面积"
)

LABEL = re.compile(
    r"""
      [-+]? [0０] \d .*                   # A leading zero.
    | [-+]? (?: \d [,'\ ]? ){16} .*       # More digits than JSON's numbers hold.
    | \+ \d (?: \ ? \d ){6,}              # A phone number.
    | (?: [12]\d\d \. ){3} [12]\d\d       # An IP address that could pass for thousands.
    """,
    re.VERBOSE,
)
# A number that a result would show just as it is typed, or with a harmless ".0".
ORDINARY = re.compile(r"-?[0-9]+(\.0|\.[0-9]*[1-9])?")
WHOLE = re.compile(r"-?[0-9]+(\.0)?")
BARE_EXPONENT = re.compile(r"[0-9]+[eE][0-9]+")
# What a spreadsheet makes of a long ID.
ROUNDED_ID = re.compile(r"[1-9]\.[0-9]{4,5}E\+1[0-9]")
# A version, a section or a year and month. Longer lists of measurements soon have a cell such as 3.05 or 120.5.
VERSION = re.compile(r"([0-9]{1,2}|(19|20)[0-9]{2})(\.(0|[1-9][0-9]?))?|(19|20)[0-9]{2}\.0[1-9]")


def is_label_name(name: str) -> bool:
    words = split_words(name)
    return bool(LABEL_NAME.search(words)) and not QUANTITY_NAME.search(words)


def split_words(name: str) -> str:
    """A name such as orderID, order_id or "Order No." in small letters, with spaces between its words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name)
    return spaced.lower().strip().removesuffix(" number")


def find_label(name: str, cells: list[str]) -> str | None:
    """A cell that is a label, and that would change if it were read as a number."""
    if is_label_name(name):
        for cell in cells:
            if not WHOLE.fullmatch(cell):
                return cell
    return next(filter(LABEL.fullmatch, cells), None)


def find_doubtful(name: str, cells: list[str]) -> str | None:
    """One of these plain numbers that could as well be a label: 12E3, +49 or 1.10."""
    if QUANTITY_NAME.search(split_words(name)):
        return None
    has_negatives = any(cell.startswith("-") for cell in cells)
    could_be_versions = all(map(VERSION.fullmatch, cells))
    for cell in cells:
        if cell.isdecimal():
            continue
        if BARE_EXPONENT.fullmatch(cell) or ROUNDED_ID.fullmatch(cell):
            return cell
        if cell.startswith("+") and not has_negatives:
            return cell
        if could_be_versions and not ORDINARY.fullmatch(cell):
            return cell
    return None
