"""`skillrack check`: what fails to load, and what is known to cause wrong tool calls.

To add a rule, see registry.py.
"""
