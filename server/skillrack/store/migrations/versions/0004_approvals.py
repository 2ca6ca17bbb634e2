"""Adds the table of approvals, and to each call who approved it."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("calls", sa.Column("approved_by", sa.Text))
    op.create_table(
        "approvals",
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
