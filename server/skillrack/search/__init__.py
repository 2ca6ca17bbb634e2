"""Finding a skill from a request in words."""
