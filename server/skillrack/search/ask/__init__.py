"""What `skillrack ask` needs to turn a request in words into a skill and its arguments.

`decide` is the way in. It asks a language `model` if one is configured, and otherwise goes by `rules`.
"""
