"""Tests, for `skillrack doctor`, that skills are really confined on this machine.

A guard is one part of the confinement: files, network, processes or memory. A trial is one forbidden act, which a skill
in a scratch folder attempts twice: without the guard, to show that the act can succeed, and then with it.
"""

import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

from skillrack.authoring.doctor.finding import Finding
from skillrack.authoring.doctor.trials import MEMORY_CAP_MB, SKILL_NAME, ScratchRack, Trial
from skillrack.calls.origin import Origin
from skillrack.config.source import ConfigSource
from skillrack.platforms.support import support
from skillrack.rack import Rack


async def try_guards(sandbox: str) -> list[Finding]:
    """Return a finding for each trial. `sandbox` is the user's setting: "off", "auto" or "require"."""
    # With "require", a gap in one guard would keep the skill from running, and so hide how the others do.
    guarded_mode = "off" if sandbox == "off" else "auto"
    with tempfile.TemporaryDirectory() as folder, ExitStack() as cleanup:
        scratch = ScratchRack(Path(os.path.realpath(folder)), cleanup)
        # The memory cap cannot be switched off, so the first round sets it above what the trial takes.
        unguarded_errors = await _run_trials(scratch, sandbox="off", memory_mb=8 * MEMORY_CAP_MB)
        guarded_errors = await _run_trials(scratch, sandbox=guarded_mode, memory_mb=MEMORY_CAP_MB)

    # The control is an act that is allowed. If even that fails, the other failures prove nothing.
    control_error = unguarded_errors.get(scratch.control) or guarded_errors.get(scratch.control)
    if control_error:
        return [Finding(scratch.control.name, "fail", control_error)]
    findings = []
    for trial in scratch.trials:
        unguarded_error = unguarded_errors.get(trial)
        if unguarded_error:
            detail = f"untested: it fails even without the guard. {unguarded_error}"
            findings.append(Finding(trial.name, "warn", detail))
        elif guarded_errors.get(trial):
            findings.append(Finding(trial.name, "ok", "refused"))
        else:
            findings.append(_not_refused(trial, sandbox))
    return findings


async def _run_trials(scratch: ScratchRack, *, sandbox: str, memory_mb: int) -> dict[Trial, str]:
    """Run every trial under the given settings, and return the error messages of those that failed."""
    scratch.configure(sandbox=sandbox, memory_mb=memory_mb)
    rack = Rack(ConfigSource(str(scratch.folder)))
    errors = {}
    async with rack.running(serving=False):
        for trial in (scratch.control, *scratch.trials):
            arguments = {"attempt": trial.attempt, "target": str(trial.target)}
            outcome = await rack.dispatcher.call(SKILL_NAME, arguments, Origin(session_id="doctor"))
            if outcome.error:
                errors[trial] = outcome.error.message
    return errors


def _not_refused(trial: Trial, sandbox: str) -> Finding:
    """Judge a trial that got through. It is only a warning if the user's setting accepts the gap."""
    if sandbox == "off" and trial.guard != "memory":  # The memory cap holds even without the sandbox.
        return Finding(trial.name, "warn", 'NOT refused: sandbox = "off"')
    known_gaps = dict(support().gaps)
    if trial.guard not in known_gaps:
        return Finding(trial.name, "fail", "NOT refused: a fault")
    detail = f"NOT refused: {known_gaps[trial.guard]}"
    if sandbox == "require":
        return Finding(trial.name, "fail", detail)
    return Finding(trial.name, "warn", detail)
