"""Scores routing on labelled requests, sums the scores up, and compares them with a baseline. No skill runs.

This is the work of `skillrack eval`. Routing is finding the skill for a request. A label is a request with the skills
that should answer it, and perhaps the arguments to take from it. A baseline is the cases of an earlier run.
"""

from collections import Counter
from dataclasses import asdict
from typing import Any

from skillrack.catalog.catalog import Catalog
from skillrack.search.ask.decide import decide
from skillrack.search.ask.model import Model
from skillrack.search.ask.rules import parameters_of
from skillrack.search.find_skills import DEFAULT_LIMIT
from skillrack.search.index import Index
from skillrack.search.labels import Label, query_key
from skillrack.search.ranking import Ranking
from skillrack.search.trace import RANKS_TRACED, Step, extraction_step, routing_steps
from skillrack.skills.skill import Skill

Case = dict[str, Any]
"""How one label fared, as `score` builds it and `skillrack eval --json` prints it.

"rank" is that of the best expected skill, from 1, or None if none was found. "top" is the first few hits. "checks" says
whether it passed each of the `CHECKS` that bear on it. "trace" has a `Step` for each stage that it reached.
"""

CHECKS = ("hit@1", "hit@5", "confident", "abstained", "extraction")
"""In turn: an expected skill came first; was in the first five; came first beyond doubt; no skill was a clear winner
where none was expected; the arguments were right."""


async def score(label: Label, catalog: Catalog, index: Index, model: Model | None) -> Case:
    """Search for a label's request, take its arguments if the label gives some, and report how each went.

    `model` is the language model that takes the arguments. With None, rules drawn from the skill's schema do.
    """
    ranking = await index.search(catalog, label.query, is_wanted=None, limit=RANKS_TRACED)
    expected = _expected_skills(label, catalog)
    rank = _best_rank(ranking, expected)
    case: Case = {"line": label.line, "query": label.query, "expected": list(label.expected), "rank": rank}

    checks = _routing_checks(label, ranking, rank)
    steps = routing_steps(label, catalog, ranking, rank)

    if label.arguments is not None:
        checks["extraction"] = False
        if expected:
            # Arguments are taken for an expected skill, so that a routing fault is not counted twice.
            skill = ranking.hits[rank - 1].skill if rank else expected[0]
            case["extraction"] = await _compare_arguments(label.query, label.arguments, skill, model)
            step = extraction_step(case["extraction"])
            checks["extraction"] = step.ok
            steps.append(step)

    top = []
    for hit in ranking.hits[:DEFAULT_LIMIT]:
        top.append({"name": hit.skill.name, **hit.to_json()})
    return {
        **case,
        "top": top,
        "confident": ranking.verdict == "clear",
        "is_example": _is_example(label.query, expected, index),
        "checks": checks,
        "failed_at": _first_failed_stage(steps),
        "trace": [asdict(step) for step in steps],
    }


def _expected_skills(label: Label, catalog: Catalog) -> list[Skill]:
    """Return those of a label's expected skills that are loaded."""
    skills = []
    for name in label.expected:
        skill = catalog.find(name)
        if skill:
            skills.append(skill)
    return skills


def _best_rank(ranking: Ranking, expected: list[Skill]) -> int | None:
    for rank, hit in enumerate(ranking.hits, start=1):
        if hit.skill in expected:
            return rank
    return None


def _routing_checks(label: Label, ranking: Ranking, rank: int | None) -> dict[str, bool]:
    is_clear = ranking.verdict == "clear"
    if not label.expected:
        return {"abstained": not is_clear}
    return {
        "hit@1": rank == 1,
        "hit@5": rank is not None and rank <= DEFAULT_LIMIT,
        "confident": rank == 1 and is_clear,
    }


def _first_failed_stage(steps: list[Step]) -> str | None:
    for step in steps:
        if not step.ok:
            return step.stage
    return None


def _is_example(query: str, expected: list[Skill], index: Index) -> bool:
    """Return whether the index has this very request as an example of an expected skill, which makes it easy."""
    key = query_key(query)
    for skill in expected:
        for example in (*skill.manifest.examples, *index.learned.get(skill.name, ())):
            if query_key(example) == key:
                return True
    return False


async def _compare_arguments(query: str, labelled: dict[str, Any], skill: Skill, model: Model | None) -> dict[str, Any]:
    """Take a skill's arguments from a request, and name those that are right, missed or wrong.

    Leaving a default out counts the same as giving it. In the result, "by" is "model" or "rules", and "trouble" says
    why the model's answer was not used, if it was not.
    """
    decision = await decide(query, offered=[skill], clear=skill, model=model)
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


def summary(cases: list[Case]) -> dict[str, Any]:
    """Sum cases up: how often each check passed, how arguments fared, and which skills were confused.

    A check's rate is None where no case bears on it.
    """
    rates: dict[str, float | None] = dict.fromkeys(CHECKS)
    counts = {}
    for check in CHECKS:
        outcomes = [case["checks"][check] for case in cases if check in case["checks"]]
        passed = sum(outcomes)
        counts[check] = {"passed": passed, "of": len(outcomes)}
        if outcomes:
            rates[check] = round(passed / len(outcomes), 4)
    return {**rates, "counts": counts, "arguments": _count_arguments(cases), "confusions": _confusions(cases)}


def _count_arguments(cases: list[Case]) -> dict[str, int]:
    counts = {"right": 0, "missed": 0, "wrong": 0}
    for case in cases:
        if "extraction" in case:
            for outcome in counts:
                counts[outcome] += len(case["extraction"][outcome])
    return counts


def _confusions(cases: list[Case]) -> list[dict[str, Any]]:
    """List which skill wrongly came first in place of which, with the most frequent pair first."""
    pairs: Counter[tuple[str, str]] = Counter()
    for case in cases:
        checks = case["checks"]
        is_right = checks.get("hit@1") or checks.get("abstained")
        if case["top"] and not is_right:
            expected = " or ".join(case["expected"])
            pairs[expected, case["top"][0]["name"]] += 1

    confusions = []
    for (expected, got), count in pairs.most_common():
        confusions.append({"expected": expected or None, "got": got, "count": count})
    return confusions


def regressions(cases: list[Case], baseline: list[Case]) -> list[dict[str, Any]] | None:
    """List the cases that fail a check which they passed in the baseline. Return None if no case is in both.

    They are compared one by one, since a gain elsewhere does not help whoever made this request.
    """
    old_by_label = {_label_key(case): case["checks"] for case in baseline}
    old_by_query = {query: checks for (query, _), checks in old_by_label.items()}

    found = []
    has_shared_case = False
    for case in cases:
        old_checks = old_by_label.get(_label_key(case))
        if old_checks is None:  # Its skill may have been renamed.
            old_checks = old_by_query.get(query_key(case["query"]))
        if old_checks is None:
            continue
        has_shared_case = True
        lost = _lost_checks(old_checks, case["checks"])
        if lost:
            found.append({"line": case["line"], "query": case["query"], "lost": lost})

    if not has_shared_case:
        return None
    return found


def _label_key(case: Case) -> tuple[str, frozenset[str]]:
    return query_key(case["query"]), frozenset(case["expected"])


def _lost_checks(old: dict[str, bool], new: dict[str, bool]) -> list[str]:
    return [check for check, passes in new.items() if old.get(check) and not passes]
