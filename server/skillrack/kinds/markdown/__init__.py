"""The kind of skill that is an Agent Skills folder: a SKILL.md with files and scripts beside it."""
