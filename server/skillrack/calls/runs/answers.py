"""What a client is told of a stored run: its outcome, that it is still running, or one part of its long result."""

import json
from dataclasses import replace
from typing import Any

from skillrack.api.errors import SkillError
from skillrack.calls.outcome import Interim, Outcome
from skillrack.store.run import Run

_AWAITS_APPROVAL = (
    "It waits for a person's approval, which you cannot give. Tell the user. "
    "An approver decides, or the server's operator does, with `skillrack approvals` or `skillrack dashboard --approve`."
)


def outcome_of(run: Run) -> Outcome:
    """What the call answered, or why that cannot be given."""
    if run.status == "running":
        return still_running(run.skill, run.version, run.call_id, run.progress, awaits_approval=run.awaits_approval)
    if run.outcome:
        return Outcome.from_stored(run)
    if run.status == "ended":
        error = SkillError(f"{run.skill} has ended, but its result is no longer kept.", code="unavailable")
    else:
        error = stopped_error(run.skill, was_cancelled=run.status == "cancelled")
    return Outcome(run.skill, run.version, error=error)


def stopped_error(skill: str, *, was_cancelled: bool) -> SkillError:
    how = "was cancelled" if was_cancelled else "was cut off when its server stopped"
    return SkillError(f"{skill} {how}, and may have done part of its work.", code="interrupted")


def still_running(
    skill: str, version: str | None, call_id: str, progress: dict[str, Any] | None, *, awaits_approval: bool
) -> Outcome:
    advice = (
        f"Do not call it again. Wait for its result with {_how_to_call('get_result', call_id=call_id)}. "
        "To stop it, call rack.cancel_call in the same way."
    )
    members: dict[str, Any] = {"call_id": call_id}
    if awaits_approval:
        members["waiting_for"] = "approval"
        advice = f"{_AWAITS_APPROVAL} {advice}"
    message = f"{skill} is still running. {advice}"
    if progress:
        members["progress"] = progress
        message = f"{skill} is still running ({describe_progress(progress)}). {advice}"
    return Outcome(skill, version, interim=Interim("running", {**members, "message": message}, message))


def describe_progress(progress: dict[str, Any]) -> str:
    """Such as "2 of 5: refund done"."""
    text = f"{progress['done']:g}"
    if progress["total"] is not None:
        text += f" of {progress['total']:g}"
    if progress["message"]:
        text += f": {progress['message']}"
    return text


def part_of(outcome: Outcome, offset: int, size: int | None) -> Outcome:
    """The characters of a stored result from `offset` on, and no more than `size`."""
    whole = outcome.data_text
    total = len(whole)
    if offset > total:
        raise SkillError(f"offset is past the result's {total} characters.", "invalid_arguments", fields="offset")
    end = total if size is None else min(offset + size, total)
    members: dict[str, Any] = {"call_id": outcome.run_id, "text": whole[offset:end], "total": total}
    message = f"These are characters {offset} to {end} of {total}."
    if end < total:
        members["next_offset"] = end
        message += f" If you need more, call {_how_to_call('get_result', call_id=outcome.run_id, offset=end)}."
    interim = Interim("partial", {**members, "message": message}, f"{message}\n{members['text']}")
    return replace(outcome, data=None, data_json="null", interim=interim)


def _how_to_call(tool: str, **arguments: object) -> str:
    """A call that works in every client, even one that has not been told of the tool."""
    return f'run_skill(name="rack.{tool}", arguments={json.dumps(arguments)})'
