"""The calls that wait for approval, and the operator's decisions on them."""

from contextlib import closing
from typing import Any

from skillrack.dashboard.folders import Folders
from skillrack.dashboard.query import Query, capped
from skillrack.reports.approvals import arguments_text, decide, decision_in, waiting_for
from skillrack.reports.commands import command_for
from skillrack.store.approval import OPERATOR
from skillrack.store.database import Store


def waiting_calls(folders: Folders, query: Query, *, can_decide: bool) -> dict[str, Any]:
    """Oldest first. The arguments are text, in which every character can be seen."""
    config = folders.config()
    waiting = []
    if config.has_log:
        with closing(Store(config)) as store:
            waiting = waiting_for(OPERATOR, store, config)
    shown = capped(waiting)
    for approval in shown["rows"]:
        approval["arguments"] = arguments_text(approval)
        approval["command"] = command_for(config, "approve", approval["call_id"])
    return {"approvals": shown, "can_decide": can_decide, "has_rules": bool(config.settings.approvals)}


def take_decision(folders: Folders, call_id: str, body: bytes) -> dict[str, Any]:
    """Raises `DecisionError` or `StoreError`."""
    config = folders.config()
    with closing(Store(config)) as store:
        return {"status": decide(OPERATOR, call_id, *decision_in(body), store, config)["status"]}
