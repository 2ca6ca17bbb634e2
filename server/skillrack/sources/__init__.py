"""Fetches skills that others wrote, copies them into the skills folder, and records where they came from."""
