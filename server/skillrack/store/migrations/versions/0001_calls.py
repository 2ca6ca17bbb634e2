"""Creates the table of calls."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "calls",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("call_id", sa.Text, nullable=False, unique=True),
        sa.Column("started_at", sa.Double, nullable=False, index=True),
        sa.Column("duration_ms", sa.Double, nullable=False),
        sa.Column("session_id", sa.Text, nullable=False),
        sa.Column("skill", sa.Text, nullable=False),
        sa.Column("arguments_hash", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("payload", sa.Text, nullable=False),
        sa.Column("parent_id", sa.Text),
        sa.Column("principal", sa.Text),
        sa.Column("version", sa.Text),
        sa.Column("error_code", sa.Text),
        sa.Column("arguments", sa.Text),
        sa.Column("result", sa.Text),
        sa.Column("error_message", sa.Text),
        sa.Column("traceback", sa.Text),
    )
