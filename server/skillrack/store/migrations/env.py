"""The script that Alembic runs to migrate. `Store` supplies a connection that already holds the write lock."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
