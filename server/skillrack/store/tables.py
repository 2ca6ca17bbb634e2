"""The call log's tables, as the latest migration leaves them."""

import sqlalchemy as sa

REVISION = "0002"
PAYLOAD = ("arguments", "result", "error_message", "traceback")

_HAS_PARENT = sa.text("parent_id IS NOT NULL")
_metadata = sa.MetaData()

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
    sa.Column("payload", sa.Text, nullable=False),
    *(sa.Column(name, sa.Text) for name in (*PAYLOAD, "origin", "fallback", "failure", "step", "trace_id")),
    sa.Index("ix_calls_skill", "skill", "version", "started_at"),
    sa.Index("ix_calls_parent_id", "parent_id", sqlite_where=_HAS_PARENT, postgresql_where=_HAS_PARENT),
)

rollbacks = sa.Table(
    "rollbacks",
    _metadata,
    sa.Column("skill", sa.Text, primary_key=True),
    sa.Column("version", sa.Text, primary_key=True),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("figures", sa.Text, nullable=False),
    sa.Column("lifted_at", sa.Double),
)
