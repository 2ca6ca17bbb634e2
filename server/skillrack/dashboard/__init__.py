"""A local, read-only page about the skills and their calls."""
