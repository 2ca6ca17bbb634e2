"""The figures and statuses that commands and the dashboard show."""
