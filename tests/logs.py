"""Fills a call log without making calls."""

import time

from skillrack.config.source import ConfigSource
from skillrack.store.database import Store


def add_calls(home, *changes):
    """Write calls to the log as another server would. Each is a success just now, unless it says otherwise."""
    success = {"session_id": "s", "version": "0.0.0", "arguments_hash": "", "payload": "none", "duration_ms": 1}
    success |= {"status": "ok", "error_code": None, "failure": None, "started_at": time.time()}
    first_id = time.time_ns()
    store = Store(ConfigSource(str(home.path)).load())
    store.add([{**success, "call_id": f"{first_id + number:032x}", **each} for number, each in enumerate(changes)])
    store.close()
