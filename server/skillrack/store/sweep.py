"""Settles what dead servers have left open. Any server or command that reads the log does this.

Their open calls are logged as interrupted. Each of their runs is left for another server to take over if it has a
state to go on from, and is otherwise interrupted too. An approval that only they could wait for is void.
"""

import json
import time

import sqlalchemy as sa

from skillrack.store.database import Store
from skillrack.store.tables import approvals, calls, open_calls, runs

_MAX_NAMED_STEPS = 100


def sweep(store: Store) -> bool:
    """Settle what dead servers have left open, and return whether there was such a server. Raises `StoreError`."""
    is_running = runs.c.status == "running"
    is_pending = approvals.c.status == "pending"
    owners = sa.union(
        sa.select(open_calls.c.server_id),
        sa.select(runs.c.server_id).where(is_running),
        sa.select(approvals.c.server_id).where(is_pending),
    )
    with store.reading() as connection:
        server_ids = [server_id for server_id in connection.scalars(owners) if server_id]
        dead = [server_id for server_id in server_ids if not store.database.is_present(connection, server_id)]
    if not dead:
        return False

    with store.writing() as connection:
        closed = open_calls.delete().where(open_calls.c.server_id.in_(dead)).returning(open_calls.c.logged)
        for logged in connection.scalars(closed).all():
            row = json.loads(logged)
            row |= {"status": "error", "error_code": "interrupted"}
            if row["payload"] != "none":
                row["error_message"] = _cut_off_message(connection, row["call_id"], row["skill"])
            store.database.add_rows(connection, calls, [row])

        is_orphaned = is_pending & approvals.c.server_id.in_(dead)
        connection.execute(approvals.update().where(is_orphaned).values(status="void", arguments=None))

        is_left = is_running & runs.c.server_id.in_(dead)
        connection.execute(runs.update().where(is_left, runs.c.state.is_not(None)).values(server_id=None))
        for call_id, skill in connection.execute(sa.select(runs.c.call_id, runs.c.skill).where(is_left)).all():
            error = {"code": "interrupted", "message": _cut_off_message(connection, call_id, skill)}
            ended = {"status": "interrupted", "outcome": json.dumps({"error": error}), "news": None, "answers": None}
            connection.execute(
                runs.update().where(runs.c.call_id == call_id, is_left).values(updated_at=time.time(), **ended)
            )
    return True


def _cut_off_message(connection: sa.Connection, call_id: str, skill: str) -> str:
    message = f"{skill} was cut off when its server stopped, and may have done part of its work."
    succeeded = sa.select(calls.c.step, calls.c.skill).where(calls.c.parent_id == call_id, calls.c.status == "ok")
    completed = []
    for step, callee in connection.execute(succeeded.order_by(calls.c.started_at).limit(_MAX_NAMED_STEPS)):
        completed.append(f"{step} ({callee})" if step else callee)
    if completed:
        message += f" Completed steps, whose effects stand and must not be repeated: {', '.join(completed)}."
    return message
