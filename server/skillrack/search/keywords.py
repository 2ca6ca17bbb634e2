"""BM25 over two fields, which can say what each word gave to a score. FTS5 cannot, and fixes the weights."""

import math
import re
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from skillrack.search import texts
from skillrack.search.stems import Stems, is_prefix
from skillrack.search.terms import CJK
from skillrack.skills.skill import Skill

_SATURATION = 1.2
_LENGTH_EFFECT = 0.7
_DETAILS_WEIGHT = 0.5
_QUERY_KEYS = 512
_PAIR = re.compile(f"[{CJK}]{{2}}")


@dataclass(frozen=True)
class Query:
    weights: dict[str, float]
    """By key, for those that no skill has too."""
    words: dict[str, str]


class _Field:
    def __init__(self) -> None:
        self.postings: dict[str, dict[Skill, float]] = {}
        self.damping: dict[Skill, float] = {}
        self._lengths: dict[Skill, float] = {}

    def add(self, skill: Skill, counts: Mapping[str, float]) -> None:
        for key, count in counts.items():
            self.postings.setdefault(sys.intern(key), {})[skill] = count
        if counts:
            self._lengths[skill] = sum(count for key, count in counts.items() if not is_prefix(key))

    def remove(self, skill: Skill, counts: Mapping[str, float]) -> None:
        for key in counts:
            del self.postings[key][skill]
            if not self.postings[key]:
                del self.postings[key]
        self._lengths.pop(skill, None)

    def settle(self) -> None:
        mean = sum(self._lengths.values()) / max(len(self._lengths), 1)
        self.damping = {
            skill: _SATURATION * (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * length / mean)
            for skill, length in self._lengths.items()
        }


class Keywords:
    def __init__(self) -> None:
        self._stems = Stems()
        # Examples are scored apart, so that having many does not water a description down.
        self._fields = {"description": _Field(), "examples": _Field()}
        self._examples: dict[Skill, Sequence[str]] = {}
        self._holders: Counter[str] = Counter()

    def follow(self, examples: Mapping[Skill, Sequence[str]]) -> None:
        """Hold these skills, each with its examples. Only what has changed is read."""
        for skill in [skill for skill, known in self._examples.items() if examples.get(skill) != known]:
            counts = self._counts(skill, self._examples.pop(skill))
            for field, each in zip(self._fields.values(), counts, strict=True):
                field.remove(skill, each)
            for key in {*counts[0], *counts[1]}:
                self._holders[key] -= 1
                if not self._holders[key]:
                    del self._holders[key]
        for skill in examples.keys() - self._examples.keys():
            self._examples[skill], counts = examples[skill], self._counts(skill, examples[skill])
            for field, each in zip(self._fields.values(), counts, strict=True):
                field.add(skill, each)
            self._holders.update({*counts[0], *counts[1]})
        for field in self._fields.values():
            field.settle()

    def query(self, text: str) -> Query:
        keyed = self._stems.keyed(text)
        counts = list(Counter(key for key, _ in keyed).items())[:_QUERY_KEYS]
        weights = {key: math.sqrt(count) * self._stems.weight(key) * self._rarity(key) for key, count in counts}
        return Query(weights, dict(keyed))

    def scores(self, query: Query) -> dict[Skill, float]:
        scores: dict[Skill, float] = {}
        so_far = scores.get
        for field in self._fields.values():
            damping = field.damping
            for key, weight in query.weights.items():
                for skill, count in field.postings.get(key, {}).items():
                    scores[skill] = so_far(skill, 0.0) + weight * count / (count + damping[skill])
        return scores

    def reasons(self, query: Query, skill: Skill) -> list[tuple[str, str, float]]:
        """Each word that matched, where, and the points that it gave, most first."""
        points: dict[tuple[str, str], float] = {}
        for name, field in self._fields.items():
            for key, weight in query.weights.items():
                if count := field.postings.get(key, {}).get(skill):
                    place = query.words[key], name
                    points[place] = points.get(place, 0) + weight * count / (count + field.damping[skill])
        return sorted(((*place, each) for place, each in points.items()), key=lambda reason: -reason[2])

    def coverage(self, query: Query, skill: Skill) -> float:
        """The share of the query's telling words that the skill has, with rare ones counting more."""
        weights = {key: weight for key, weight in query.weights.items() if self._is_telling(key)}
        fields = self._fields.values()
        held = sum(each for key, each in weights.items() if any(skill in f.postings.get(key, ()) for f in fields))
        return held / sum(weights.values()) if weights else 0.0

    def name_share(self, query: Query, skill: Skill) -> float:
        """The share of the telling words in the skill's name that the query has."""
        keys = set(filter(self._is_telling, self._stems.count(skill.name)))
        return len(keys & query.weights.keys()) / len(keys) if keys else 0.0

    def _is_telling(self, key: str) -> bool:
        # A pair of Chinese characters that no skill has is most often the end of one word and the start of the next.
        return self._stems.weight(key) == 1 and (key in self._holders or not _PAIR.fullmatch(key))

    def _rarity(self, key: str) -> float:
        # A word that no skill has counts as one that a single skill has, or it would swamp a small catalog.
        holders = max(self._holders[key], 1)
        return math.log(1 + (max(len(self._examples) - holders, 0) + 0.5) / (holders + 0.5))

    def _counts(self, skill: Skill, examples: Sequence[str]) -> tuple[Mapping[str, float], Mapping[str, float]]:
        counts: dict[str, float] = dict(self._stems.count(f"{texts.purpose(skill)} {skill.category or ''}"))
        for key, count in self._stems.count(texts.details(skill)).items():
            counts[key] = counts.get(key, 0) + _DETAILS_WEIGHT * count
        return counts, self._stems.count("\n".join(examples))
