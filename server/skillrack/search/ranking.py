"""The answer to a search for skills, and whether it can be acted on without asking the user."""

import math
from dataclasses import dataclass
from typing import Any, Literal

from skillrack.skills.skill import Skill

Verdict = Literal["clear", "close", "weak", "none"]
"""One skill stands out; several fit about as well; the best fits poorly; or nothing matches."""

# These were tuned on public sets of labelled requests, by the method in docs/figures.md.
_KEYWORD_LEAD = 1.5  # A clear winner has this many times the next score.
_SEMANTIC_LEAD = 1.2  # A clear winner is this many standard deviations above the next score.
_KEYWORD_FIT = 0.35  # By keywords alone, a hit fits if it covers this share of the request.
_SEMANTIC_FIT = 0.4  # By meaning, it fits if its similarity, with some credit for keywords, reaches this.
_KEYWORDS_IN_SEMANTIC_FIT = 0.25
_NAME_BONUS = 2
# The semantic lead is needed in full among this many skills or more. It shrinks with fewer, down to a small catalog.
_LARGE_CATALOG = 100
_SMALL_CATALOG = 8

_KEYWORD_ABOUT_EQUAL = 0.8  # A score is about equal to the best if it is this share of it.

_MAX_WORDS_SHOWN = 8
_MAX_SKILLS_OFFERED = 3


@dataclass(frozen=True)
class WordMatch:
    """What one word of the request gave to a skill's keyword score."""

    word: str
    field: str
    """Where the skill has the word: "description" or "examples"."""
    points: float


@dataclass(frozen=True)
class Hit:
    """A skill that a search found, with the reasons for its rank."""

    skill: Skill
    score: float
    words: list[WordMatch]
    coverage: float
    """The share of the request's significant words that the skill has."""
    similarity: float | None = None
    """How alike the request and the skill are in meaning, if they were compared."""
    is_named: bool = False
    """Whether the request is exactly the skill's name or title."""
    name_share: float = 0.0
    """The share of the significant words in the skill's name, or in its title, that the request has."""

    @property
    def fits(self) -> bool:
        """Whether it matches the request well in itself. Even the first hit may not."""
        # Much of a request is argument values, which no skill has words for, so coverage runs low. To make up for
        # that, it is raised where the request has words of the skill's name.
        keyword_fit = self.coverage * (1 + _NAME_BONUS * self.name_share)
        if self.similarity is None:
            return keyword_fit >= _KEYWORD_FIT
        return self.similarity + _KEYWORDS_IN_SEMANTIC_FIT * keyword_fit >= _SEMANTIC_FIT

    def to_json(self) -> dict[str, Any]:
        words = []
        for match in self.words:
            words.append({"word": match.word, "in": match.field, "points": round(match.points, 3)})
        similarity = None
        if self.similarity is not None:
            similarity = round(self.similarity, 3)
        return {
            "score": round(self.score, 3),
            "words": words,
            "coverage": round(self.coverage, 3),
            "similarity": similarity,
            "priority": self.skill.manifest.priority,
            "named": self.is_named,
        }

    def reasons(self) -> str:
        """Say in one line why the skill has its rank."""
        reasons = []
        if self.is_named:
            reasons.append("its exact name")
        if self.similarity is not None:
            reasons.append(f"similarity {self.similarity:.2f}")
        if self.skill.manifest.priority:
            reasons.append(f"priority {self.skill.manifest.priority:g}")
        for match in self.words[:_MAX_WORDS_SHOWN]:
            reason = f"{match.word} {match.points:.2f}"
            if match.field == "examples":
                reason += " (examples)"
            reasons.append(reason)
        return ", ".join(reasons)


@dataclass(frozen=True)
class Ranking:
    """The skills that a search found, and how sure it is of the first."""

    hits: list[Hit]
    """Best first. There is a second, if any, even when only one was asked for."""
    is_semantic: bool
    """Whether the scores blend meaning with keywords. They are then in standard deviations above the mean skill."""
    compared: int = _LARGE_CATALOG
    """How many skills were compared by meaning."""
    verdict_from_history: Verdict | None = None
    """Set if the first hit is that of an earlier request, which this one follows up. Its score is then that one's."""

    @property
    def verdict(self) -> Verdict:
        if self.verdict_from_history:
            return self.verdict_from_history
        if not self.hits:
            return "none"
        best = self.hits[0]
        if best.is_named:
            return "clear"
        if not best.fits:
            return "weak"
        if len(self.rivals) > 1:
            return "close"
        return "clear"

    @property
    def rivals(self) -> list[Hit]:
        """The best hit, and those too close to it to rule out."""
        threshold = self._rival_score
        return [hit for hit in self.hits if hit.score > threshold]

    @property
    def about_equal_score(self) -> float:
        """The lowest score that is about equal to the best hit's.

        By meaning, any rival's is, since even two skills that differ only in name score well apart.
        """
        if self.is_semantic:
            return self._rival_score
        return self.hits[0].score * _KEYWORD_ABOUT_EQUAL

    @property
    def _rival_score(self) -> float:
        """The score that a hit must pass to keep the best from being a clear winner."""
        best_score = self.hits[0].score
        if not self.is_semantic:
            return best_score / _KEYWORD_LEAD
        # Among few skills, none can stand many deviations above the rest, so a smaller lead will do.
        catalog_size = max(self.compared, _SMALL_CATALOG)
        scale = min(math.log(catalog_size, _LARGE_CATALOG), 1)
        return best_score - _SEMANTIC_LEAD * scale

    @property
    def question(self) -> str | None:
        """What a model should ask the user, unless the verdict is clear."""
        verdict = self.verdict
        if verdict == "none":
            return "No skill fits. Ask the user what they want done, in other words, or offer the categories."
        if verdict == "weak":
            return (
                f"No skill fits well. Unless one of these plainly does, ask the user whether they mean "
                f"{_offer(self.hits)}, or something else."
            )
        if verdict == "close":
            return f"These fit about as well. Ask the user which they mean: {_offer(self.rivals)}."
        return None


def _offer(hits: list[Hit]) -> str:
    """Name the first few hits as alternatives, each with its headline."""
    choices = []
    for hit in hits[:_MAX_SKILLS_OFFERED]:
        headline = hit.skill.headline.rstrip(".。")
        choices.append(f"{hit.skill.name} ({headline})")
    return " or ".join(choices)
