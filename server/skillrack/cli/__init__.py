"""The skillrack command line.

Each command is a module of its own, and `main.py` lists them. A module named COMMAND_PART is a part of that command.
What commands share is in `options`, `lookup`, `output`, `terminal`, `stderr_log` and `session`.
"""
