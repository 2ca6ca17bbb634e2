"""Sums up the cases that `skillrack eval` has scored, and compares them with a baseline: those of an earlier run."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from skillrack.search.ask.usage import Usage
from skillrack.search.labels import query_key
from skillrack.search.scoring import CHECKS, Case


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
    return {
        **rates,
        "counts": counts,
        "arguments": _count_arguments(cases),
        "confusions": _confusions(cases),
        "tokens": _count_tokens(cases),
    }


def _count_tokens(cases: list[Case]) -> dict[str, Any]:
    """Add up the tokens that a model used, by stage and under "total". Without a model there are no keys."""
    by_stage: dict[str, Usage] = {}
    for case in cases:
        for stage, used in case["tokens"].items():
            by_stage[stage] = by_stage.get(stage, Usage()) + Usage(**used)
    if by_stage:
        by_stage["total"] = sum(by_stage.values(), start=Usage())
    return {stage: asdict(used) for stage, used in by_stage.items()}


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
    old_by_query = {request: checks for (request, _), checks in old_by_label.items()}

    found = []
    has_shared_case = False
    for case in cases:
        old_checks = old_by_label.get(_label_key(case))
        if old_checks is None:  # Its skill may have been renamed.
            old_checks = old_by_query.get(request_key(case))
        if old_checks is None:  # Its history may have been added.
            old_checks = old_by_query.get((query_key(case["query"]), ""))
        if old_checks is None:
            continue
        has_shared_case = True
        lost = _lost_checks(old_checks, case["checks"])
        if lost:
            found.append({"line": case["line"], "query": case["query"], "lost": lost})

    if not has_shared_case:
        return None
    return found


def request_key(case: Case) -> tuple[str, str]:
    """Return what tells a case's request from others. "And A-1003?" is another request after another history."""
    return query_key(case["query"]), case.get("history", "")


def _label_key(case: Case) -> tuple[tuple[str, str], frozenset[str]]:
    return request_key(case), frozenset(case["expected"])


def _lost_checks(old: dict[str, bool], new: dict[str, bool]) -> list[str]:
    return [check for check, passes in new.items() if old.get(check) and not passes]
