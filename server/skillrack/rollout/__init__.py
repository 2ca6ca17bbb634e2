"""Canaries: which calls they get, when they are rolled back, and how they stand."""
