"""Workflows: their steps, expressions and graph. Running one is part of the call path."""
