"""Sends recorded calls down the call path again, and judges each against its record."""

import itertools
import json
import os
import shutil
from collections import deque
from typing import Any

import anyio

from skillrack import jsontext
from skillrack.calls.origin import Origin
from skillrack.calls.outcome import Outcome
from skillrack.catalog.catalog import Catalog
from skillrack.policy.data_folders import data_dir_of
from skillrack.policy.redact import MARK
from skillrack.rack import Rack
from skillrack.replay.diff import Ignored, differences
from skillrack.skills.skill import Skill
from skillrack.store.reader import Row
from skillrack.store.record import CallRecord

CHANGES = ("now_refused", "now_fails", "differs")
VERDICTS = ("same", "validated", "now_passes", *CHANGES, "not_replayable")

_DIFFERENCES_TOLD = 50
_PAYLOADS = {"none": "recorded as a hash", "partial": "truncated", "pruned": "pruned"}
# These tell of the moment or of the caller, and not of the skill.
_CIRCUMSTANCES = (
    "rate_limited",
    "busy",
    "unknown_skill",
    "permission_denied",
    "call_loop",
    "depth_exceeded",
    "budget_exceeded",
)


def obstacle(row: Row) -> str | None:
    """Why a call cannot be replayed."""
    if row["payload"] != "whole":
        return _PAYLOADS[row["payload"]]
    if MARK in jsontext.encode([row["arguments"], row["result"]], max_depth=999):
        return "redacted"
    never_ran = row["failure"] == "refused" if row["failure"] else row["error_code"] in _CIRCUMSTANCES
    return "cancelled" if row["status"] == "cancelled" else "never ran" if never_ran else None


def copy_data(skill: Skill, real: Catalog, trial: Catalog, scratch: str) -> None:
    """The skill and its callees read copies of their data folders, so that a faulty candidate spoils nothing."""
    names = [skill.name]
    for name in names:
        if tried := trial.find(name):
            names += [each for each in tried.manifest.permissions.calls if each not in names]
            folder = data_dir_of(real.find(name) or tried, real, os.path.join(real.config.state, "data"))
            if os.path.isdir(folder):
                shutil.copytree(folder, data_dir_of(tried, trial, scratch), symlinks=True, dirs_exist_ok=True)


async def replay(rack: Rack, rows: list[Row], ignored: Ignored, *, executes: bool) -> list[dict[str, Any]]:
    await rack.reloader.described()
    session, reports = f"replay-{os.urandom(6).hex()}", []
    checking, running = (
        Origin(session, purpose="replay", confirms_all=True, is_dry_run=is_dry) for is_dry in (True, False)
    )
    ended: deque[CallRecord] = deque(maxlen=1)
    rack.dispatcher.listeners.append(ended.append)
    for row in rows:
        report = {key: row[key] for key in ("call_id", "started_at", "version", "arguments")}
        if reason := obstacle(row):
            report |= {"verdict": "not_replayable", "reason": reason}
        elif (outcome := await rack.dispatcher.call(row["skill"], row["arguments"], checking)).error:
            report |= _compared(row, outcome, ended[0], ignored, "now_refused")
        elif executes:
            outcome = await _within_rate(rack, row, running)
            report |= _compared(row, outcome, ended[0], ignored, "now_fails")
        else:
            report["verdict"] = "validated"
        reports.append(report)
    return reports


async def _within_rate(rack: Rack, row: Row, origin: Origin) -> Outcome:
    """A limit by the second or the minute is waited out."""
    skill = rack.reloader.catalog.skills.get(row["skill"])
    rate = skill.manifest.rate_limit if skill else None
    for _ in range(rate.seconds + 1 if rate and rate.seconds <= 60 else 0):
        outcome = await rack.dispatcher.call(row["skill"], row["arguments"], origin)
        if not (outcome.error and outcome.error.code == "rate_limited"):
            return outcome
        await anyio.sleep(1)
    return await rack.dispatcher.call(row["skill"], row["arguments"], origin)


def _compared(row: Row, outcome: Outcome, record: CallRecord, ignored: Ignored, if_failed: str) -> dict[str, Any]:
    if not (error := outcome.error):
        if row["error_code"]:
            return {"verdict": "now_passes", "was": row["error_code"]}
        found = list(
            itertools.islice(differences(row["result"], json.loads(outcome.data_json), ignored), _DIFFERENCES_TOLD)
        )
        return {"verdict": "differs", "diff": found} if found else {"verdict": "same"}
    # An error that was meant has no traceback, and a crash has one.
    if error.code == row["error_code"] and (row["traceback"] or not record.traceback):
        return {"verdict": "same"}
    verdict = "now_refused" if error.code in ("invalid_arguments", "needs_input", "rate_limited") else if_failed
    return {"verdict": verdict, "was": row["error_code"] or "ok", "error": error.to_json()}
