"""Skills' vectors: how they are made, kept on disk, and compared with a request.

A vector stands for the meaning of a text, and semantic search ranks skills by how close theirs lie to the request's.
Importing this needs the `semantic` extra.
"""

import hashlib
import os
import sqlite3
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skillrack.files import make_private_folder
from skillrack.search import texts
from skillrack.search.embedder import Embedder, Vector, normalize
from skillrack.skills.skill import Skill

_EXAMPLES_WEIGHT = 2  # In a skill's vector, the mean of its examples counts this many times as much as its own text.
_MEANING_SHARE = 0.8  # The rest of a score comes from keywords.
_MIN_SIMILARITY = 0.15  # Below this, a skill that shares no word with the query has nothing to do with it.
_MAX_CANDIDATES = 1001  # Only the best are kept: just over the 1,000 that `find_skills` can be asked for.
_NO_ROW = -1  # Stands for the row of a skill that has no vector yet.

_KEPT_DAYS = 30
_MAX_UNSAVED = 100
_SECONDS_PER_DAY = 86_400


class VectorCache:
    """Embeds texts, and keeps their vectors in vectors.sqlite by model and text, until they go unused for a month."""

    def __init__(self, embedder: Embedder, state_folder: str) -> None:
        make_private_folder(state_folder)
        self._embedder = embedder
        self._database = sqlite3.connect(os.path.join(state_folder, "vectors.sqlite"), timeout=60)
        self._today = int(time.time() // _SECONDS_PER_DAY)
        self._unsaved: dict[bytes, Vector] = {}
        self._database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB, used INTEGER)")

    def embed(self, text: str) -> Vector:
        """Return a text's vector, running the model only if the cache does not have it."""
        key = hashlib.sha256(self._embedder.identity + text.encode("utf-8", "replace")).digest()
        if key in self._unsaved:
            return self._unsaved[key]

        row = self._database.execute("SELECT vector, used FROM vectors WHERE key = ?", (key,)).fetchone()
        if row is None:
            self._unsaved[key] = self._embedder.embed(text)
            return self._unsaved[key]

        stored, last_used = row
        vector = np.frombuffer(stored, np.float32)
        if last_used != self._today:
            self._unsaved[key] = vector  # Saving it again marks it as used today.
        return vector

    def save_if_many(self) -> None:
        """Save the new vectors if many have built up."""
        if len(self._unsaved) > _MAX_UNSAVED:
            self._save()

    def close(self) -> None:
        """Save the new vectors, and delete those that have long gone unused."""
        self._save()
        with self._database:
            self._database.execute("DELETE FROM vectors WHERE used < ?", (self._today - _KEPT_DAYS,))
        self._database.close()

    def _save(self) -> None:
        rows = [(key, vector.tobytes(), self._today) for key, vector in self._unsaved.items()]
        with self._database:  # In one short transaction, since other servers share the file.
            self._database.executemany("REPLACE INTO vectors VALUES (?, ?, ?)", rows)
        self._unsaved.clear()


def skill_vector(skill: Skill, examples: Sequence[str], cache: VectorCache) -> Vector:
    """Make one vector of a skill's purpose, its details and its examples."""
    purpose = texts.purpose(skill)
    with_details = f"{purpose} {texts.details(skill)}".strip()
    vector = normalize(cache.embed(purpose) + cache.embed(with_details))
    if not examples:
        return vector
    mean_example = np.mean([cache.embed(example) for example in examples], axis=0)
    return normalize(vector + _EXAMPLES_WEIGHT * mean_example)


@dataclass(frozen=True)
class BlendedScores:
    """How skills match a request, by meaning and keywords together."""

    scores: dict[Skill, float]
    """In standard deviations above the mean skill. Skills that are unrelated to the request are left out."""
    similarities: dict[Skill, float]
    """The cosine similarity of each skill that was compared by meaning."""


class VectorSpace:
    """The skills' vectors at one moment. It never changes, so it can be searched while the next is built."""

    def __init__(self, embedder: Embedder, vectors: Mapping[Skill, Vector]) -> None:
        self.embedder = embedder
        self._rows = {skill: row for row, skill in enumerate(vectors)}
        self._matrix = np.array(list(vectors.values()))

    def covers_most_of(self, skills: Sequence[Skill]) -> bool:
        """Return whether more than half of the skills have a vector."""
        covered = sum(skill in self._rows for skill in skills)
        return 2 * covered > len(skills)

    def blend(self, query: str, keyword_scores: Mapping[Skill, float], skills: Sequence[Skill]) -> BlendedScores:
        """Score the best of these skills by meaning and keywords. One that has no vector yet goes by its keywords."""
        rows = np.array([self._rows.get(skill, _NO_ROW) for skill in skills])
        similarity_by_row = self._matrix @ self.embedder.embed(query)

        # Each of these arrays has one value for each of `skills`.
        raw_keyword_scores = np.array([keyword_scores.get(skill, 0.0) for skill in skills])
        by_keywords = _standardize(raw_keyword_scores)
        by_meaning = np.where(rows == _NO_ROW, by_keywords, _standardize(similarity_by_row)[rows])
        blended = _MEANING_SHARE * by_meaning + (1 - _MEANING_SHARE) * by_keywords

        scores = {}
        similarities = {}
        for position in np.argsort(-blended)[:_MAX_CANDIDATES]:
            skill = skills[position]
            row = rows[position]
            if row != _NO_ROW:
                similarities[skill] = float(similarity_by_row[row])
            if skill in keyword_scores or similarities.get(skill, 0) >= _MIN_SIMILARITY:
                scores[skill] = float(blended[position])
        return BlendedScores(scores, similarities)


def _standardize(values: NDArray[Any]) -> NDArray[Any]:
    """Express each value in standard deviations above the mean."""
    # Among a few values, the deviation is made of the very gaps that it should measure: any two unequal values are two
    # deviations apart, however close. So it has a floor, which is in scale with the best value, and which is divided
    # by the count so that it fades as the catalog grows.
    deviation_floor = float(values.max()) / len(values)
    deviation = max(float(values.std()), deviation_floor)
    if deviation == 0:
        deviation = 1
    return np.asarray((values - values.mean()) / deviation)
