"""The call log's tables, as the latest migration leaves them.

To change one, add a migration to migrations/versions and raise `REVISION`. Times are seconds since the epoch.
"""

import sqlalchemy as sa

REVISION = "0004"
"""The latest migration."""
PAYLOAD = ("arguments", "result", "error_message", "traceback")
"""The columns that hold what a call was given and what it answered. Pruning erases them."""

_HAS_PARENT = sa.text("parent_id IS NOT NULL")
_metadata = sa.MetaData()

# One row for each call. `CallRecord`, in record.py, says more about each column.
calls = sa.Table(
    "calls",
    _metadata,
    sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("call_id", sa.Text, nullable=False, unique=True),
    sa.Column("parent_id", sa.Text),
    sa.Column("session_id", sa.Text, nullable=False),
    sa.Column("principal", sa.Text),
    sa.Column("skill", sa.Text, nullable=False),
    sa.Column("version", sa.Text),
    sa.Column("arguments_hash", sa.Text, nullable=False),
    sa.Column("started_at", sa.Double, nullable=False, index=True),
    sa.Column("duration_ms", sa.Double, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("error_code", sa.Text),
    # How much of the next four columns is kept: "whole", "partial" (one was too long), "none" or "pruned".
    sa.Column("payload", sa.Text, nullable=False),
    sa.Column("arguments", sa.Text),
    sa.Column("result", sa.Text),
    sa.Column("error_message", sa.Text),
    sa.Column("traceback", sa.Text),
    # NULL for real use, and otherwise "replay" or "test".
    sa.Column("origin", sa.Text),
    # "asked" if the user had to add an argument, and "no_fit" or "unsure" for a search with no clear answer.
    sa.Column("fallback", sa.Text),
    # Whose fault an error is: "arguments" (the caller's), "refused" (a guard said no) or "execution" (the skill's).
    sa.Column("failure", sa.Text),
    # The workflow step that made this call.
    sa.Column("step", sa.Text),
    sa.Column("trace_id", sa.Text),
    # The principal who approved it, or "@operator".
    sa.Column("approved_by", sa.Text),
    sa.Index("ix_calls_skill", "skill", "version", "started_at"),
    sa.Index("ix_calls_parent_id", "parent_id", sqlite_where=_HAS_PARENT, postgresql_where=_HAS_PARENT),
)

# One row for each canary (a new version of a skill, on trial) that was rolled back.
rollbacks = sa.Table(
    "rollbacks",
    _metadata,
    sa.Column("skill", sa.Text, primary_key=True),
    sa.Column("version", sa.Text, primary_key=True),
    sa.Column("at", sa.Double, nullable=False),
    # The counts that led to the rollback, as a JSON object.
    sa.Column("figures", sa.Text, nullable=False),
    # When an operator let the canary run again. Until then the rollback is in force.
    sa.Column("lifted_at", sa.Double),
)

# One row for each call that has been running for a while. If its server dies, it moves to `calls` as interrupted.
open_calls = sa.Table(
    "open_calls",
    _metadata,
    sa.Column("call_id", sa.Text, primary_key=True),
    sa.Column("server_id", sa.Text, nullable=False),
    # Its row for `calls`, as a JSON object.
    sa.Column("logged", sa.Text, nullable=False),
)

# One row for each call that somebody may come back to. `Run`, in run.py, says more about each column.
runs = sa.Table(
    "runs",
    _metadata,
    sa.Column("call_id", sa.Text, primary_key=True),
    sa.Column("callers", sa.Text, nullable=False),
    sa.Column("principal", sa.Text),
    sa.Column("skill", sa.Text, nullable=False),
    sa.Column("version", sa.Text, nullable=False),
    sa.Column("step", sa.Text),
    sa.Column("config_file", sa.Text, nullable=False),
    sa.Column("server_id", sa.Text),
    sa.Column("status", sa.Text, nullable=False, index=True),
    sa.Column("started_at", sa.Double, nullable=False),
    sa.Column("updated_at", sa.Double, nullable=False),
    sa.Column("state", sa.Text),
    sa.Column("outcome", sa.Text),
    sa.Column("news", sa.Text),
    sa.Column("answers", sa.Text),
    sa.Column("is_cancel_wanted", sa.Boolean, nullable=False),
    sa.Column("is_joined", sa.Boolean, nullable=False),
)

# One row for each effect that must not happen twice. `EffectKey`, in run.py, says more about each column.
effect_keys = sa.Table(
    "effect_keys",
    _metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("request_hash", sa.Text, nullable=False),
    sa.Column("workflow_call_id", sa.Text, index=True),
    # The call that holds it.
    sa.Column("call_id", sa.Text, nullable=False, index=True),
)

# One row for each request for a second person's yes. `Approval`, in approval.py, says more about each column.
approvals = sa.Table(
    "approvals",
    _metadata,
    sa.Column("approval_id", sa.Text, primary_key=True),
    sa.Column("call_id", sa.Text, nullable=False, index=True),
    sa.Column("top_request", sa.Text, nullable=False, index=True),
    sa.Column("waiter", sa.Text, nullable=False, index=True),
    sa.Column("request", sa.Text, nullable=False),
    sa.Column("run_id", sa.Text),
    sa.Column("server_id", sa.Text),
    sa.Column("rack", sa.Text, nullable=False),
    sa.Column("rules", sa.Text, nullable=False),
    sa.Column("principal", sa.Text),
    sa.Column("skill", sa.Text, nullable=False),
    sa.Column("version", sa.Text, nullable=False),
    sa.Column("callers", sa.Text, nullable=False),
    sa.Column("arguments", sa.Text),
    sa.Column("requested_at", sa.Double, nullable=False),
    sa.Column("expires_at", sa.Double, nullable=False),
    sa.Column("status", sa.Text, nullable=False, index=True),
    sa.Column("decided_by", sa.Text),
    sa.Column("decided_at", sa.Double),
    sa.Column("reason", sa.Text),
)
