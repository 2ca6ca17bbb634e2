"""Lists the approvals that wait, and takes decisions on them, for the commands, the dashboard and the HTTP routes."""

import json
import re
from typing import Any

from skillrack import limits
from skillrack.calls.forms import arguments_to_show
from skillrack.config.source import Config
from skillrack.problems import printable
from skillrack.store import approvals
from skillrack.store.approval import OPERATOR, Approval, Status, rack_of
from skillrack.store.database import Store
from skillrack.store.reader import iso_time

_STATUS_BY_DECISION: dict[str, Status] = {"approve": "approved", "deny": "denied"}


class DecisionError(Exception):
    """A decision cannot be taken. The message is for the approver, and `status` is for an HTTP response."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def waiting_for(approver: str, store: Store, config: Config) -> list[dict[str, Any]]:
    """What an approver can decide now, oldest first. Raises `StoreError`."""
    return [_described(each, config) for each in approvals.undecided(store) if _may_decide(approver, each, config)]


def arguments_text(described: dict[str, Any]) -> str:
    """An approval's arguments, for a person to read. Characters that are unseen or reorder others are escaped."""
    arguments = described["arguments"]
    text = arguments_to_show(arguments, json.dumps(arguments, ensure_ascii=False, indent=2))
    return "".join(_made_visible(character) for character in text)


def _made_visible(character: str) -> str:
    """A character as it is, or its JSON escape if it cannot be printed."""
    if character.isprintable() or character == "\n":
        return character
    return json.dumps(character)[1:-1]


def decision_in(body: bytes) -> tuple[str, str | None]:
    """The decision and the reason in a request's JSON. Raises `DecisionError`."""
    try:
        given = json.loads(body) if len(body) <= limits.DECISION_BYTES else None
    except (ValueError, RecursionError):
        given = None
    if isinstance(given, dict):
        decision = given.get("decision")
        reason = given.get("reason")
        if decision in ("approve", "deny") and isinstance(reason, str | None):
            return decision, reason
    advice = (
        f'Send {{"decision": "approve"}} or {{"decision": "deny"}}, in {limits.size(limits.DECISION_BYTES)} at most.'
    )
    raise DecisionError(f'{advice} A "reason" is text.', 400)


def decide(
    approver: str, id_prefix: str, decision: str, reason: str | None, store: Store, config: Config
) -> dict[str, Any]:
    """Approve or deny one call, and describe it. Raises `DecisionError` or `StoreError`."""
    approval = _named(approver, id_prefix.strip().lower(), store, config)
    status = _STATUS_BY_DECISION[decision]
    reason = " ".join(printable(reason or "").replace("\0", " ").split())
    if len(reason) > limits.REASON_CHARS:
        raise DecisionError(f"The reason has {len(reason)} characters; the limit is {limits.REASON_CHARS}.", 400)
    if not approvals.decide(store, approval.approval_id, status, approver, reason or None):
        [closed] = approvals.with_id_prefix(store, approval.approval_id)
        raise DecisionError(f"That call of {closed.skill} no longer waits: {_what_became_of(closed)}.", 409)
    return {**_described(approval, config), "status": status}


def _named(approver: str, id_prefix: str, store: Store, config: Config) -> Approval:
    """The approval that an id names. Only the operator may give just its start."""
    is_id = re.fullmatch("[0-9a-f]+" if approver == OPERATOR else "[0-9a-f]{32}", id_prefix)
    found = approvals.with_id_prefix(store, id_prefix) if is_id else []
    if len(found) > 1:
        raise DecisionError(f"Several calls have an id that starts with {id_prefix}. Give more of it.", 400)
    if not found:
        raise DecisionError("No call with that id has asked for approval.", 404)
    [approval] = found
    if approval.principal == approver:
        raise DecisionError("You made that call, so somebody else must decide on it.", 403)
    if not _may_decide(approver, approval, config):
        raise DecisionError("You are not among the approvers of that call.", 403)
    return approval


def _may_decide(approver: str, approval: Approval, config: Config) -> bool:
    if approver == OPERATOR:
        return True
    return approver in _approvers(approval, config) and approval.rack == rack_of(config)


def _approvers(approval: Approval, config: Config) -> list[str]:
    """The principals who may decide, by the config as it is now. Under several rules, one must be named in each."""
    tables = [config.settings.approvals.get(name) for name in approval.rules.split()]
    named = [table.by if table else () for table in tables]
    if not named:
        return []
    return [name for name in named[0] if name != approval.principal and all(name in by for by in named)]


def _described(approval: Approval, config: Config) -> dict[str, Any]:
    return {
        "call_id": approval.approval_id,
        "top_call_id": approval.call_id,
        "skill": approval.skill,
        "version": approval.version,
        "principal": approval.principal,
        "callers": approval.callers.split(),
        "arguments": json.loads(approval.arguments or "{}"),
        "by": _approvers(approval, config),
        "requested_at": iso_time(approval.requested_at),
        "expires_at": iso_time(approval.expires_at),
    }


def _what_became_of(approval: Approval) -> str:
    if approval.decided_by:
        return f"{approval.decider} has {approval.status} it"
    return "it has expired, or has been cancelled or cut off"
