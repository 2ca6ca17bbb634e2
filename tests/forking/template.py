"""Imports skillrack, then forks for each stand-in that connects. It ends when its stdin closes."""

import contextlib
import gc
import importlib
import marshal
import os
import select
import signal
import socket
import sys
import threading
import time

PRELOADED = """
    alembic.command anyio._backends._asyncio jsonschema keyring rich.table sqlalchemy.dialects.sqlite tomlkit uvicorn
    skillrack.cli.main skillrack.store.reader skillrack.store.database skillrack.protocol.http skillrack.protocol.stdio
"""


def next_stand_in(address):
    """Return a stand-in's connection in a new child. The template itself never returns."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(address)
        listener.listen()
        print("ready", flush=True)
        while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
            stand_in, _ = listener.accept()
            if not os.fork():
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                return stand_in
            stand_in.close()
    os._exit(0)


def pass_signals(pid, stand_in):
    """Send the fork each signal that the stand-in gets. Kill it when the stand-in is gone."""
    with contextlib.suppress(ProcessLookupError):
        while received := stand_in.recv(1):
            os.kill(pid, received[0])
        os.kill(pid, signal.SIGKILL)


def supervise(pid, stand_in):
    """Pass signals to the fork until it ends, then report its status."""
    # A thread, because conda-forge's Python has no `os.pidfd_open` to wait on.
    threading.Thread(target=pass_signals, args=(pid, stand_in), daemon=True).start()
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    stand_in.send(str(status).encode())


def become_skillrack(stand_in):
    request, streams, _, _ = socket.recv_fds(stand_in, 1 << 20, 3)
    arguments, variables, folder = marshal.loads(request)
    if pid := os.fork():
        try:
            for stream in streams:
                os.close(stream)
            supervise(pid, stand_in)
        finally:
            os._exit(0)

    stand_in.close()
    os.setsid()
    for descriptor, stream in enumerate(streams):
        os.dup2(stream, descriptor)
        os.close(stream)
    # The template's own objects remember what kind of file they were opened on.
    sys.stdin = sys.__stdin__ = os.fdopen(0, closefd=False)
    sys.stdout = sys.__stdout__ = os.fdopen(1, "w", closefd=False)
    sys.stderr = sys.__stderr__ = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    time.tzset()
    sys.path.insert(0, folder)  # As `python -m` does.
    sys.argv = ["skillrack", *arguments]


for module in PRELOADED.split():
    importlib.import_module(module)
list(importlib.import_module("skillrack.cli.main").cli.commands.values())  # Each is imported when it is looked up.
gc.freeze()  # Collecting would make each fork copy these pages.
become_skillrack(next_stand_in(sys.argv[1]))
importlib.import_module("skillrack.cli.main").main()
