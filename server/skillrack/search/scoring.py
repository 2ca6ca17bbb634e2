"""Scores routing on labelled requests, and says at which stage each went wrong. No skill runs."""

from collections import Counter
from typing import Any

from skillrack.catalog.catalog import Catalog
from skillrack.problems import did_you_mean
from skillrack.search.ask.decide import decide
from skillrack.search.ask.model import Model
from skillrack.search.ask.rules import parameters_of
from skillrack.search.find_skills import CARDS
from skillrack.search.index import Index
from skillrack.search.labels import Label, query_key
from skillrack.search.ranking import Ranking
from skillrack.skills.skill import Skill

Case = dict[str, Any]

CHECKS = ("hit@1", "hit@5", "confident", "abstained", "extraction")
_RANKS_TRACED = 100


async def score(label: Label, catalog: Catalog, index: Index, model: Model | None) -> Case:
    ranking = await index.search(catalog, label.query, None, _RANKS_TRACED)
    names = [hit.skill.name for hit in ranking.hits]
    expected = list(filter(None, map(catalog.find, label.expected)))
    rank = next((at for at, hit in enumerate(ranking.hits, 1) if hit.skill in expected), None)
    if label.expected:
        checks = {"hit@1": rank == 1, "hit@5": rank is not None and rank <= CARDS}
        checks["confident"] = rank == 1 and ranking.verdict == "clear"
        trace = _routing_trace(label, catalog, ranking, rank)
    else:
        checks = {"abstained": ranking.verdict != "clear"}
        trace = [_step("confidence", checks["abstained"], f"{ranking.verdict}: {', '.join(names[:3]) or 'no match'}")]
    case: Case = {"line": label.line, "query": label.query, "expected": list(label.expected), "rank": rank}
    if label.arguments is not None:
        checks["extraction"] = False
        if expected:
            case["extraction"] = found = await _extraction(
                label, ranking.hits[rank - 1].skill if rank else expected[0], model
            )
            checks["extraction"] = not (found["missed"] or found["wrong"])
            faults = [f"{kind} {', '.join(found[kind])}" for kind in ("missed", "wrong") if found[kind]]
            trace.append(_step("extraction", checks["extraction"], f"by {found['by']}: {'; '.join(faults) or 'right'}"))
    taught = (text for each in expected for text in (*each.manifest.examples, *index.learned.get(each.name, ())))
    return case | {
        "top": [{"name": hit.skill.name, **hit.to_json()} for hit in ranking.hits[:CARDS]],
        "confident": ranking.verdict == "clear",
        "is_example": query_key(label.query) in map(query_key, taught),
        "checks": checks,
        "failed_at": next((step["stage"] for step in trace if not step["ok"]), None),
        "trace": trace,
    }


def _step(stage: str, is_ok: bool, detail: str) -> dict[str, Any]:
    return {"stage": stage, "ok": is_ok, "detail": detail}


def _routing_trace(label: Label, catalog: Catalog, ranking: Ranking, rank: int | None) -> list[dict[str, Any]]:
    if not any(map(catalog.find, label.expected)):
        name = label.expected[0]
        why = next((f"It failed to load: {each}" for each in catalog.problems if each.skill == name), None)
        return [_step("catalog", False, f'There is no skill "{name}". {why or did_you_mean(name, catalog.skills)}')]
    trace = [_step("catalog", True, "loaded")]
    if rank is None:
        detail = (
            f"not among the first {_RANKS_TRACED}" if len(ranking.hits) >= _RANKS_TRACED else "nothing in it matches"
        )
        return [*trace, _step("search", False, detail)]
    first, own = ranking.hits[0], ranking.hits[rank - 1]
    trace.append(_step("search", True, f"{own.skill.name} scores {own.score:.2f}: {own.reasons()}"))
    if rank > 1:
        return [
            *trace,
            _step("ranking", False, f"at {rank}; {first.skill.name} scores {first.score:.2f}: {first.reasons()}"),
        ]
    rivals = ", ".join(hit.skill.name for hit in ranking.rivals[1:3])
    doubt = {"close": f"too close to {rivals}", "weak": "the match is weak"}.get(ranking.verdict)
    return [*trace, _step("ranking", True, "first"), _step("confidence", not doubt, doubt or "clear")]


async def _extraction(label: Label, skill: Skill, model: Model | None) -> dict[str, Any]:
    """For the expected skill, so that a routing fault is not counted twice. Leaving a default out is as giving it."""
    decision = await decide(label.query, [skill], skill, model)
    defaults = {each.name: each.node["default"] for each in parameters_of(skill.parameters) if "default" in each.node}
    wanted, got = defaults | (label.arguments or {}), defaults | decision.arguments
    differing = [name for name in {**wanted, **got} if wanted.get(name) != got.get(name)]
    return {
        "by": decision.by,
        "trouble": decision.trouble,
        "arguments": decision.arguments,
        "right": [name for name in label.arguments or () if name not in differing],
        "missed": [name for name in differing if name not in decision.arguments],
        "wrong": [name for name in differing if name in decision.arguments],
    }


def summary(cases: list[Case]) -> dict[str, Any]:
    """A rate is None where no case bears on it."""
    outcomes = {check: [case["checks"][check] for case in cases if check in case["checks"]] for check in CHECKS}
    confused = Counter(
        (" or ".join(case["expected"]), case["top"][0]["name"])
        for case in cases
        if case["top"] and not case["checks"].get("hit@1", case["checks"].get("abstained"))
    )
    extracted = [case["extraction"] for case in cases if "extraction" in case]
    return {
        **{check: round(sum(each) / len(each), 4) if each else None for check, each in outcomes.items()},
        "counts": {check: {"passed": sum(each), "of": len(each)} for check, each in outcomes.items()},
        "arguments": {kind: sum(len(each[kind]) for each in extracted) for kind in ("right", "missed", "wrong")},
        "confusions": [
            {"expected": expected or None, "got": got, "count": count}
            for (expected, got), count in confused.most_common()
        ],
    }


def regressions(cases: list[Case], baseline: list[Case]) -> list[dict[str, Any]] | None:
    """Case by case, since a gain elsewhere does not help whoever made this request. None if no case is shared."""
    before = {_key(case): case["checks"] for case in baseline}
    by_query = {query: checks for (query, _), checks in before.items()}  # For a case whose skill has been renamed.
    paired = ((case, before.get(_key(case), by_query.get(query_key(case["query"])))) for case in cases)
    shared = [(case, old) for case, old in paired if old is not None]
    lost = [
        (case, [name for name, is_ok in case["checks"].items() if old.get(name) and not is_ok]) for case, old in shared
    ]
    return (
        [{"line": case["line"], "query": case["query"], "lost": names} for case, names in lost if names]
        if shared
        else None
    )


def _key(case: Case) -> tuple[str, frozenset[str]]:
    return query_key(case["query"]), frozenset(case["expected"])
