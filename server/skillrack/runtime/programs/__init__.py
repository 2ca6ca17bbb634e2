"""Runs the scripts and commands of a SKILL.md skill, as children of its worker, which inherit its confinement."""
