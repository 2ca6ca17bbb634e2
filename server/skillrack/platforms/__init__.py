"""What differs between Linux, macOS and Windows: how a process tree is started, confined, measured and ended.

Each platform is a folder with three modules: `launcher` for the server, `worker_side` for the worker, and
`conventions` for the small differences elsewhere. `current.py` chooses the folder.
"""
