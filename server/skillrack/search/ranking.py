"""The answer to a search, and whether it can be acted on without asking."""

import math
from dataclasses import dataclass
from typing import Any, Literal

from skillrack.skills.skill import Skill

Verdict = Literal["clear", "close", "weak", "none"]

# Set on the public sets, by the method in docs/figures.md.
_KEYWORD_LEAD = 1.5  # Times the next score.
_KEYWORD_FIT = 0.35
_FUSED_LEAD = 1.2  # Standard deviations above the next score.
_FUSED_FIT = 0.4
_SMALL_CATALOG, _LARGE_CATALOG = 8, 100
_NAME_BONUS = 2
_WORDS_IN_FUSED_FIT = 0.25


@dataclass(frozen=True)
class Hit:
    skill: Skill
    score: float
    words: list[tuple[str, str, float]]
    """Each word that matched, the field where it did, and its points."""
    coverage: float
    similarity: float | None = None
    is_named: bool = False
    name_share: float = 0.0

    @property
    def fits(self) -> bool:
        """Whether it matches well, whatever the others do. The best of a catalog need not."""
        # Much of a request is arguments, which no skill has words for. A word of the name makes up for them.
        by_words = self.coverage * (1 + _NAME_BONUS * self.name_share)
        if self.similarity is None:
            return by_words >= _KEYWORD_FIT
        return self.similarity + _WORDS_IN_FUSED_FIT * by_words >= _FUSED_FIT

    def to_json(self) -> dict[str, Any]:
        return {
            "score": round(self.score, 3),
            "words": [{"word": word, "in": field, "points": round(points, 3)} for word, field, points in self.words],
            "coverage": round(self.coverage, 3),
            "similarity": self.similarity and round(self.similarity, 3),
            "priority": self.skill.manifest.priority,
            "named": self.is_named,
        }

    def reasons(self) -> str:
        words = [
            f"{word} {points:.2f}{' (examples)' * (field == 'examples')}" for word, field, points in self.words[:8]
        ]
        others = [
            *(["its exact name"] if self.is_named else []),
            *([f"similarity {self.similarity:.2f}"] if self.similarity is not None else []),
            *([f"priority {self.skill.manifest.priority:g}"] if self.skill.manifest.priority else []),
        ]
        return ", ".join(others + words)


@dataclass(frozen=True)
class Ranking:
    hits: list[Hit]
    """Best first. There is a second, if any, even when only one was asked for."""
    is_semantic: bool
    compared: int = _LARGE_CATALOG
    """How many skills were compared by meaning."""

    @property
    def verdict(self) -> Verdict:
        if not self.hits:
            return "none"
        best = self.hits[0]
        if best.is_named:
            return "clear"
        if not best.fits:
            return "weak"
        return "close" if len(self.rivals) > 1 else "clear"

    @property
    def rivals(self) -> list[Hit]:
        """The best, and those too close to it to rule out."""
        best = self.hits[0].score
        # Among few skills, none can stand many deviations above the rest.
        lead = _FUSED_LEAD * min(math.log(max(self.compared, _SMALL_CATALOG), _LARGE_CATALOG), 1)
        floor = best - lead if self.is_semantic else best / _KEYWORD_LEAD
        return [hit for hit in self.hits if hit.score > floor]

    @property
    def question(self) -> str | None:
        """What a model should put to the user."""
        verdict = self.verdict
        if verdict == "none":
            return "No skill fits. Ask the user what they want done, in other words, or offer the categories."
        if verdict == "weak":
            return (
                f"No skill fits well. Unless one of these plainly does, ask the user whether they mean "
                f"{_offer(self.hits[:3])}, or something else."
            )
        if verdict == "close":
            return f"These fit about as well. Ask the user which they mean: {_offer(self.rivals[:3])}."
        return None


def _offer(hits: list[Hit]) -> str:
    return " or ".join(f"{hit.skill.name} ({hit.skill.headline.rstrip('.。')})" for hit in hits)
