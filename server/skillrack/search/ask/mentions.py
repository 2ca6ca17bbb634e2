"""Finds what could be a value in a message: dates, codes, options and quotations, in English or Chinese.

The message is a user's request to `skillrack ask`. Each find is a `Mention`, which may become an argument of a skill.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any

from skillrack.search.terms import CJK

MASK = "\0"
"""Stands in a message for each character that has been used up, so that it is not found again."""

QUOTED = (
    r'"([^"\n]+)"|“([^”\n]+)”|「([^」\n]+)」|《([^》\n]+)》|`([^`\n]+)`'
    r"|(?<![A-Za-z])'([^'\n]+)'(?![A-Za-z])"  # Not the apostrophes of "it's" and "isn't".
)
"""A quotation. It has a group for each style of quotation mark, which holds the text between the marks."""

# A run of characters up to a space, a separator or Chinese. It may hold an apostrophe, as o'brien@example.com does.
_TOKEN = rf"(?:[^\s\0,;()\[\]<>\"'“”‘’「」、。{CJK}]|(?<=[A-Za-z])'(?=[A-Za-z]))+"
_WORD_START = r"(?<![A-Za-z0-9_])"
_WORD_END = r"(?![A-Za-z0-9_])"
_MAX_CASE_SENSITIVE_CHARS = 3
_TO_HALF_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans("\u3000\u00a0￥￡", "  ¥£")

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH_NAME = (
    r"(?P<month>(?:jan|febr?)(?:uary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|oct(?:ober)?"
    r"|(?:sept?|nov|dec)(?:ember)?)\.?"
)
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
# A date with no year, or written as 3/2/2026, is ambiguous, so it is not among these.
_DATE_PATTERNS = (
    r"(?P<year>\d{4})[-/.](?P<month>\d{1,2})[-/.](?P<day>\d{1,2})",  # 2026-03-02
    r"(?P<year>\d{4}) ?年 ?(?P<month>\d{1,2}) ?月 ?(?P<day>\d{1,2}) ?[日号號]",  # 2026年3月2日
    rf"{MONTH_NAME} {_DAY},? (?P<year>\d{{4}})",  # March 2, 2026
    rf"{_DAY} (?:of )?{MONTH_NAME},? (?P<year>\d{{4}})",  # 2nd of March 2026
)
_DAYS_FROM_TODAY = {
    "day before yesterday": -2,
    "yesterday": -1,
    "today": 0,
    "tomorrow": 1,
    "day after tomorrow": 2,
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
# Words before or after a date that count another date from it: "a week from today", "today last year".
_OFFSET_BEFORE = re.compile(
    r"((day|week|month|year)s? (from|after|before|ago) |[去明前后後]年的?|[上下]个?[周週月]的?)$", re.IGNORECASE
)
_OFFSET_AFTER = re.compile(r"[的之以]?[前后後].{0,3}[天周週月年]| (last|next) (week|month|year)", re.IGNORECASE)
# 当前天气 is "the current weather", and holds no 前天, "the day before yesterday".
_NOT_A_DAY = re.compile(r"[当當目之以今然最此先提眼][前后後]天|[前后後]天[气氣津]")

_TIME_IN_WORDS = (
    r"\b((mon|tues|wednes|thurs|fri|satur|sun|to|yester)day|(next|last|this) (week|month|year)|tonight|tomorrow)\b"
    r"|(?:[周週]|星期|礼拜)[一二三四五六日天末]|[上下本]个?[周週月]|[去今明]年|[昨今明]天"
)


@dataclass(frozen=True)
class Mention:
    """A stretch of a message, and the value that it stands for. The value is None if it is ambiguous."""

    value: Any
    start: int
    end: int


def to_half_width(text: str) -> str:
    """Replace the full-width letters, digits and signs that Chinese keyboards type. Positions hold."""
    return text.translate(_TO_HALF_WIDTH)


def mask(text: str, mention: Mention) -> str:
    """Blank a mention out of a text. The length stays the same, so that other mentions keep their positions."""
    blank = MASK * (mention.end - mention.start)
    return text[: mention.start] + blank + text[mention.end :]


def dates(text: str, today: date) -> Iterator[Mention]:
    """Find dates, with values such as "2026-03-02". The value is None where another date is counted from it."""
    for mention in (*_calendar_dates(text), *_relative_dates(text, today)):
        if _OFFSET_BEFORE.search(text, 0, mention.start) or _OFFSET_AFTER.match(text, mention.end):
            yield replace(mention, value=None)
        else:
            yield mention


def _calendar_dates(text: str) -> Iterator[Mention]:
    for pattern in _DATE_PATTERNS:
        for match in re.finditer(_WORD_START + pattern + _WORD_END, text, re.IGNORECASE):
            try:
                day = date(int(match["year"]), _month_number(match["month"]), int(match["day"]))
            except ValueError:
                continue  # There is no such day, as with February 30.
            yield Mention(day.isoformat(), match.start(), match.end())


def _month_number(month: str) -> int:
    if month.isdigit():
        return int(month)
    return _MONTHS.index(month[:3].lower()) + 1


def _relative_dates(text: str, today: date) -> Iterator[Mention]:
    for word in options(text, _DAYS_FROM_TODAY):
        if _NOT_A_DAY.search(text, max(word.start - 1, 0), word.end + 1):
            continue
        day = today + timedelta(days=_DAYS_FROM_TODAY[word.value])
        yield Mention(day.isoformat(), word.start, word.end)


def codes(text: str) -> Iterator[Mention]:
    """Find tokens such as A-1001, USD or an address.

    Plain words are left out, since a parameter with a loose `pattern` would accept any of them.
    """
    for match in re.finditer(_TOKEN, text):
        token = match[0].rstrip(".?!:").lstrip(":")
        if token and not _is_plain_word(token):
            start = match.start() + match[0].index(token)
            yield Mention(token, start, start + len(token))


def _is_plain_word(token: str) -> bool:
    """Return whether a token is all letters, with no capital after the first."""
    return token.isalpha() and (len(token) == 1 or token[1:].islower())


def times_in_words(text: str) -> Iterator[Mention]:
    """Find times that are spelled out. The value is the words themselves."""
    for match in re.finditer(_TIME_IN_WORDS, text, re.IGNORECASE):
        yield Mention(match[0], match.start(), match.end())


def options(text: str, known: Iterable[str]) -> Iterator[Mention]:
    """Find the known options, such as an `enum`'s, except single characters. Of two that overlap, the longer wins."""
    for option in sorted(known, key=len, reverse=True):
        if len(option.strip()) <= 1:
            continue
        for match in _option_pattern(option).finditer(text):
            mention = Mention(option, match.start(), match.end())
            yield mention
            text = mask(text, mention)


def _option_pattern(option: str) -> re.Pattern[str]:
    """Make a pattern for an option as whole words, in which spaces, hyphens and underscores stand for each other."""
    words = [re.escape(word) for word in re.split("[ _-]", option)]
    pattern = "[ _-]".join(words)
    # Chinese has no spaces, so only an ASCII end needs a boundary.
    if option[0].isascii():
        pattern = _WORD_START + pattern
    if option[-1].isascii():
        pattern += _WORD_END
    if len(option) <= _MAX_CASE_SENSITIVE_CHARS:
        return re.compile(pattern)  # So that the word "in" is not taken for the state IN.
    return re.compile(pattern, re.IGNORECASE)


def quotations(text: str) -> Iterator[Mention]:
    """Find quotations. The value is the text between the marks."""
    for match in re.finditer(QUOTED, text):
        quoted_group = match.lastindex or 0
        yield Mention(match[quoted_group], match.start(), match.end())
