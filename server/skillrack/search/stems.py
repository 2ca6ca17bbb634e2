"""Turns text into index keys, so that two spellings of a word meet: plurals, tenses, and both Chinese scripts."""

import re
import threading
from collections import Counter

import Stemmer
from opencc import OpenCC

from skillrack.search.terms import CJK, terms

_CJK_RUN = re.compile(f"[{CJK}]+")
_PREFIX = 4
_PREFIX_MARK = "~"
_PREFIX_WEIGHT = 0.4
_WEAK_WEIGHT = 0.5
# Words of asking. They are rare in descriptions, so counting would take them for telling.
_ASKING = """able actually all also anything appreciate around ask assist assistance available based being best both
    certain comprehensive consider currently curious detail different each either especially even ever every few find
    get give go good great hello help here hey hi hope include information interested just kindly know let look lot make
    many may maybe might more most much must no not now one only other out over own particular possible preferably
    provide really regarding related relevant right see seeking show something specific such sure take tell thank thing
    think through too try up use various very way well whether while why within wonder yes"""


class Stems:
    """Neither library may be used by two threads at once."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stemmer = Stemmer.Stemmer("english")
        self._simplify, self._from_taiwan = OpenCC("t2s"), OpenCC("tw2sp")
        self._weak = frozenset(self._stemmer.stemWords(_ASKING.split()))

    def count(self, text: str) -> Counter[str]:
        return Counter(key for key, _ in self.keyed(text))

    def keyed(self, text: str) -> list[tuple[str, str]]:
        """Each key, with the word that it came from. A word's beginning is a key too: convert meets conversion."""
        with self._lock:
            words = terms(text) if text.isascii() else self._chinese_terms(text)
            found = list(zip(self._stemmer.stemWords(words), words, strict=True))
        return found + [
            (_PREFIX_MARK + stem[:_PREFIX], word)
            for stem, word in found
            if len(stem) >= _PREFIX and stem.isalpha() and stem not in self._weak
        ]

    def weight(self, key: str) -> float:
        return _PREFIX_WEIGHT if is_prefix(key) else _WEAK_WEIGHT if key in self._weak or key.isdigit() else 1.0

    def _chinese_terms(self, text: str) -> list[str]:
        simplified = _CJK_RUN.sub(lambda run: self._simplify.convert(run[0]), text)
        found = terms(simplified)
        if simplified != text:  # Taiwan has words of its own too: 軟體 is 软件.
            known = set(found)
            mainland = _CJK_RUN.sub(lambda run: self._from_taiwan.convert(run[0]), text)
            found += [term for term in terms(mainland) if term not in known]
        return found


def is_prefix(key: str) -> bool:
    return key[0] == _PREFIX_MARK
