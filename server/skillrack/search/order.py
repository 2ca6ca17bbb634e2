"""Puts scored skills in order: by score, and by `priority` among those that match about equally."""

import heapq
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import islice

from skillrack.search.ranking import Hit, Ranking
from skillrack.skills.skill import Skill

_SCORE_DIGITS = 6  # Scores that agree this far are tied.
_SCORE_TOLERANCE = 1e-6  # The most by which tied scores can differ.


def best(scores: Mapping[Skill, float], candidates: list[Skill], count: int) -> list[Skill]:
    """Return the candidates with the highest scores. Ties go by priority, and then by name."""

    def sort_key(skill: Skill) -> tuple[float, float, str]:
        return -round(scores[skill], _SCORE_DIGITS), -skill.manifest.priority, skill.name

    # The bare scores narrow the field first, since making a sort key for each of thousands of skills is slow.
    top_scores = heapq.nlargest(count, [scores[skill] for skill in candidates])
    threshold = min(top_scores, default=0) - _SCORE_TOLERANCE
    contenders = [skill for skill in candidates if scores[skill] >= threshold]
    return heapq.nsmallest(count, contenders, key=sort_key)


def preferred(ranking: Ranking, scores: Mapping[Skill, float], candidates: list[Skill]) -> list[Skill]:
    """Return the candidates that score about as well as the best hit and have more priority, highest first."""
    min_score = ranking.about_equal_score
    min_priority = ranking.hits[0].skill.manifest.priority
    skills = [skill for skill in candidates if scores[skill] >= min_score and skill.manifest.priority > min_priority]
    return sorted(skills, key=lambda skill: (-skill.manifest.priority, -scores[skill], skill.name))


def good_matches(hits: Iterable[Hit], top_hit: Hit, count: int) -> list[Hit]:
    """Return the first hits that fit the request, or at least have as much of it as the best does.

    A score alone can be high for a poor match, such as a short description that repeats one word of the request.
    """
    good = (hit for hit in hits if hit.fits or hit.coverage >= top_hit.coverage > 0)
    return list(islice(good, count))


def with_leaders(ranking: Ranking, leaders: list[Hit]) -> Ranking:
    """Return a ranking in which these hits come first."""
    leading_skills = {hit.skill for hit in leaders}
    others = [hit for hit in ranking.hits if hit.skill not in leading_skills]
    return replace(ranking, hits=[*leaders, *others])
