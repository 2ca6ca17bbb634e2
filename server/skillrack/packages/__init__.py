"""Packages from PyPI and npm: which a skill seems to need, where they go, and how they are installed."""
