"""Sends recorded calls down the call path again, and compares each outcome with the recorded one.

The calls are rows of the call log. The report on each is what `skillrack replay --json` prints under "calls". It has
the recorded `call_id`, `started_at`, `version` and `arguments`, and one of these as its `verdict`:

- same: it gives the same result, or the same error code.
- validated: it passed the dry run, and was not run for real.
- now_passes: it failed with the error code in `was`, and now succeeds.
- now_refused, now_fails: it is now turned away, or fails as it runs, with `error`. `was` is the old code, or "ok".
- differs: it gives another result, and `diff` says where.
- not_replayable: it was not tried, for the `reason` given.
"""

import itertools
import json
import os
import shutil
from collections import deque
from typing import Any

import anyio

from skillrack import jsontext
from skillrack.api.errors import SkillError
from skillrack.calls.origin import Origin
from skillrack.calls.outcome import Outcome
from skillrack.catalog.catalog import Catalog
from skillrack.policy.data_folders import data_dir_of, user_dirs_of
from skillrack.policy.redact import MARK
from skillrack.rack import Rack
from skillrack.replay.diff import Ignored, differences
from skillrack.skills.skill import Skill
from skillrack.store.reader import Row
from skillrack.store.record import CallRecord

CHANGES = ("now_refused", "now_fails", "differs")
"""The verdicts that make a replay fail."""
VERDICTS = ("same", "validated", "now_passes", *CHANGES, "not_replayable")

_MAX_DIFFERENCES = 50
_MAX_RATE_WAIT_SECONDS = 60
# The log's `payload` column says how much of a call's arguments and result is kept. This words it for the user.
_INCOMPLETE_PAYLOADS = {"none": "recorded as a hash", "partial": "truncated", "pruned": "pruned"}
# These errors come from the caller or from the server's state at the time, so they say nothing about the skill.
_CIRCUMSTANTIAL_ERRORS = (
    "rate_limited",
    "busy",
    "unknown_skill",
    "permission_denied",
    "call_loop",
    "depth_exceeded",
    "budget_exceeded",
)
_REFUSAL_ERRORS = ("invalid_arguments", "needs_input", "rate_limited")


def why_not_replayable(row: Row) -> str | None:
    """Say why a recorded call cannot be replayed, or return None if it can."""
    if row["payload"] != "whole":
        return _INCOMPLETE_PAYLOADS[row["payload"]]
    # The log has `MARK` where it hid a secret. The high depth is in effect no limit, since the text is only searched.
    if MARK in jsontext.encode([row["arguments"], row["result"]], max_depth=999):
        return "redacted"
    if row["status"] == "cancelled":
        return "cancelled"
    if row["failure"] == "refused":  # The server turned it away.
        return "never ran"
    # Rows of the log's first format do not say who caused a failure.
    if not row["failure"] and row["error_code"] in _CIRCUMSTANTIAL_ERRORS:
        return "never ran"
    return None


def copy_data(skill: Skill, real: Catalog, trial: Catalog, scratch: str) -> None:
    """Copy to `scratch` the data folders of a skill and of all that it can call.

    The replay then works on the copies, so that it spoils nothing. `real` is the catalog that is served. `trial` is the
    one that the replay runs in, where the candidate that --against names, if any, has taken the skill's place.
    """
    real_data_root = real.config.data_root
    names = [skill.name]
    for name in names:  # The list grows as callees are found.
        tried = trial.find(name)
        if not tried:
            continue
        names += [callee for callee in tried.manifest.permissions.calls if callee not in names]
        real_folder = data_dir_of(real.find(name) or tried, real, real_data_root)
        copy = data_dir_of(tried, trial, scratch)
        for original, target in [(real_folder, copy), (user_dirs_of(real_folder), user_dirs_of(copy))]:
            if os.path.isdir(original):
                shutil.copytree(original, target, symlinks=True, dirs_exist_ok=True)


async def replay(rack: Rack, rows: list[Row], ignored: Ignored, *, executes: bool) -> list[dict[str, Any]]:
    """Replay recorded calls one after another, and return a report on each, with a `verdict` from `VERDICTS`.

    Every call is first checked in a dry run. The skill itself runs only if `executes`.
    """
    await rack.reloader.described()  # Wait until every *.skill.py file has been read.
    session_id = f"replay-{os.urandom(6).hex()}"
    dry_run = Origin(session_id, purpose="replay", confirms_all=True, is_dry_run=True)
    real_run = Origin(session_id, purpose="replay", confirms_all=True, is_dry_run=False)
    # Only a call's record has its traceback. Nested calls end first, so the last record is the replayed call's.
    last_record: deque[CallRecord] = deque(maxlen=1)
    rack.dispatcher.listeners.append(last_record.append)

    async def verdict_on(row: Row) -> dict[str, Any]:
        reason = why_not_replayable(row)
        if reason:
            return {"verdict": "not_replayable", "reason": reason}
        outcome = await rack.dispatcher.call(row["skill"], row["arguments"], dry_run)
        if outcome.error:
            return _compare_error(row, outcome.error, last_record[0], verdict_if_new="now_refused")
        if not executes:
            return {"verdict": "validated"}
        outcome = await _call_within_rate_limit(rack, row, real_run)
        if outcome.error:
            return _compare_error(row, outcome.error, last_record[0], verdict_if_new="now_fails")
        return _compare_result(row, outcome, ignored)

    reports = []
    for row in rows:
        recorded = {key: row[key] for key in ("call_id", "started_at", "version", "arguments")}
        reports.append(recorded | await verdict_on(row))
    return reports


async def _call_within_rate_limit(rack: Rack, row: Row, origin: Origin) -> Outcome:
    """Make a call, waiting out a rate limit by the second or the minute. A longer one is not waited for."""
    skill = rack.reloader.catalog.skills.get(row["skill"])
    rate = skill.manifest.rate_limit if skill else None
    retries = 0
    if rate and rate.seconds <= _MAX_RATE_WAIT_SECONDS:
        retries = rate.seconds + 1  # They are a second apart, so they outlast the limit's period.
    for _ in range(retries):
        outcome = await rack.dispatcher.call(row["skill"], row["arguments"], origin)
        if not outcome.error or outcome.error.code != "rate_limited":
            return outcome
        await anyio.sleep(1)
    return await rack.dispatcher.call(row["skill"], row["arguments"], origin)


def _compare_result(row: Row, outcome: Outcome, ignored: Ignored) -> dict[str, Any]:
    """Give the verdict on a replayed call that succeeded."""
    if row["error_code"]:
        return {"verdict": "now_passes", "was": row["error_code"]}
    all_differences = differences(row["result"], json.loads(outcome.data_json), ignored)
    shown = list(itertools.islice(all_differences, _MAX_DIFFERENCES))
    if shown:
        return {"verdict": "differs", "diff": shown}
    return {"verdict": "same"}


def _compare_error(row: Row, error: SkillError, record: CallRecord, *, verdict_if_new: str) -> dict[str, Any]:
    """Give the verdict on a replayed call that ended in an error."""
    # An error that the skill meant has no traceback, and a crash has one.
    is_new_crash = bool(record.traceback) and not row["traceback"]
    if error.code == row["error_code"] and not is_new_crash:
        return {"verdict": "same"}
    verdict = "now_refused" if error.code in _REFUSAL_ERRORS else verdict_if_new
    return {"verdict": verdict, "was": row["error_code"] or "ok", "error": error.to_json()}
