"""Splits English, Chinese and identifiers into the terms that are indexed and searched."""

import re
import unicodedata

CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\U00020000-\U0002fa1f"
_RUN = re.compile(rf"([{CJK}]+)|([^\W_{CJK}]+)")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_STOP_WORDS = frozenset(
    re.findall(
        r"\S+",
        """a about am an and any are as at be been but by can could d did do does for from had has have he her his how
        i if in into is it its like ll m me my need of on or our please s she should so some t than that the their them
        then there these they this those to us ve want was we were what when where which who will with would you your
        的 了 吗 呢 我 你 请 帮 把 是 在 和""",
    )
)


def name_words(name: str) -> list[str]:
    """order_id, orderId and Order-ID all give ["order", "id"]."""
    return re.findall(r"[^\W_]+", _HUMP.sub(" ", name).casefold())


def terms(text: str) -> list[str]:
    """Chinese has no spaces, so each character and each pair of neighbours is a term."""
    found: list[str] = []
    for characters, word in _RUN.findall(unicodedata.normalize("NFKC", text)):
        if word:
            found += name_words(word)
        else:
            found += [*characters, *(characters[at : at + 2] for at in range(len(characters) - 1))]
    return [term for term in found if term not in _STOP_WORDS]
