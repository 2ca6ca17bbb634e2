"""Splits English, Chinese and identifiers into the terms that are indexed and searched."""

import re
import unicodedata

CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\U00020000-\U0002fa1f"
"""The ranges of Chinese, Japanese and Korean characters, for use between a regular expression's brackets."""

_CJK_RUN_OR_WORD = re.compile(rf"([{CJK}]+)|([^\W_{CJK}]+)")
# As in order|Id and HTTP|Server.
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_STOP_WORDS_TEXT = """
    a about am an and any are as at be been but by can could d did do does for from had has have he her his how
    i if in into is it its like ll m me my need of on or our please s she should so some t than that the their them
    then there these they this those to us ve want was we were what when where which who will with would you your
    的 了 吗 呢 我 你 请 帮 把 是 在 和
"""
_STOP_WORDS = frozenset(_STOP_WORDS_TEXT.split())


def name_words(name: str) -> list[str]:
    """Split an identifier into lower-case words: order_id, orderId and Order-ID all give ["order", "id"]."""
    spaced = _CAMEL_CASE_BOUNDARY.sub(" ", name)
    return re.findall(r"[^\W_]+", spaced.casefold())


def terms(text: str) -> list[str]:
    """Split a text into lower-case terms, leaving out stop words.

    Chinese has no spaces, so each character and each pair of neighbours is a term.
    """
    found: list[str] = []
    normalized = unicodedata.normalize("NFKC", text)
    for characters, word in _CJK_RUN_OR_WORD.findall(normalized):
        if word:
            found.extend(name_words(word))
            continue
        found.extend(characters)
        for start in range(len(characters) - 1):
            found.append(characters[start : start + 2])
    return [term for term in found if term not in _STOP_WORDS]
