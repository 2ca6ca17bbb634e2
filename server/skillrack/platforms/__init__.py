"""What differs between Linux, macOS and Windows: how a process tree is started, confined, measured and ended.

Each platform is a folder with two modules: `launcher` for the server, and `worker_side` for the worker. `current.py`
chooses the folder.
"""
