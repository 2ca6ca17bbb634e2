"""Reads the words around a mention in a message, for signs of which parameter it is meant for.

The message is a user's request, and a mention is a stretch of it that could be the value of a skill's parameter.
"""

import re

from skillrack.search.ask.mentions import Mention
from skillrack.search.ask.parameter import Parameter, Side

_LOOK_BACK_CHARS = 60
# A word of negation shortly before, in the same clause: "all except paid", "non-paid", 不要已付款的.
# "So" and 了 end its reach, as in "it never came so refund $25" and 不想要了退30元.
_NEGATION_BEFORE = re.compile(
    r"(\b(not|no|without|except|exclud\w+|never|than|instead of)|n['’]t)\b((?! so )[^,;.]){0,24}$"
    r"|\b(non|un)-$|([不没沒]|(?<![特分类類级級性识識])[别別]|非(?!常)|(?<![删刪])除|未(?![来來]))[^,;.。了]{0,4}$"
)
_YES_OR_NO = re.compile(r"(.)[不没沒]\1")  # 有没有 and 能不能 ask a question, and negate nothing.
# "paid ones excluded", 已付款以外.
_NEGATION_AFTER = re.compile(r"[^,;.。]{0,3}(以外|之外|除外)|( \w+)? (excluded|aside)")
_FROM_BEFORE = re.compile(r"(\b(from|since|between|after|starting)|[从從自]) ?$")
_TO_BEFORE = re.compile(r"(\b(to|into|until|till|through|before)|[到至成~]) ?$")


def is_negated(text: str, mention: Mention) -> bool:
    """Return whether the message rules the mention out, as "not A-1" does."""
    before = _YES_OR_NO.sub("", _text_before(text, mention))
    if _NEGATION_BEFORE.search(before):
        return True
    return _NEGATION_AFTER.match(text, mention.end) is not None


def side_of(text: str, mention: Mention) -> Side | None:
    """Return the end of a range that the word before a mention marks it as, if any."""
    before = _text_before(text, mention)
    if _FROM_BEFORE.search(before):
        return "from"
    if _TO_BEFORE.search(before):
        return "to"
    return None


def is_beside_name(text: str, mention: Mention, parameter: Parameter) -> bool:
    """Return whether a mention stands next to a parameter's name, on either side."""
    return follows_name(text, mention, parameter) or precedes_name(text, mention, parameter)


def follows_name(text: str, mention: Mention, parameter: Parameter) -> bool:
    """Return whether a mention comes right after a parameter's name, as in "height of 10" or "x=10"."""
    link = "(of|is|to|at|[为為是=:])?"
    if len(parameter.name) == 1:  # In "a 5", the letter is an article.
        link = "[=:]"
    pattern = rf"{parameter.name_pattern} ?{link} ?[$¥€£]?$"
    return re.search(pattern, _text_before(text, mention)) is not None


def precedes_name(text: str, mention: Mention, parameter: Parameter) -> bool:
    """Return whether a mention comes right before a parameter's name, as in "10 height" but not "10 height=5"."""
    if len(parameter.name) == 1:
        return False
    pattern = rf" ?{parameter.name_pattern}s?(?![a-z]| ?[=:])"
    return re.match(pattern, text[mention.end :].lower()) is not None


def _text_before(text: str, mention: Mention) -> str:
    start = max(0, mention.start - _LOOK_BACK_CHARS)
    return text[start : mention.start].lower()
