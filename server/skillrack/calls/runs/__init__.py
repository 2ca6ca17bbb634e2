"""Calls that outlast their client or their server, and effects that happen once.

A run is a call that somebody may come back to. It has a row in the call log's database, which every server can read.

- `keeper.py` stores a run's beginning, news and end. `live.py` is its part in this server's memory.
- `background.py` lets a call go on after its client has been answered.
- `results.py` answers a client that comes back, and cuts a long result into parts.
- `keys.py` and `once.py` keep an effect from happening twice.
- `durable.py` and `takeover.py` let a workflow go on after its server has died.
"""
