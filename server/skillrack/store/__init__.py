"""The call log: its tables, migrations, writer and queries."""
