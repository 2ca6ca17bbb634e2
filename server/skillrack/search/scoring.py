"""Scores routing on a labelled request. No skill runs.

This is the work of `skillrack eval`. Routing is finding the skill for a request. A label is a request with the skills
that should answer it, and perhaps the arguments to take from it.
"""

from dataclasses import asdict, dataclass
from typing import Any

from skillrack.catalog.catalog import Catalog
from skillrack.search.ask.decide import Decision, decide
from skillrack.search.ask.endpoint import Unusable
from skillrack.search.ask.follow_up import Context, search_in_context
from skillrack.search.ask.model import Model
from skillrack.search.ask.rules import parameters_of
from skillrack.search.ask.staged import MAX_LISTED, route_in_stages
from skillrack.search.find_skills import DEFAULT_LIMIT
from skillrack.search.history import history_key
from skillrack.search.index import Index
from skillrack.search.labels import Label, query_key
from skillrack.search.ranking import Ranking
from skillrack.search.trace import RANKS_TRACED, Step, catalog_step, extraction_step, search_steps, staged_steps
from skillrack.skills.skill import Skill

Case = dict[str, Any]
"""How one label fared, as `score` builds it and `skillrack eval --json` prints it.

"rank" is that of the best expected skill, from 1, or None if none was found. "top" is the first few hits. "checks" says
whether it passed each of the `CHECKS` that bear on it. "trace" has a `Step` for each stage that it reached.
"tokens" has a `Usage` for each stage that asked a model. Only some cases have these: "history" tells it from cases with
the same request, and "trouble" says why the search stood in for a model that should have routed.
"""

CHECKS = ("hit@1", "hit@5", "confident", "abstained", "extraction")
"""In turn: an expected skill came first; was in the first five; came first beyond doubt; no skill was a clear winner
where none was expected; the arguments were right."""


@dataclass(frozen=True)
class _Routing:
    """How a request was routed: by the search, or by a model in stages."""

    ranked: list[Skill]
    is_confident: bool
    top: list[dict[str, Any]]
    steps: list[Step]
    decision: Decision | None = None
    """The model's choice of a skill with its arguments, if it routed."""


async def score(label: Label, catalog: Catalog, index: Index, model: Model | None) -> Case:
    """Route a label's request, take its arguments if the label gives some, and report how each went.

    `model` is the language model that takes the arguments, and routes too if the config says so. With None, the
    search routes, and rules drawn from the skill's schema take the arguments.
    """
    expected = _expected_skills(label, catalog)
    is_staged = model is not None and model.routes_in_stages
    limit = MAX_LISTED if is_staged else RANKS_TRACED
    context = await search_in_context(label.query, label.history, catalog, index, limit)
    case: Case = {"line": label.line, "query": label.query, "expected": list(label.expected)}
    if label.history:
        case["history"] = history_key(label.history)

    routing = _by_search(label, context.ranking, expected)
    if model and is_staged:
        try:
            routing = await _by_stages(label, context, catalog, model, expected)
        except Unusable as unusable:
            case["trouble"] = str(unusable)
    usage = model.take_usage() if model else {}
    rank = _best_rank(routing.ranked, expected)
    checks = _routing_checks(label, rank, is_confident=routing.is_confident)
    steps = _routing_steps(label, expected, catalog, context, routing)

    if label.arguments is not None:
        checks["extraction"] = False
    if label.arguments is not None and expected:
        # Arguments are taken for an expected skill, so that a routing fault is not counted twice.
        skill = routing.ranked[rank - 1] if rank else expected[0]
        decision = routing.decision
        if not decision or decision.skill is not skill:
            decision = await decide(label.query, [skill], clear=skill, model=model, turns=context.turns)
        case["extraction"] = _compare_arguments(label.arguments, skill, decision)
        steps.append(extraction_step(case["extraction"]))
        checks["extraction"] = steps[-1].ok
    if model:
        for used in model.take_usage().values():
            usage["extraction"] = used

    return {
        **case,
        "rank": rank,
        "top": routing.top,
        "confident": routing.is_confident,
        "is_example": _is_example(label.query, expected, catalog, index),
        "checks": checks,
        "failed_at": _first_failed_stage(steps),
        "trace": [asdict(step) for step in steps],
        "tokens": {stage: asdict(used) for stage, used in usage.items()},
    }


def _by_search(label: Label, ranking: Ranking, expected: list[Skill]) -> _Routing:
    ranked = [hit.skill for hit in ranking.hits]
    top = [{"name": hit.skill.name, **hit.to_json()} for hit in ranking.hits[:DEFAULT_LIMIT]]
    steps = search_steps(label, ranking, _best_rank(ranked, expected))
    return _Routing(ranked, ranking.verdict == "clear", top, steps)


async def _by_stages(label: Label, context: Context, catalog: Catalog, model: Model, expected: list[Skill]) -> _Routing:
    route = await route_in_stages(label.query, context, catalog, model)
    chosen = route.decision.skill
    ranked = sorted(route.shortlist, key=lambda skill: skill is not chosen)
    top = [{"name": skill.name} for skill in ranked]
    return _Routing(ranked, chosen is not None, top, staged_steps(route, model.usage, expected), route.decision)


def _routing_steps(
    label: Label, expected: list[Skill], catalog: Catalog, context: Context, routing: _Routing
) -> list[Step]:
    steps = []
    if label.expected:
        steps.append(catalog_step(label, expected, catalog))
        if not expected:
            return steps
    if label.history:
        steps.append(Step("history", ok=True, detail=context.describe()))
    return steps + routing.steps


def _expected_skills(label: Label, catalog: Catalog) -> list[Skill]:
    """Return those of a label's expected skills that a model can find. A title counts if only one skill has it."""
    skills = []
    for name in label.expected:
        skill = catalog.find(name)
        titled = catalog.titled(name)
        if len(titled) == 1:
            skill = titled[0]
        if skill and not skill.is_hidden:
            skills.append(skill)
    return skills


def _best_rank(ranked: list[Skill], expected: list[Skill]) -> int | None:
    for rank, skill in enumerate(ranked, start=1):
        if skill in expected:
            return rank
    return None


def _routing_checks(label: Label, rank: int | None, *, is_confident: bool) -> dict[str, bool]:
    if not label.expected:
        return {"abstained": not is_confident}
    return {
        "hit@1": rank == 1,
        "hit@5": rank is not None and rank <= DEFAULT_LIMIT,
        "confident": rank == 1 and is_confident,
    }


def _first_failed_stage(steps: list[Step]) -> str | None:
    for step in steps:
        if not step.ok:
            return step.stage
    return None


def _is_example(query: str, expected: list[Skill], catalog: Catalog, index: Index) -> bool:
    """Return whether the index has this very request as an example of an expected skill, which makes it easy."""
    key = query_key(query)
    for skill in expected:
        for example in (*skill.manifest.examples, *index.learned_for(skill, catalog)):
            if query_key(example) == key:
                return True
    return False


def _compare_arguments(labelled: dict[str, Any], skill: Skill, decision: Decision) -> dict[str, Any]:
    """Name the arguments of a decision that are right, missed or wrong.

    Leaving a default out counts the same as giving it. In the result, "by" is "model" or "rules", and "trouble" says
    why the model's answer was not used, if it was not.
    """
    defaults = {}
    for parameter in parameters_of(skill.parameters):
        if "default" in parameter.node:
            defaults[parameter.name] = parameter.node["default"]
    expected = defaults | labelled
    actual = defaults | decision.arguments

    missed = []
    wrong = []
    for name in expected | actual:
        if expected.get(name) == actual.get(name):
            continue
        if name in decision.arguments:
            wrong.append(name)
        else:
            missed.append(name)
    return {
        "by": decision.by,
        "trouble": decision.trouble,
        "arguments": decision.arguments,
        "right": [name for name in labelled if name not in missed + wrong],
        "missed": missed,
        "wrong": wrong,
    }
