"""The program of the template, from which confined workers are forked. `platforms/template.py` says why."""

import sys
from importlib import import_module

from skillrack.platforms.current import worker_side
from skillrack.runtime import main as worker


def main() -> None:
    modules_before = set(sys.modules)
    import_module("asyncio")  # It is a third of an async worker's memory, and costs a sync one nothing once shared.
    imported_ahead = set(sys.modules) - modules_before
    worker_side().fork_on_request()
    worker.main(imported_ahead)
