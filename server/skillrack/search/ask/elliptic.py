"""Reads a message for signs that it leans on an earlier one, as "and A-1003?" and 那北京呢 do."""

import re
from datetime import date

from skillrack.search.ask import mentions
from skillrack.search.ask.mentions import Mention
from skillrack.search.ask.parameter import Parameter
from skillrack.search.ask.quantities import quantities
from skillrack.search.terms import CJK, name_words

_CONTINUING = re.compile(
    r"\b(and|also|again|same|too|as well|another|(what|how) about)\b|[那也再呢]|[还還]有|[同一][样樣]"
)
_AGAIN = re.compile(r"\b(again|same|another)\b|再.{0,2}一[次遍下个個]")
_FORBIDDING = re.compile(r"\b(don['’]?t|do not|never|no need|stop)\b|不[要用必]|(?<![特分])[别別]")
# A frame around a new value, which may be any word.
_VALUE_FRAME = re.compile(
    r"\b(what|how) about\b|\bsame (for|with|in)\b|^(and|also|now) (in|for|at|on|to|from)\b|^and \w+( \w+)?\?$"
    r"|呢\??$|[换換改]成"
)
# Words that ask for nothing. The search's stop words would not do: "where is A-1003" is a new question.
_FILLERS = re.compile(
    r"\b(a|the|my|me|i|you|it|it's|its|this|that|one|thing|for|of|in|on|at|to|from|with|do|can|could|please"
    r"|now|then|next|instead|try|make|mean|meant|sorry|actually|ok|okay|yes|thanks|thank)\b"
    r"|[换換改]成|[这這]?[个個]|一[下次遍]|[的了我把么麼吧啊呀好嗯来來谢謝请請帮幫]"
)
_WORD = re.compile(rf"[{CJK}]|[^\W_{CJK}]+")


def continues(message: str) -> bool:
    """Return whether a message has a word such as "and", "too" or 那, or frames a value."""
    return _CONTINUING.search(_plain(message)) is not None or frames_value(message)


def asks_again(message: str) -> bool:
    """Return whether a message asks for the same once more."""
    return _AGAIN.search(_plain(message)) is not None


def forbids(message: str) -> bool:
    """Return whether a message asks for something not to be done."""
    return _FORBIDDING.search(_plain(message)) is not None


def frames_value(message: str) -> bool:
    """Return whether a message has a form such as "what about X" or X呢."""
    return _VALUE_FRAME.search(_plain(message)) is not None


def other_words(message: str, parameters: list[Parameter]) -> list[str]:
    """Return what a message says besides values, fillers and parameters' names. A Chinese character is a word."""
    text = _plain(message)
    for value in values(message, parameters):
        text = mentions.mask(text, value)
    text = _FILLERS.sub(" ", _CONTINUING.sub(" ", text))

    names: set[str] = set()
    for parameter in parameters:
        names.update(_WORD.findall(" ".join([*name_words(parameter.name), parameter.title])))
    return [word for word in _WORD.findall(text) if word not in names]


def values(message: str, parameters: list[Parameter]) -> list[Mention]:
    """Find the codes, dates, quotations and numbers in a message, and the parameters' options."""
    text = _plain(message)
    found = [*codes(text), *mentions.dates(text, date.today()), *mentions.quotations(text)]
    for quantity in quantities(text):
        found.append(Mention(quantity.mention.value, quantity.mention.start, quantity.end))
    for parameter in parameters:
        found.extend(mentions.options(text, [option.lower() for option in parameter.options]))
    return found


def codes(message: str) -> list[Mention]:
    """Find the ids and addresses in a message."""
    found = []
    for code in mentions.codes(mentions.to_half_width(message)):
        if re.match(r"[A-Za-z].*\d|.*@", code.value):
            found.append(code)
    return found


def _plain(message: str) -> str:
    return mentions.to_half_width(message).lower().strip()
