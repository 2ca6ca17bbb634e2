"""Scans the skill folders, decides which skill serves each name, and swaps in a new catalog after a change."""
