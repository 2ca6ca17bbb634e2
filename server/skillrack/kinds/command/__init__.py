"""A skill that is one run of a program, in any language."""
