"""Adds the tables of calls in flight, of calls that somebody may come back to, and of effects that happen once."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "open_calls",
        sa.Column("call_id", sa.Text, primary_key=True),
        sa.Column("server_id", sa.Text, nullable=False),
        sa.Column("logged", sa.Text, nullable=False),
    )
    op.create_table(
        "runs",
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
    op.create_table(
        "effect_keys",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("request_hash", sa.Text, nullable=False),
        sa.Column("workflow_call_id", sa.Text, index=True),
        sa.Column("call_id", sa.Text, nullable=False, index=True),
    )
