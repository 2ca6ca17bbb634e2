"""Follows a labelled request through the stages of routing, to say at which one it went wrong.

A label is a request with the skills that should answer it. `skillrack eval` reports these steps for each label.
The stages are catalog (the skill is loaded), search (it is found), ranking (it is first), confidence (it stands out)
and extraction (its arguments are right). With routing in stages, classify, load and ask stand for the middle three.
"""

from dataclasses import dataclass
from typing import Any

from skillrack.catalog.catalog import Catalog
from skillrack.problems import did_you_mean
from skillrack.search.ask.staged import StagedRoute
from skillrack.search.ask.usage import Usage
from skillrack.search.labels import Label
from skillrack.search.ranking import Hit, Ranking
from skillrack.skills.skill import Skill

RANKS_TRACED = 100
"""How many hits the search is asked for. An expected skill that ranks lower counts as not found."""
_NAMES_SHOWN = 3


@dataclass(frozen=True)
class Step:
    """How one stage went."""

    stage: str
    ok: bool
    detail: str


def catalog_step(label: Label, expected: list[Skill], catalog: Catalog) -> Step:
    """Trace whether any of a label's skills can be found at all. `expected` are those that can."""
    if expected:
        return Step("catalog", ok=True, detail="loaded")
    return Step("catalog", ok=False, detail=_why_missing(label.expected[0], catalog))


def staged_steps(route: StagedRoute, usage: dict[str, Usage], expected: list[Skill]) -> list[Step]:
    """Trace routing by a model in stages. With no expected skill, the model must choose none."""
    chosen = route.decision.skill
    is_right = chosen in expected if expected else chosen is None
    is_shortlisted = not expected or any(skill in expected for skill in route.shortlist)
    ok_by_stage = {"classify": is_shortlisted, "load": is_right or not is_shortlisted, "ask": True}
    return [Step(stage, ok_by_stage[stage], detail) for stage, detail in route.describe(usage).items()]


def search_steps(label: Label, ranking: Ranking, rank: int | None) -> list[Step]:
    """Trace the search for a request, as far as the first stage that fails.

    `rank` is that of the best expected skill, counted from 1, or None if none was found.
    """
    if not label.expected:
        return [_abstention_step(ranking)]
    if rank is None:
        detail = "nothing in it matches"
        if len(ranking.hits) >= RANKS_TRACED:
            detail = f"not among the first {RANKS_TRACED}"
        return [Step("search", ok=False, detail=detail)]
    steps = [Step("search", ok=True, detail=_explain_score(ranking.hits[rank - 1]))]

    if rank > 1:
        return [*steps, Step("ranking", ok=False, detail=f"at {rank}; {_explain_score(ranking.hits[0])}")]
    steps.append(Step("ranking", ok=True, detail="first"))

    return [*steps, _confidence_step(ranking)]


def extraction_step(extraction: dict[str, Any]) -> Step:
    """Trace the taking of arguments.

    `extraction` has their names under "missed" and "wrong", and under "by" what took them: "model" or "rules".
    """
    faults = []
    for outcome in ("missed", "wrong"):
        if extraction[outcome]:
            faults.append(f"{outcome} {', '.join(extraction[outcome])}")
    result = "; ".join(faults) or "right"
    return Step("extraction", ok=not faults, detail=f"by {extraction['by']}: {result}")


def _abstention_step(ranking: Ranking) -> Step:
    """Trace a request for which no skill should fire."""
    names = ", ".join(hit.skill.name for hit in ranking.hits[:_NAMES_SHOWN]) or "no match"
    return Step("confidence", ok=ranking.verdict != "clear", detail=f"{ranking.verdict}: {names}")


def _confidence_step(ranking: Ranking) -> Step:
    if ranking.verdict_from_history == "weak":
        return Step("confidence", ok=False, detail="it may be a follow-up, or a new request")
    if ranking.verdict == "close":
        rivals = ", ".join(hit.skill.name for hit in ranking.rivals[1:_NAMES_SHOWN])
        return Step("confidence", ok=False, detail=f"too close to {rivals}")
    if ranking.verdict == "weak":
        return Step("confidence", ok=False, detail="the match is weak")
    return Step("confidence", ok=True, detail="clear")


def _why_missing(name: str, catalog: Catalog) -> str:
    titled = catalog.titled(name)
    if len(titled) > 1:
        return f'"{name}" is the title of {" and ".join(skill.name for skill in titled)}. Give the name of one.'
    if titled or catalog.find(name):
        return f'"{name}" is hidden from the model by disable-model-invocation.'
    for problem in catalog.problems:
        if problem.skill == name:
            return f'There is no skill "{name}". It failed to load: {problem}'
    return f'There is no skill "{name}". {did_you_mean(name, catalog.visible)}'


def _explain_score(hit: Hit) -> str:
    return f"{hit.skill.name} scores {hit.score:.2f}: {hit.reasons()}"
