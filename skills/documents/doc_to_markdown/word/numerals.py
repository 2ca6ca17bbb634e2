"""Writes a number in one of Word's formats for lists, such as `lowerRoman`."""

_ROMAN = {"M": 1000, "CM": 900, "D": 500, "CD": 400, "C": 100, "XC": 90, "L": 50, "XL": 40}
_ROMAN |= {"X": 10, "IX": 9, "V": 5, "IV": 4, "I": 1}
_CHINESE = ("chineseCounting", "chineseCountingThousand", "taiwaneseCounting", "taiwaneseCountingThousand")
# These have a character for each number, up to some number.
_SERIES = {
    "decimalEnclosedCircle": "①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳",
    "decimalEnclosedCircleChinese": "①②③④⑤⑥⑦⑧⑨⑩",
    "ideographTraditional": "甲乙丙丁戊己庚辛壬癸",
    "ideographZodiac": "子丑寅卯辰巳午未申酉戌亥",
    "chineseLegalSimplified": "壹贰叁肆伍陆柒捌玖拾",
    "ideographLegalTraditional": "壹貳參肆伍陸柒捌玖拾",
}
_LARGEST = 9999


def numeral(number: int, number_format: str) -> str | None:
    """None if we cannot write this number in this format."""
    if number_format == "none":
        return ""
    if number_format in ("decimal", "decimalHalfWidth", "decimalFullWidth"):
        return str(number)
    if number_format == "decimalZero":
        return f"{number:02}"
    if not 1 <= number <= _LARGEST:
        return None
    if number_format == "upperLetter":
        return _letters(number)
    if number_format == "lowerLetter":
        return _letters(number).lower()
    if number_format == "upperRoman":
        return _roman(number)
    if number_format == "lowerRoman":
        return _roman(number).lower()
    if number_format in (*_CHINESE, "japaneseCounting"):  # Chinese Word uses the last for 一、二、三 too.
        return _chinese(number)
    series = _SERIES.get(number_format, "")
    if number <= len(series):
        return series[number - 1]
    return None


def _letters(number: int) -> str:
    """After Z come AA and BB."""
    rounds, index = divmod(number - 1, 26)
    return chr(ord("A") + index) * (rounds + 1)


def _roman(number: int) -> str:
    text = ""
    for letters, worth in _ROMAN.items():
        count, number = divmod(number, worth)
        text += letters * count
    return text


def _chinese(number: int) -> str:
    text = ""
    for digit, unit in zip(f"{number:04}", ("千", "百", "十", ""), strict=True):
        if digit != "0":
            text += "零一二三四五六七八九"[int(digit)] + unit
        elif not text.endswith("零"):
            text += "零"
    text = text.strip("零")
    if 10 <= number < 20:
        return text.removeprefix("一")
    return text
