"""Keyword search: BM25 over two fields, a skill's description and its examples.

Texts are compared by their keys. A key is a word's stem, or the prefix of one, which lets related words meet.

SQLite's FTS5 is not used, because it cannot say what each word gave to a score, and it fixes the weights.
"""

import math
import re
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from skillrack.search import texts
from skillrack.search.ranking import WordMatch
from skillrack.search.stems import FULL_WEIGHT, Stems, is_prefix
from skillrack.search.terms import CJK
from skillrack.skills.skill import Skill

_SATURATION = 1.2  # BM25's k1: how soon repeats of a word stop adding to a score.
_LENGTH_EFFECT = 0.7  # BM25's b: how much a long text is marked down.
_DETAILS_WEIGHT = 0.5  # What a word in a skill's tags or parameters counts for.
_MAX_QUERY_KEYS = 512
_CJK_PAIR = re.compile(f"[{CJK}]{{2}}")

_Counts = Mapping[str, float]
"""How often each key occurs in a text."""


@dataclass(frozen=True)
class Query:
    """A request, broken into keys."""

    weights: dict[str, float]
    """How much each key counts. Keys that no skill has are here too."""
    words: dict[str, str]
    """The word of the request that each key came from."""


class _Field:
    """An inverted index of one kind of text."""

    def __init__(self) -> None:
        self.postings: dict[str, dict[Skill, float]] = {}
        """By key, how often each skill has it."""
        self.damping: dict[Skill, float] = {}
        """By skill, the term of BM25's denominator that depends on the length of its text."""
        self._lengths: dict[Skill, float] = {}

    def add(self, skill: Skill, counts: _Counts) -> None:
        for key, count in counts.items():
            self.postings.setdefault(sys.intern(key), {})[skill] = count
        if counts:
            self._lengths[skill] = sum(count for key, count in counts.items() if not is_prefix(key))

    def remove(self, skill: Skill, counts: _Counts) -> None:
        for key in counts:
            del self.postings[key][skill]
            if not self.postings[key]:
                del self.postings[key]
        self._lengths.pop(skill, None)

    def update_damping(self) -> None:
        """Call this after adding or removing skills, since the mean length has then changed."""
        mean_length = sum(self._lengths.values()) / max(len(self._lengths), 1)
        self.damping = {}
        for skill, length in self._lengths.items():
            self.damping[skill] = _SATURATION * (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * length / mean_length)


class KeywordIndex:
    """Scores skills by the words that they share with a request."""

    def __init__(self) -> None:
        self._stems = Stems()
        # Examples are scored apart, so that having many does not water a description down.
        self._fields = {"description": _Field(), "examples": _Field()}
        self._indexed: dict[Skill, Sequence[str]] = {}
        """Each skill in the index, with its examples."""
        self._skills_with_key: Counter[str] = Counter()

    def update(self, examples: Mapping[Skill, Sequence[str]]) -> None:
        """Make the index hold exactly these skills, each with its examples. Only what has changed is read."""
        for skill, indexed_examples in list(self._indexed.items()):
            if examples.get(skill) != indexed_examples:
                self._remove(skill)
        for skill, skill_examples in examples.items():
            if skill not in self._indexed:
                self._add(skill, skill_examples)
        for field in self._fields.values():
            field.update_damping()

    def parse(self, text: str) -> Query:
        """Break a request into keys, and weigh each against the skills that are indexed now."""
        keys_with_words = self._stems.keys_with_words(text)
        counts = Counter(key for key, _ in keys_with_words)
        weights = {}
        for key in list(counts)[:_MAX_QUERY_KEYS]:
            weights[key] = math.sqrt(counts[key]) * self._stems.weight(key) * self._rarity(key)
        return Query(weights, words=dict(keys_with_words))

    def scores(self, query: Query) -> dict[Skill, float]:
        """Return the score of each skill that shares a key with the query."""
        scores: dict[Skill, float] = {}
        for field in self._fields.values():
            damping = field.damping
            for key, weight in query.weights.items():
                for skill, count in field.postings.get(key, {}).items():
                    scores[skill] = scores.get(skill, 0.0) + weight * count / (count + damping[skill])
        return scores

    def word_matches(self, query: Query, skill: Skill) -> list[WordMatch]:
        """Break a skill's score down by word and field, with the most points first."""
        matches = []
        for field_name, field in self._fields.items():
            points_by_word: dict[str, float] = {}
            for key, weight in query.weights.items():
                count = field.postings.get(key, {}).get(skill)
                if count:
                    word = query.words[key]
                    points = weight * count / (count + field.damping[skill])
                    points_by_word[word] = points_by_word.get(word, 0) + points
            for word, points in points_by_word.items():
                matches.append(WordMatch(word, field_name, points))
        return sorted(matches, key=lambda match: -match.points)

    def coverage(self, query: Query, skill: Skill) -> float:
        """Return the share of the query's significant words that the skill has, with rare ones counting more."""
        significant = []
        matched = []
        for key, weight in query.weights.items():
            if self._is_significant(key):
                significant.append(weight)
                if self._has_key(skill, key):
                    matched.append(weight)
        if not significant:
            return 0.0
        return sum(matched) / sum(significant)

    def name_share(self, query: Query, skill: Skill) -> float:
        """Return the share of the significant words in the skill's name, or in its title, that the query has."""
        share = 0.0
        for name in (texts.written_name(skill), skill.manifest.title or ""):
            name_keys = {key for key in self._stems.count(name) if self._is_significant(key)}
            if name_keys:
                share = max(share, len(name_keys & query.weights.keys()) / len(name_keys))
        return share

    def _add(self, skill: Skill, examples: Sequence[str]) -> None:
        self._indexed[skill] = examples
        keys: set[str] = set()
        for field_name, counts in self._count_keys(skill, examples).items():
            self._fields[field_name].add(skill, counts)
            keys.update(counts)
        self._skills_with_key.update(keys)

    def _remove(self, skill: Skill) -> None:
        examples = self._indexed.pop(skill)
        keys: set[str] = set()
        for field_name, counts in self._count_keys(skill, examples).items():
            self._fields[field_name].remove(skill, counts)
            keys.update(counts)
        for key in keys:
            self._skills_with_key[key] -= 1
            if not self._skills_with_key[key]:
                del self._skills_with_key[key]

    def _count_keys(self, skill: Skill, examples: Sequence[str]) -> dict[str, _Counts]:
        """Count the keys in each of a skill's fields."""
        main_text = f"{texts.purpose(skill)} {skill.category or ''}"
        description: dict[str, float] = dict(self._stems.count(main_text))
        for key, count in self._stems.count(texts.details(skill)).items():
            description[key] = description.get(key, 0) + _DETAILS_WEIGHT * count
        return {"description": description, "examples": self._stems.count("\n".join(examples))}

    def _has_key(self, skill: Skill, key: str) -> bool:
        return any(skill in field.postings.get(key, ()) for field in self._fields.values())

    def _is_significant(self, key: str) -> bool:
        """Return whether a key is a whole word that says something about what is wanted."""
        if self._stems.weight(key) != FULL_WEIGHT:
            return False
        # A pair of Chinese characters that no skill has is most often the end of one word and the start of the next.
        return key in self._skills_with_key or not _CJK_PAIR.fullmatch(key)

    def _rarity(self, key: str) -> float:
        """Return BM25's inverse document frequency: the fewer skills have a key, the more it counts."""
        # A word that no skill has counts as one that a single skill has, or it would swamp a small catalog.
        with_key = max(self._skills_with_key[key], 1)
        without_key = max(len(self._indexed) - with_key, 0)
        return math.log(1 + (without_key + 0.5) / (with_key + 0.5))
