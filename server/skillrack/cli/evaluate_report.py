"""Prints the report of `skillrack eval` as text. The report is the object that --json prints."""

from typing import Any

from skillrack.cli.output import print_table, print_text, short_query

_MAX_SHOWN = 20


def print_report(report: dict[str, Any], *, trace: bool) -> None:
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
    _print_caveats(report["cases"])
    _print_changes_since_baseline(report)


def _print_failed_cases(report: dict[str, Any]) -> None:
    """Print the first failed cases, each with only the stages that failed. Regressions come first."""
    regressed_lines = {regression["line"] for regression in report["regressions"]}
    failed_cases = [case for case in report["cases"] if case["failed_at"]]
    failed_cases.sort(key=lambda case: case["line"] not in regressed_lines)
    for case in failed_cases[:_MAX_SHOWN]:
        failed_stages = [stage for stage in case["trace"] if not stage["ok"]]
        _print_case(case, failed_stages)
    if len(failed_cases) > _MAX_SHOWN:
        print_text(f"And {len(failed_cases) - _MAX_SHOWN} more. --trace shows all.")


def _print_case(case: dict[str, Any], stages: list[dict[str, Any]]) -> None:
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


def _print_scores(report: dict[str, Any]) -> None:
    for check, count in report["counts"].items():
        if count["of"]:
            print_text(f"{check}: {report[check]:.1%} ({count['passed']} of {count['of']})")
    if report["extraction"] is not None:
        arguments = report["arguments"]
        print_text(f"arguments: {arguments['right']} right, {arguments['missed']} missed, {arguments['wrong']} wrong")


def _print_caveats(cases: list[dict[str, Any]]) -> None:
    """Print what makes the scores mean less than they seem to."""
    model_failures = []
    for case in cases:
        failure = case.get("extraction", {}).get("trouble")
        if failure:
            model_failures.append(failure)
    if model_failures:
        count = len(model_failures)
        print_text(f"The model was of no use in {count} of the cases, where rules stood in: {model_failures[0]}.")

    example_count = sum(case["is_example"] for case in cases)
    if example_count:
        print_text(f"Examples in the index, which flatter the score: {example_count} of the cases.")


def _print_changes_since_baseline(report: dict[str, Any]) -> None:
    if report["removed"]:
        print_text(f"Cases in the baseline that are no longer in the file: {report['removed']}.")
    for regression in report["regressions"]:
        print_text(f"Regression on line {regression['line']}: lost {', '.join(regression['lost'])}.")
