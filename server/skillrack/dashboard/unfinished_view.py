"""The calls that have not ended for good, which the Calls page shows above the log."""

import time
from datetime import datetime

from skillrack.calls.runs.answers import describe_progress
from skillrack.config.source import Config
from skillrack.reports.commands import command_for
from skillrack.store.reader import LogReader, Row, iso_time


def unfinished_calls(log: LogReader, config: Config) -> list[Row]:
    """Those that wait for the operator or for a server, and then those that run. A step is shown with its caller."""
    rows = []
    stopped = log.stopped()
    stopped_ids = {run.call_id for run in stopped}
    for run in stopped:
        if not stopped_ids.isdisjoint(run.callers.split()):
            continue
        row = {"call_id": run.call_id, "skill": run.skill, "principal": run.principal}
        row["started_at"] = iso_time(run.started_at)
        if run.status == "running":
            row |= {"state": "waiting", "about": "It goes on when a server starts."}
        else:
            about = "Find out whether it had its effect. If it had, give --skip in place of --retry."
            command = command_for(config, "resume", run.call_id, "--retry")
            row |= {"state": "interrupted", "about": about, "command": command}
        rows.append(row)

    for call in log.running():
        if call["parent_id"] is None:
            row = {key: call[key] for key in ("call_id", "skill", "principal", "started_at")}
            seconds = time.time() - datetime.fromisoformat(call["started_at"]).timestamp()
            about = describe_progress(call["progress"]) if call["progress"] else f"For {seconds:.0f} s so far."
            rows.append({**row, "state": "running", "about": about})
    return rows
