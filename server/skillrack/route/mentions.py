"""Finds what could be a value in a message: dates, addresses, codes, numbers, options and quotations."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from skillrack.search.terms import CJK

QUOTED = r""""([^"\n]+)"|“([^”\n]+)”|「([^」\n]+)」|《([^》\n]+)》|`([^`\n]+)`|(?<![A-Za-z])'([^'\n]+)'(?![A-Za-z])"""
TOKEN = rf"[^\s\0,;()\[\]<>\"'“”‘’「」、。{CJK}]+"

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
_COUNTED_FROM = re.compile(r"(day|week|month|year)s? (from|after|before) $", re.IGNORECASE)
_NUMBER = re.compile(r"(?<![A-Za-z0-9_.,:/^-])-?(?:\d{1,3}(?:,\d{3})+|\d{1,18})(\.\d+)?(?![A-Za-zµμ0-9_]|[.,:/^-]\d)")
_SCALED = re.compile(r" ?(%|[十百千万萬亿億]|(percent|hundred|thousand|[mb]illion|dozen)\b)", re.IGNORECASE)


@dataclass(frozen=True)
class Mention:
    value: Any
    start: int
    end: int


def dates(text: str, today: date) -> Iterator[Mention]:
    for pattern in _DATES:
        for match in re.finditer(_START + pattern + _END, text, re.IGNORECASE):
            with contextlib.suppress(ValueError):
                month = (
                    int(match["month"]) if match["month"].isdigit() else _MONTHS.index(match["month"][:3].lower()) + 1
                )
                yield Mention(date(int(match["year"]), month, int(match["day"])).isoformat(), *match.span())
    for word in options(text, _DAYS_AHEAD):
        if not _COUNTED_FROM.search(text, 0, word.start):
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
        yield Mention(None if _SCALED.match(text, match.end()) else value, *match.span())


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
