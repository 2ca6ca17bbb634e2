"""Adds where a call came from, how it failed or fell back, its step and its trace, and the table of rollbacks."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for name in ("origin", "fallback", "failure", "step", "trace_id"):
        op.add_column("calls", sa.Column(name, sa.Text))
    has_parent = sa.text("parent_id IS NOT NULL")
    op.create_index("ix_calls_parent_id", "calls", ["parent_id"], sqlite_where=has_parent, postgresql_where=has_parent)
    op.create_index("ix_calls_skill", "calls", ["skill", "version", "started_at"])
    op.create_table(
        "rollbacks",
        sa.Column("skill", sa.Text, primary_key=True),
        sa.Column("version", sa.Text, primary_key=True),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("figures", sa.Text, nullable=False),
        sa.Column("lifted_at", sa.Double),
    )
