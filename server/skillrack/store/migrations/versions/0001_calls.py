"""The calls table."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    required = ("session_id", "skill", "arguments_hash", "status", "payload")
    optional = ("parent_id", "principal", "version", "error_code", "arguments", "result", "error_message", "traceback")
    op.create_table(
        "calls",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("call_id", sa.Text, nullable=False, unique=True),
        sa.Column("started_at", sa.Double, nullable=False, index=True),
        sa.Column("duration_ms", sa.Double, nullable=False),
        *(sa.Column(name, sa.Text, nullable=name in optional) for name in required + optional),
    )
