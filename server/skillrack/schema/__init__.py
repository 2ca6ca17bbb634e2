"""Prepares skills' JSON Schemas for clients, and checks values against them.

At load, `prepare` turns the schema that an author wrote into a `Schema`. In a call, `normalize` tidies the arguments,
the `Schema` accepts or refuses them, and `faults` explains a refusal.
"""
