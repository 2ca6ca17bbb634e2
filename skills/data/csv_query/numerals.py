"""Reads a number as people write it: 1,234.5, 1.234,5, 1 234, (12), $5, 7%, １２ or 3万."""

import re
from dataclasses import dataclass
from decimal import Decimal

PLAIN_SIGNS = str.maketrans(
    {
        **dict.fromkeys("\u00a0\u2007\u2009\u202f\u3000", " "),
        **dict.fromkeys("\u200b\u200e\u200f\u202a\u202c\u2060\u061c", ""),  # Invisible marks.
        **dict.fromkeys("−–－", "-"),
        **dict.fromkeys("’ʼ٬", "'"),
        **dict(zip("．，＋（）％＄￥￡٫٪", ".,+()%$¥£.%", strict=True)),
    }
)
SWAP_MARKS = str.maketrans(".,", ",.")

PARTS = re.compile(
    r"""
    (?P<before> \D{0,8}? )
    (?P<digits> (?: (?<![A-Za-z])[.,] )? \d (?: [\d.,'\ ]{0,60} \d )? (?: [eE] (?: -\d{1,3} | \+?\d{1,2} ) )? )
    (?P<scale>  \ ? [千万萬亿億] )?
    (?P<after>  \D{0,8} )
    """,
    re.VERBOSE,
)
WITH_DECIMAL_POINT = re.compile(
    r"""
    (?: \d*
      | (?!0) \d{1,3} ([,'\ ]) \d{3} (?: \1 \d{3} )*   # 1,234,567 or 1'234'567 or 1 234 567
      | (?!0) \d{1,2} (?: ,\d\d )+ ,\d{3}              # 12,34,567, as in India
    )
    (?: \.\d+ )?
    (?: [eE][-+]?\d+ )?
    """,
    re.VERBOSE,
)
UNIT = re.compile(
    r"[%‰]|[A-Z]{0,2}[$¥]|[€£₹₩₽₺₪₫₱฿₴]|[美欧日港]?元|[円원]|zł|Kč|kr\.?|Ft|Fr\.|Rs\.?|Rp|руб\.?"
    r"|USD|EUR|GBP|CNY|RMB|JPY|CHF|CAD|AUD|HKD|TWD|SGD|KRW|INR|BRL|MXN|RUB|PLN|CZK|SEK|NOK|DKK"
)
SAME_UNIT = {
    "元": "¥",
    "RMB": "¥",
    "CNY": "¥",
    "EUR": "€",
    "欧元": "€",
    "GBP": "£",
    "USD": "$",
    "US$": "$",
    "美元": "$",
}
SCALES = {"": 1, "千": 10**3, "万": 10**4, "萬": 10**4, "亿": 10**8, "億": 10**8}
# What may stand before and after the digits, apart from a unit. A price of 5,- has no cents and is not negative.
POSITIVE = {("", ""), ("+", ""), ("", "."), ("", ",-"), ("", ".-")}
NEGATIVE = {("-", ""), ("", "-"), ("(", ")")}


@dataclass(slots=True)
class Numeral:
    unit: str
    """A currency or a percent sign, or empty."""
    with_point: int | float | None
    """The value if the decimal mark is a point, or None if it cannot be."""
    with_comma: int | float | None

    def value(self, decimal_mark: str) -> int | float | None:
        return self.with_point if decimal_mark == "." else self.with_comma


def is_number(cell: str) -> bool:
    return read_numeral(cell) is not None


def read_numeral(cell: str) -> Numeral | None:
    """The number in a cell, or None if the cell holds anything else."""
    if not cell.isascii():
        cell = cell.translate(PLAIN_SIGNS)
    parts = PARTS.fullmatch(cell)
    if not parts:
        return None
    before, digits, scale, after = parts.groups("")

    factor = SCALES[scale.strip()]
    unit = ""
    if before or after:
        units = UNIT.findall(f"{before} {after}")
        signs = (UNIT.sub("", before).strip(), UNIT.sub("", after).strip())
        if len(units) > 1 or signs not in POSITIVE | NEGATIVE:
            return None
        if units:
            unit = SAME_UNIT.get(units[0], units[0])
        if signs in NEGATIVE:
            factor = -factor

    with_point = read_digits(digits, factor)
    with_comma = read_digits(digits.translate(SWAP_MARKS), factor)
    if with_point is None and with_comma is None:
        return None
    return Numeral(unit, with_point, with_comma)


def read_digits(digits: str, factor: int) -> int | float | None:
    """The value of digits whose decimal mark is a point, or None if they are not grouped as a number is."""
    if not WITH_DECIMAL_POINT.fullmatch(digits):
        return None
    bare = digits.replace(",", "").replace("'", "").replace(" ", "")
    if bare.isdecimal():
        return int(bare) * factor
    # With floats, 1.1万 would be 11000.000000000002.
    return float(Decimal(bare) * factor)


def possible_marks(numerals: list[Numeral]) -> list[str]:
    """The decimal marks with which all of these can be read."""
    return [mark for mark in ".," if all(numeral.value(mark) is not None for numeral in numerals)]
