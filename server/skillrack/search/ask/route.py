"""Takes a request from words to a decision: by the search, or by a model in stages if the config says so."""

from dataclasses import dataclass, replace

from skillrack.catalog.catalog import Catalog
from skillrack.search.ask.decide import Decision, decide
from skillrack.search.ask.endpoint import Unusable
from skillrack.search.ask.follow_up import Context, search_in_context
from skillrack.search.ask.model import Model
from skillrack.search.ask.staged import MAX_LISTED, route_in_stages
from skillrack.search.find_skills import DEFAULT_LIMIT
from skillrack.search.history import History
from skillrack.search.index import Index
from skillrack.skills.skill import Skill


@dataclass(frozen=True)
class Route:
    """Where a request leads."""

    context: Context
    candidates: list[Skill]
    """The skills that the decision was among, best first. The user chooses if it names none."""
    decision: Decision
    trace: dict[str, str]
    """What each stage did, in order."""


async def route_request(message: str, history: History, catalog: Catalog, index: Index, model: Model | None) -> Route:
    """Choose a skill and its arguments. If the model fails, the search and rules stand in."""
    is_staged = model is not None and model.routes_in_stages
    context = await search_in_context(message, history, catalog, index, MAX_LISTED if is_staged else DEFAULT_LIMIT)
    trace = {"history": context.describe()} if history else {}
    if not model or not is_staged:
        return await _by_search(message, context, model, trace)
    try:
        staged = await route_in_stages(message, context, catalog, model)
    except Unusable as unusable:
        route = await _by_search(message, context, model=None, trace=trace)
        return replace(route, decision=replace(route.decision, trouble=str(unusable)))
    return Route(context, staged.shortlist, staged.decision, trace | staged.describe(model.usage))


async def _by_search(message: str, context: Context, model: Model | None, trace: dict[str, str]) -> Route:
    ranking = context.ranking
    candidates = [hit.skill for hit in ranking.hits[:DEFAULT_LIMIT]]
    clear = candidates[0] if ranking.verdict == "clear" else None
    decision = await decide(message, candidates, clear, model, context.turns)

    names = ", ".join(skill.name for skill in candidates) or "no match"
    chosen = decision.skill.name if decision.skill else "none"
    stages = {"search": f"{ranking.verdict}: {names}", "choice": f"{chosen}, by {decision.by}"}
    return Route(context, candidates, decision, trace | stages)
