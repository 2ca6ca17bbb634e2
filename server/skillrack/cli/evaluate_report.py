"""Prints the report of `skillrack eval` as text.

A case is a request with the skills that should answer it. It is scored by checks, such as "hit@1" (the right skill came
first) and "extraction" (the right arguments were taken from it). The report is the object that --json prints:

- cases: a `Case` for each request.
- counts: for each check, how many cases `passed` it, out `of` how many it applies to.
- each check's own name: that share, or None if it applies to no case.
- arguments: how many arguments were `right`, `missed` and `wrong`.
- confusions: each skill that wrongly came first (`got`), in place of which (`expected`), and how often (`count`).
- tokens: what a language model used (`prompt`, `completion`, and whether `estimated`), by stage and in `total`.
- regressions: the `line` of each case that has `lost` checks, which it passed in the baseline (an earlier, saved run).
- removed: how many of the baseline's requests are no longer among the cases.
"""

from typing import Any

from skillrack.cli.output import print_table, print_text, short_query

Report = dict[str, Any]
Case = dict[str, Any]
"""One scored request. These of its keys are used here:

- line, query, expected: its line in the file, the request, and the skills of which any one is right.
- trace: a `Stage` for each step that it went through, such as search and ranking.
- failed_at: the name of the first stage that failed, or None.
- is_example: whether the search knows this very request as an example of an expected skill.
- trouble: only if a language model should have routed it. It says why the search stood in.
- extraction: only if arguments were taken. Its `trouble` says why the language model's answer was not used, or is None.
"""
Stage = dict[str, Any]
"""The name of a `stage`, whether it went `ok`, and a `detail` in words."""

_MAX_SHOWN = 20


def print_report(report: Report, *, trace: bool) -> None:
    """Print the failed cases, or with `trace` all cases, and then the scores and what changed since the baseline."""
    if trace:
        for case in report["cases"]:
            _print_case(case, case["trace"])
    else:
        _print_failed_cases(report)
    if report["confusions"]:
        print_text()
        _print_confusions(report["confusions"])
    print_text()
    _print_scores(report)
    _print_tokens(report)
    _print_caveats(report["cases"])
    _print_changes_since_baseline(report)


def _print_failed_cases(report: Report) -> None:
    """Print the first failed cases, each with only the stages that failed. Regressions come first."""
    regressed_lines = {regression["line"] for regression in report["regressions"]}
    failed_cases = [case for case in report["cases"] if case["failed_at"]]
    failed_cases.sort(key=lambda case: case["line"] not in regressed_lines)
    for case in failed_cases[:_MAX_SHOWN]:
        failed_stages = [stage for stage in case["trace"] if not stage["ok"]]
        _print_case(case, failed_stages)
    if len(failed_cases) > _MAX_SHOWN:
        print_text(f"And {len(failed_cases) - _MAX_SHOWN} more. --trace shows all.")


def _print_case(case: Case, stages: list[Stage]) -> None:
    expected = " or ".join(case["expected"]) or "none"
    print_text(f"line {case['line']}: {short_query(case['query'])} -> {expected}")
    for stage in stages:
        verdict = "ok" if stage["ok"] else "FAIL"
        print_text(f"  {verdict:4} {stage['stage']}: {stage['detail']}")


def _print_confusions(confusions: list[dict[str, Any]]) -> None:
    """Print which skill was chosen in place of which, and how often."""
    rows = []
    for confusion in confusions[:_MAX_SHOWN]:
        rows.append([confusion["expected"] or "none", confusion["got"], confusion["count"]])
    print_table(["expected", "got", "times"], rows)


def _print_scores(report: Report) -> None:
    for check, count in report["counts"].items():
        if count["of"]:
            print_text(f"{check}: {report[check]:.1%} ({count['passed']} of {count['of']})")
    if report["extraction"] is not None:
        arguments = report["arguments"]
        print_text(f"arguments: {arguments['right']} right, {arguments['missed']} missed, {arguments['wrong']} wrong")


def _print_tokens(report: Report) -> None:
    from skillrack.search.ask.usage import Usage

    for stage, counts in report["tokens"].items():
        used = Usage(**counts)
        mean = (used.prompt + used.completion) / len(report["cases"])
        print_text(f"tokens, {stage}: {used} ({mean:,.0f} a case)")


def _print_caveats(cases: list[Case]) -> None:
    """Print what makes the scores mean less than they seem to."""
    model_failures = []
    for case in cases:
        failure = case.get("trouble") or case.get("extraction", {}).get("trouble")
        if failure:
            model_failures.append(failure)
    if model_failures:
        count = len(model_failures)
        print_text(f"The model was of no use in {count} of the cases, where rules stood in: {model_failures[0]}.")

    example_count = sum(case["is_example"] for case in cases)
    if example_count:
        print_text(f"Examples in the index, which flatter the score: {example_count} of the cases.")


def _print_changes_since_baseline(report: Report) -> None:
    if report["removed"]:
        print_text(f"Cases in the baseline that are no longer in the file: {report['removed']}.")
    for regression in report["regressions"]:
        print_text(f"Regression on line {regression['line']}: lost {', '.join(regression['lost'])}.")
