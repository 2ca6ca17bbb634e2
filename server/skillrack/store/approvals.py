"""Reads and writes approvals, which all the servers on one call log share."""

import time
from collections.abc import Collection
from dataclasses import replace

import sqlalchemy as sa

from skillrack.store.approval import Approval, Status
from skillrack.store.database import Store
from skillrack.store.run import Run
from skillrack.store.runs import IS_RUNNING, RunStore, is_undecided
from skillrack.store.sweep import sweep
from skillrack.store.tables import approvals, runs

_RUNNING_IDS = sa.select(runs.c.call_id).where(IS_RUNNING)
_IS_PENDING = approvals.c.status == "pending"


def ask(run_store: RunStore, approval: Approval, run: Run | None) -> Approval:
    """Store a request, with the top-level call's `run` if that is given. Raises `StoreError`, as all here do.

    If its waiter has made it before, that one is returned. So is the same request of an equal call.
    """
    store = run_store.store
    run_store.hold_presence()
    sweep(store)
    with store.writing(is_synced=True) as connection:
        store.database.take_turn(connection, approval.top_request)
        earlier = _first(connection, _is_asked_before(approval))
        if earlier is None:
            is_twin = (approvals.c.request == approval.request) & (approvals.c.call_id != approval.call_id)
            earlier = _first(connection, is_twin, _is_under_way(approval.top_request))
        if earlier:
            return earlier

        _close(connection, approvals.c.waiter == approval.waiter, "void")  # It was for other code or arguments.
        if _first(connection, approvals.c.approval_id == approval.call_id) is None:
            approval = replace(approval, approval_id=approval.call_id)
        connection.execute(approvals.insert().values(vars(approval)))
        if run:
            run_store.put(connection, run)
    return approval


def requests_of(store: Store, waiter: str) -> set[str]:
    """The hashes of the requests that a waiter has made."""
    with store.reading() as connection:
        return {approval.request for approval in _select(connection, approvals.c.waiter == waiter)}


def call_under_way(store: Store, top_request: str) -> str | None:
    """The id of a top-level call that has made this request, has asked for approval, and has not ended."""
    sweep(store)
    with store.reading() as connection:
        found = _first(connection, _is_under_way(top_request))
    return found.call_id if found else None


def closed_among(store: Store, approval_ids: Collection[str]) -> list[Approval]:
    """The approvals among these that are no longer pending. One whose time is up expires here."""
    is_wanted = approvals.c.approval_id.in_(approval_ids)
    is_late = is_wanted & _IS_PENDING & (approvals.c.expires_at <= time.time())
    with store.reading() as connection:
        has_late = _first(connection, is_late) is not None
    if has_late:
        with store.writing() as connection:
            _close(connection, is_late, "expired")
    with store.reading() as connection:
        return _select(connection, is_wanted, ~_IS_PENDING)


def withdraw(store: Store, approval_id: str) -> None:
    with store.writing() as connection:
        _close(connection, approvals.c.approval_id == approval_id, "void")


def undecided(store: Store) -> list[Approval]:
    """The approvals that can be decided now, oldest first."""
    sweep(store)
    with store.reading() as connection:
        return _select(connection, _is_open())


def with_id_prefix(store: Store, prefix: str) -> list[Approval]:
    """Up to two matching approvals, which is enough to tell whether the prefix is ambiguous."""
    sweep(store)
    with store.reading() as connection:
        return _select(connection, approvals.c.approval_id.startswith(prefix, autoescape=True), limit=2)


def decide(store: Store, approval_id: str, status: Status, by: str, reason: str | None) -> bool:
    """Store a decision. Returns False if the approval can no longer be decided."""
    with store.writing(is_synced=True) as connection:
        is_meant = (approvals.c.approval_id == approval_id) & _is_open()
        return _close(connection, is_meant, status, decided_by=by, reason=reason)


def prune_approvals(store: Store, before: float) -> None:
    """Erase the arguments of those that nobody can decide now, and delete the old ones of calls that have ended."""
    is_old = (approvals.c.expires_at < before) & approvals.c.call_id.not_in(_RUNNING_IDS)
    with store.writing() as connection:
        connection.execute(approvals.update().where(_IS_PENDING, ~_is_open()).values(arguments=None))
        connection.execute(approvals.delete().where(is_old))


def _is_open() -> sa.ColumnElement[bool]:
    return is_undecided() & (approvals.c.run_id.is_(None) | approvals.c.run_id.in_(_RUNNING_IDS))


def _is_asked_before(approval: Approval) -> sa.ColumnElement[bool]:
    is_same = (approvals.c.waiter == approval.waiter) & (approvals.c.request == approval.request)
    return is_same & (approvals.c.status != "void")


def _is_under_way(top_request: str) -> sa.ColumnElement[bool]:
    is_alive = is_undecided() | (approvals.c.status == "approved")
    return (approvals.c.top_request == top_request) & is_alive & approvals.c.call_id.in_(_RUNNING_IDS)


def _close(connection: sa.Connection, condition: sa.ColumnElement[bool], status: Status, **values: object) -> bool:
    update = approvals.update().where(_IS_PENDING, condition)
    return bool(
        connection.execute(update.values(status=status, arguments=None, decided_at=time.time(), **values)).rowcount
    )


def _select(connection: sa.Connection, *conditions: sa.ColumnElement[bool], limit: int | None = None) -> list[Approval]:
    query = approvals.select().where(*conditions).order_by(approvals.c.requested_at).limit(limit)
    return [Approval(**row._asdict()) for row in connection.execute(query)]


def _first(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> Approval | None:
    return next(iter(_select(connection, *conditions, limit=1)), None)
