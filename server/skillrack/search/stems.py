"""Turns text into index keys, so that two spellings of a word meet: plurals, tenses, and both Chinese scripts.

A key is a word's stem, or the marked prefix of a stem. "Conversions" gives "convers" and "~conv", and the prefix lets
it meet "convert".
"""

import re
import threading
from collections import Counter

import Stemmer
from opencc import OpenCC

from skillrack.search.terms import CJK, terms

FULL_WEIGHT = 1.0
_WEAK_WEIGHT = 0.5
_PREFIX_WEIGHT = 0.4

_PREFIX_LENGTH = 4
_PREFIX_MARK = "~"
_CJK_RUN = re.compile(f"[{CJK}]+")

# Words that people use in asking for anything. They are rare in descriptions, so they would pass for distinctive
# if they were not given less weight.
_WEAK_WORDS = """able actually all also anything appreciate around ask assist assistance available based being best both
    certain comprehensive consider currently curious detail different each either especially even ever every few find
    get give go good great hello help here hey hi hope include information interested just kindly know let look lot make
    many may maybe might more most much must no not now one only other out over own particular possible preferably
    provide really regarding related relevant right see seeking show something specific such sure take tell thank thing
    think through too try up use various very way well whether while why within wonder yes"""


class Stems:
    """Finds the index keys in a text, and says how much each one counts."""

    def __init__(self) -> None:
        self._lock = threading.Lock()  # Neither library may be used by two threads at once.
        self._stemmer = Stemmer.Stemmer("english")
        self._to_simplified = OpenCC("t2s")
        self._taiwan_to_mainland = OpenCC("tw2sp")
        self._weak_stems = frozenset(self._stemmer.stemWords(_WEAK_WORDS.split()))

    def count(self, text: str) -> Counter[str]:
        """Count how often each key occurs in a text."""
        return Counter(key for key, _ in self.keys_with_words(text))

    def keys_with_words(self, text: str) -> list[tuple[str, str]]:
        """Return each key in a text with the word that it came from: the stems, and then the prefixes."""
        with self._lock:
            words = self._terms(text)
            stems = list(zip(self._stemmer.stemWords(words), words, strict=True))
        prefixes = []
        for stem, word in stems:
            if len(stem) >= _PREFIX_LENGTH and stem.isalpha() and stem not in self._weak_stems:
                prefixes.append((_PREFIX_MARK + stem[:_PREFIX_LENGTH], word))
        return stems + prefixes

    def weight(self, key: str) -> float:
        """Return how much a key counts in a query. Prefixes, numbers and weak words count for less."""
        if is_prefix(key):
            return _PREFIX_WEIGHT
        if key in self._weak_stems or key.isdigit():
            return _WEAK_WEIGHT
        return FULL_WEIGHT

    def _terms(self, text: str) -> list[str]:
        """Split a text into terms, with any Chinese in the simplified script."""
        if text.isascii():
            return terms(text)
        simplified = _CJK_RUN.sub(lambda run: self._to_simplified.convert(run[0]), text)
        simplified_terms = terms(simplified)
        if simplified == text:
            return simplified_terms

        # Taiwan has words of its own too: 軟體 is 软件.
        mainland = _CJK_RUN.sub(lambda run: self._taiwan_to_mainland.convert(run[0]), text)
        known = set(simplified_terms)
        mainland_terms = [term for term in terms(mainland) if term not in known]
        return simplified_terms + mainland_terms


def is_prefix(key: str) -> bool:
    return key[0] == _PREFIX_MARK
