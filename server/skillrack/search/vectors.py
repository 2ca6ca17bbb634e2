"""Skills' vectors, kept on disk by model and text. Importing this needs the `semantic` extra."""

import hashlib
import os
import sqlite3
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skillrack.files import make_private_folder
from skillrack.search import texts
from skillrack.search.embedder import Embedder, Vector, unit
from skillrack.skills.skill import Skill

_EXAMPLES_WEIGHT = 2
_KEPT_DAYS = 30
_CANDIDATES = 1001


class Cache:
    def __init__(self, embedder: Embedder, state: str) -> None:
        make_private_folder(state)
        self._embedder = embedder
        self._database = sqlite3.connect(os.path.join(state, "vectors.sqlite"), timeout=60)
        self._today = int(time.time() // 86_400)
        self._unsaved: list[tuple[bytes, bytes, int]] = []
        self._database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB, used INTEGER)")

    def vector(self, skill: Skill, examples: Sequence[str]) -> Vector:
        purpose = texts.purpose(skill)
        vector = unit(self._of(purpose) + self._of(f"{purpose} {texts.details(skill)}".strip()))
        if examples:
            vector = unit(vector + _EXAMPLES_WEIGHT * np.mean([self._of(text) for text in examples], axis=0))
        if len(self._unsaved) > 100:
            self._save()
        return vector

    def close(self) -> None:
        self._save()
        with self._database:
            self._database.execute("DELETE FROM vectors WHERE used < ?", (self._today - _KEPT_DAYS,))
        self._database.close()

    def _of(self, text: str) -> Vector:
        key = hashlib.sha256(self._embedder.identity + text.encode("utf-8", "replace")).digest()
        rows = [row[1:] for row in self._unsaved if row[0] == key]
        rows = rows or self._database.execute("SELECT vector, used FROM vectors WHERE key = ?", (key,)).fetchall()
        vector = np.frombuffer(rows[0][0], np.float32) if rows else self._embedder.embed(text)
        if not rows or rows[0][1] != self._today:
            self._unsaved.append((key, vector.tobytes(), self._today))
        return vector

    def _save(self) -> None:
        with self._database:  # In one short turn, since other servers share the file.
            self._database.executemany("REPLACE INTO vectors VALUES (?, ?, ?)", self._unsaved)
        self._unsaved.clear()


class Space:
    """The vectors of one moment."""

    def __init__(self, embedder: Embedder, vectors: Mapping[Skill, Vector]) -> None:
        self.embedder = embedder
        self.rows = {skill: row for row, skill in enumerate(vectors)}
        self._matrix = np.array(list(vectors.values()))

    def fuse(
        self, query: str, keyword_scores: Mapping[Skill, float], share: float, among: Sequence[Skill]
    ) -> tuple[dict[Skill, float], dict[Skill, float]]:
        """Scores and similarities for the best of `among`. One that has no vector yet goes by its words.

        A score is in standard deviations above the mean skill, with `share` of it from meaning.
        """
        rows = np.array([self.rows.get(skill, -1) for skill in among])
        every = self._matrix @ self.embedder.embed(query)
        words = np.array([keyword_scores.get(skill, 0.0) for skill in among])
        by_words = _deviations(words)
        by_meaning = np.where(rows < 0, by_words, _deviations(every)[rows])
        scores = share * by_meaning + (1 - share) * by_words
        best = np.argsort(-scores)[:_CANDIDATES]
        return (
            {among[at]: float(scores[at]) for at in best},
            {among[at]: float(every[rows[at]]) for at in best if rows[at] >= 0},
        )


def _deviations(values: NDArray[Any]) -> NDArray[Any]:
    # Without the floor, two skills would always be two deviations apart, however alike.
    spread = max(float(values.std()), float(values.max()) / len(values))
    return np.asarray((values - values.mean()) / (spread or 1))
