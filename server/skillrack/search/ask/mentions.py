"""Finds what could be a value in a message: dates, addresses, codes, numbers, options and quotations."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any

from skillrack.search.terms import CJK

QUOTED = r""""([^"\n]+)"|“([^”\n]+)”|「([^」\n]+)」|《([^》\n]+)》|`([^`\n]+)`|(?<![A-Za-z])'([^'\n]+)'(?![A-Za-z])"""
TOKEN = rf"(?:[^\s\0,;()\[\]<>\"'“”‘’「」、。{CJK}]|(?<=[A-Za-z])'(?=[A-Za-z]))+"

_START, _END = r"(?<![A-Za-z0-9_])", r"(?![A-Za-z0-9_])"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = r"(?P<month>(?:jan|febr?)(?:uary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|oct(?:ober)?"
_MONTH += r"|(?:sept?|nov|dec)(?:ember)?)\.?"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
# With no year, or as 3/2/2026, a date has two readings.
_DATES = (
    r"(?P<year>\d{4})[-/.](?P<month>\d{1,2})[-/.](?P<day>\d{1,2})",
    r"(?P<year>\d{4}) ?年 ?(?P<month>\d{1,2}) ?月 ?(?P<day>\d{1,2}) ?[日号號]",
    rf"{_MONTH} {_DAY},? (?P<year>\d{{4}})",
    rf"{_DAY} (?:of )?{_MONTH},? (?P<year>\d{{4}})",
)
_DAYS_AHEAD = {"day before yesterday": -2, "yesterday": -1, "today": 0, "tomorrow": 1, "day after tomorrow": 2}
_DAYS_AHEAD |= {
    "大前天": -3,
    "前天": -2,
    "昨天": -1,
    "今天": 0,
    "明天": 1,
    "后天": 2,
    "後天": 2,
    "大后天": 3,
    "大後天": 3,
}
_SHIFTED_BEFORE = re.compile(
    r"((day|week|month|year)s? (from|after|before|ago) |[去明前后後]年的?|[上下]个?[周週月]的?)$", re.I
)
_SHIFTED_AFTER = re.compile(r"[的之以]?[前后後].{0,3}[天周週月年]| (last|next) (week|month|year)", re.I)
# 当前天气 is the current weather, and holds no 前天.
_NO_DAY = re.compile(r"[当當目之以今然最此先提眼][前后後]天|[前后後]天[气氣津]")
_NUMBER = re.compile(r"(?<![A-Za-z0-9_.,:/^-])-?(?:\d{1,3}(?:,\d{3})+|\d{1,18})(\.\d+)?(?![A-Za-zµμ0-9_]|[.,:/^-]\d)")
_SCALED = re.compile(r" ?(%|[十百千万萬亿億半]|(k|percent|hundred|thousand|[mb]illion|dozen|and a)\b)", re.I)
_SIGNED = re.compile(r"(minus |negative |[负負−–]|零下)$", re.I)
_SPELLED = (
    r"\b(two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(thir|four|fif|six|seven|eigh|nine)teen"
    r"|(twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|[mb]illion|dozen|half)\b"
    r"|[二两兩三四五六七八九十百千万萬]+(?=[的个個条條次天元块塊张張份位人年月])"
)
_TIMES = (
    r"\b((mon|tues|wednes|thurs|fri|satur|sun|to|yester)day|(next|last|this) (week|month|year)|tonight|tomorrow)\b"
    r"|(?:[周週]|星期|礼拜)[一二三四五六日天末]|[上下本]个?[周週月]|[去今明]年|[昨今明]天"
)


@dataclass(frozen=True)
class Mention:
    value: Any
    start: int
    end: int


def dates(text: str, today: date) -> Iterator[Mention]:
    """The value is None where another date is counted from it."""
    for each in _dates(text, today):
        is_shifted = _SHIFTED_BEFORE.search(text, 0, each.start) or _SHIFTED_AFTER.match(text, each.end)
        yield replace(each, value=None) if is_shifted else each


def _dates(text: str, today: date) -> Iterator[Mention]:
    for pattern in _DATES:
        for match in re.finditer(_START + pattern + _END, text, re.IGNORECASE):
            with contextlib.suppress(ValueError):
                month = (
                    int(match["month"]) if match["month"].isdigit() else _MONTHS.index(match["month"][:3].lower()) + 1
                )
                yield Mention(date(int(match["year"]), month, int(match["day"])).isoformat(), *match.span())
    for word in options(text, _DAYS_AHEAD):
        if not _NO_DAY.search(text, max(word.start - 1, 0), word.end + 1):
            yield Mention((today + timedelta(_DAYS_AHEAD[word.value])).isoformat(), word.start, word.end)


def codes(text: str) -> Iterator[Mention]:
    """Tokens that are no plain word, since a loose pattern would take any of those."""
    for match in re.finditer(TOKEN, text):
        token = match[0].rstrip(".?!:").lstrip(":")
        if token and not (token.isalpha() and (token[1:].islower() or len(token) == 1)):
            start = match.start() + match[0].index(token)
            yield Mention(token, start, start + len(token))


def numbers(text: str) -> Iterator[Mention]:
    """The value is None where it has two readings, as 5% has."""
    for match in _NUMBER.finditer(text):
        value = (float if match[1] else int)(match[0].replace(",", ""))
        is_plain = not (_SCALED.match(text, match.end()) or _SIGNED.search(text, 0, match.start()))
        yield Mention(value if is_plain else None, *match.span())
    yield from (Mention(None, *match.span()) for match in re.finditer(_SPELLED, text, re.IGNORECASE))


def in_words(text: str) -> Iterator[Mention]:
    """Numbers and days that are spelled out."""
    return (Mention(match[0], *match.span()) for match in re.finditer(f"{_SPELLED}|{_TIMES}", text, re.IGNORECASE))


def options(text: str, known: Iterable[str]) -> Iterator[Mention]:
    """The longest wins. A short one, such as the state IN, has to match in letter case too."""
    for option in sorted(known, key=len, reverse=True):
        if len(option.strip()) > 1:
            spelled = "[ _-]".join(map(re.escape, re.split("[ _-]", option)))
            pattern = _START * option[0].isascii() + spelled + _END * option[-1].isascii()
            for match in re.finditer(pattern, text, re.IGNORECASE if len(option) > 3 else 0):
                yield (found := Mention(option, *match.span()))
                text = without(text, found)


def quotations(text: str) -> Iterator[Mention]:
    return (Mention(match[match.lastindex or 0], *match.span()) for match in re.finditer(QUOTED, text))


def without(text: str, mention: Mention) -> str:
    """Of the same length, so that other mentions keep their places."""
    return text[: mention.start] + "\0" * (mention.end - mention.start) + text[mention.end :]
