"""Reads numbers as people write them: 1,200.5, 2 million, twenty-five, 3千, 1.5万, 三百 and 两万五.

cn2an is not used, because it reads 两三, "two or three", as 23. Here a number that is in doubt has the value None.
"""

import re
from collections.abc import Iterator
from decimal import Decimal

from skillrack.search.ask.mentions import Mention

_MAX_CHARS = 60

# Figures such as -3 or 1,200.5, that are no part of a word, a time, a fraction or a range.
_FIGURES = r"(?:\d{1,3}(?:,\d{3})+|\d{1,18})(?:\.\d+)?"
_FIGURES_START = r"(?<![A-Za-z0-9_./^-])(?<!\d[,:])"
_FIGURES_END = r"(?![0-9_]|[.,:/^-]\d)"

_CHINESE_DIGITS = {
    **dict(zip("零一二三四五六七八九", range(10), strict=True)),
    **dict(zip("〇壹贰叁肆伍陆柒捌玖", range(10), strict=True)),  # As on cheques and invoices.
    **dict.fromkeys("两兩貳", 2),
}
_CHINESE_SCALES = {
    **dict.fromkeys("十拾", 10),
    **dict.fromkeys("百佰", 100),
    **dict.fromkeys("千仟", 1000),
    **dict.fromkeys("万萬", 10**4),
    **dict.fromkeys("亿億", 10**8),
}
_DIGIT = f"[{''.join(_CHINESE_DIGITS)}]"
_SCALE = f"[{''.join(_CHINESE_SCALES)}](?![克米瓦卡分])"  # 千克 is a kilogram, and 百分之 is "percent".
_FIGURES_AFTER_SCALE = rf"(?<=[零{''.join(_CHINESE_SCALES)}])\d+(?:\.\d+)?"  # As in 1万2千, but not in 张三500.
_CHINESE_PART = rf"(?:{_DIGIT}|[十拾]|{_SCALE}|(?<={_DIGIT})[点點]{_DIGIT}+(?![十刻分])|{_FIGURES_AFTER_SCALE})"
_CHINESE = rf"(?:{_FIGURES_START}-?{_FIGURES} ?(?={_SCALE})|{_DIGIT}|[十拾]|{_SCALE}){_CHINESE_PART}*"

_ONES = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ENGLISH_DIGITS = {
    **{word: value for value, word in enumerate(f"{_ONES} seventeen eighteen nineteen".split())},
    **{word: 10 * tens for tens, word in enumerate(_TENS.split(), start=2)},
}
_ENGLISH_SCALES = {"hundred": 100, "thousand": 1000, "k": 1000, "million": 10**6, "billion": 10**9}
_SCALE_WORD = r"(?:hundred|thousand|[mb]illion|dozen)\b"
_NUMBER_WORD = rf"(?:(?:{'|'.join(_ENGLISH_DIGITS)}|half|twice|double)\b|{_SCALE_WORD})"
_ENGLISH = (
    rf"(?:{_FIGURES_START}-?{_FIGURES} (?={_SCALE_WORD})|\ba (?={_SCALE_WORD})|(?<![a-z0-9_])){_NUMBER_WORD}"
    rf"(?:(?:[ -]|(?<=hundred) and |(?<=thousand) and ){_NUMBER_WORD})*"
    rf"|(?<=[$¥€£]){_FIGURES} ?k\b"  # With no currency, 4k may be a screen and 5k a race.
)

_NUMBER = re.compile(
    rf"(?P<chinese>{_CHINESE})|(?P<english>{_ENGLISH})|{_FIGURES_START}-?{_FIGURES}{_FIGURES_END}", re.IGNORECASE
)
# Words before or after a number that change its value, or make it one end of a range: "minus 4", 三百多, "3 or 4".
_CHANGE_BEFORE = re.compile(
    rf"(minus |negative |[负負−–几幾]|零下|分之"
    rf"|(\d|{_DIGIT}|{_SCALE}) ?(to|or|[~～–—到至或+*×]) ?[$¥€£]?|\d (?=\d{{3}}))$",
    re.IGNORECASE,
)
_CHANGE_AFTER = re.compile(
    rf" ?(%|[个個]?半|[多余餘几幾](?!少)|分之|(k|percent|per cent|grand|and a)\b"
    rf"|(to|or|[~～–—到至或+*×]) ?[$¥€£]?(\d|{_DIGIT}))"
    r"| \d{3}\b",
    re.IGNORECASE,
)


def numbers(text: str) -> Iterator[Mention]:
    """Find numbers. The value is None for one that is ambiguous, as 5%, 三四百 and "3 or 4" are."""
    for match in _NUMBER.finditer(text):
        start, end = match.span()
        before = text[max(start - _MAX_CHARS, 0) : start]
        is_changed = _CHANGE_BEFORE.search(before) or _CHANGE_AFTER.match(text, end)
        if is_changed or end - start > _MAX_CHARS:
            yield Mention(None, start, end)
        else:
            yield Mention(_value(match), start, end)


def _value(match: re.Match[str]) -> int | float | None:
    written = match[0].lower().replace(",", "")
    sign = -1 if written.startswith("-") else 1
    written = written.removeprefix("-")
    if match["chinese"]:
        value = _chinese_value(written)
    elif match["english"]:
        value = _english_value(written)
    else:
        value = Decimal(written)

    if value is None:
        return None
    if value == int(value):
        return sign * int(value)
    return sign * float(value)


def _chinese_value(written: str) -> Decimal | None:
    terms: list[Decimal] = []
    """What adds up to the number. For 三万五千, these are 30,000 and 5,000."""
    scale = 1
    digits = ""
    for character in written.replace(" ", ""):
        if character not in _CHINESE_SCALES:
            digits += character
            continue
        if not digits and terms and _CHINESE_SCALES[character] <= scale:
            return None  # As in 百百. A scale can follow only a smaller one, as in 百万.
        scale = _CHINESE_SCALES[character]
        if not digits and scale == 10:
            digits = "一"  # 十五 is 一十五.
        if digits:
            count = _chinese_digits_value(digits)
            if count is None:
                return None
            terms.append(count)
        if not _scale_last_terms(terms, scale):
            return None
        digits = ""

    if digits:
        rest = _chinese_digits_value(digits)
        if rest is None:
            return None
        if terms and len(digits) == 1:
            rest *= scale // 10  # 两万五 is short for 两万五千.
        terms.append(rest)
    return _sum_if_descending(terms)


def _chinese_digits_value(digits: str) -> Decimal | None:
    """Read what stands between two scales: 五, 零五, 三点五 or 25. Two digits in a row, as in 三四百, are a guess."""
    whole, _, decimals = digits.replace("點", "点").partition("点")
    whole = whole.lstrip("零〇") or "0"
    if len(whole) > 1 and not whole.isascii():
        return None
    figures = ""
    for character in f"{whole}.{decimals}".rstrip("."):
        figures += str(_CHINESE_DIGITS.get(character, character))
    if not re.fullmatch(r"\d+(\.\d+)?", figures):
        return None
    return Decimal(figures)


def _english_value(written: str) -> Decimal | None:
    terms: list[Decimal] = []
    for word in re.findall(r"[\d.]+|[a-z]+", written.replace(" and ", " ")):
        if word in _ENGLISH_SCALES:
            if not _scale_last_terms(terms, _ENGLISH_SCALES[word]):
                return None
        elif word in _ENGLISH_DIGITS:
            terms.append(Decimal(_ENGLISH_DIGITS[word]))
        elif word == "a":
            terms.append(Decimal(1))
        elif word[0].isdigit():
            terms.append(Decimal(word))
        else:
            return None  # "Half" or "dozen".
    return _sum_if_descending(terms)


def _scale_last_terms(terms: list[Decimal], scale: int) -> bool:
    """Multiply the terms that a scale applies to, as "thousand" does to "twenty five". Return whether there are any."""
    count = 1
    while count < len(terms) and terms[-count - 1] < scale:
        count += 1
    scaled = _sum_if_descending(terms[-count:])
    if not scaled:
        return False
    terms[-count:] = [scaled * scale]
    return True


def _sum_if_descending(terms: list[Decimal]) -> Decimal | None:
    """Add terms up, if each fits into the zeros of those before it. "Twenty five" does, and "two fifty" does not."""
    total = Decimal(0)
    for term in terms:
        next_power_of_ten = 10 ** len(str(int(term)))
        if total % next_power_of_ten:
            return None
        total += term
    return total
