"""Prints the report of `skillrack replay` as text.

The report is the object that --json prints:

- calls: each recorded call, with a `verdict` on its replay, such as "same" or "now_fails". One with another result has
  a `diff`. One with a new `error` has what it `was` before. One that could not be replayed has a `reason`.
- counts: the number of calls with each verdict.
- executed: whether the skill really ran. If not, the calls were only validated.
- saved: only with --save. The `file` that test cases were added to, and the number of `cases`.
"""

from collections import Counter
from typing import Any

from skillrack import jsontext
from skillrack.cli.output import print_text
from skillrack.skills.skill import Skill

_MAX_VALUE_CHARS = 300


def print_report(report: dict[str, Any], skill: Skill) -> None:
    """Print each call whose outcome has changed, and then the totals."""
    calls = report["calls"]
    for call in calls:
        if "diff" in call or "error" in call:
            _print_change(call)
    _print_totals(report, skill)
    _print_why_not_replayable(calls)
    if calls and not report["executed"]:
        print_text("It is not read_only, so the calls were only validated. --repeat-side-effects runs them.")
    if "saved" in report:
        _print_saved(report["saved"], skill)


def _print_change(call: dict[str, Any]) -> None:
    """Print a call like a diff: what was recorded after a minus, and what it gives now after a plus."""
    verdict = call["verdict"].replace("_", " ")
    print_text(f"{call['call_id'][:8]} {verdict}: {_short_json(call['arguments'])}")
    if "error" in call:
        error = call["error"]
        indented_message = error["message"].replace("\n", "\n    ")
        print_text(f"  - {call['was']}\n  + {error['code']}: {indented_message}")
    for difference in call.get("diff", ()):
        if "before" in difference:
            print_text(f"  - {difference['path']}: {_short_json(difference['before'])}")
        if "after" in difference:
            print_text(f"  + {difference['path']}: {_short_json(difference['after'])}")


def _print_totals(report: dict[str, Any], skill: Skill) -> None:
    parts = []
    for verdict, count in report["counts"].items():
        if count:
            parts.append(f"{count} {verdict.replace('_', ' ')}")
    totals = ", ".join(parts) or "nothing to replay"
    print_text(f"{len(report['calls'])} recorded calls against {skill.name} {skill.version}: {totals}.")


def _print_why_not_replayable(calls: list[dict[str, Any]]) -> None:
    reasons = Counter(call["reason"] for call in calls if "reason" in call)
    if reasons:
        parts = [f"{count} {reason}" for reason, count in reasons.items()]
        print_text(f"Not replayable: {', '.join(parts)}.")


def _print_saved(saved: dict[str, Any], skill: Skill) -> None:
    message = f"Added {saved['cases']} cases to {saved['file']}."
    if not skill.manifest.read_only:
        message += " `skillrack test` will run them, side effects and all."
    print_text(message)


def _short_json(value: object) -> str:
    text = jsontext.encode(value, max_depth=999)  # In effect no limit, since the value is only shown.
    if len(text) > _MAX_VALUE_CHARS:
        return text[:_MAX_VALUE_CHARS] + "…"
    return text
