"""The kind of skill that is a typed function under `@skill`, in a NAME.skill.py file."""
