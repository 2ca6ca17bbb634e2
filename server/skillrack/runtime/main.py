"""A worker's life: restrict itself, import the skill's code, then answer calls until the pipe closes.

This is the program of the process that the server starts for a skill. The server's first message, `Start`, has the
skill's sources and the sandbox's `rules`.
"""

import os
import site
import sys
import threading
import traceback
from collections.abc import Set

from skillrack.platforms.current import worker_side
from skillrack.runtime.channel import Channel
from skillrack.runtime.failures import exit_on_fault, import_failure, summarize
from skillrack.runtime.handler import Handler
from skillrack.runtime.importer import import_entry
from skillrack.runtime.messages import CannotStart, Ready, Start, Started
from skillrack.runtime.scheduler import Scheduler
from skillrack.runtime.typed import DESCRIBE, TYPED, allow_typed_dicts

# Half of the usual, since stacks count against the memory cap.
_STACK_BYTES = 4 * 1024 * 1024


def main(imported_ahead: Set[str] = frozenset()) -> None:
    """`imported_ahead` names the modules that a template has loaded for the sake of other skills."""
    threading.stack_size(_STACK_BYTES)
    channel = Channel()
    start = channel.receive_start()
    try:
        _restrict(start)
    except Exception as error:
        channel.send(CannotStart(type="cannot_start", reason=summarize(error)))
        os._exit(1)
    channel.send(Started(type="started"))
    if start["debug"]:
        from skillrack.runtime.debug import ExceptionWatcher

        ExceptionWatcher(start["folder"], start["rules"]).start()
    for name in imported_ahead & _own_module_names(start):  # The skill's own base64.py, say, must still be found.
        del sys.modules[name]
    try:
        handler = _import_handler(start, channel)
    except BaseException as error:
        channel.send(import_failure(error, start))
        os._exit(1)
    scheduler = Scheduler(handler, channel)
    threading.Thread(target=_listen, args=(channel, handler, scheduler), daemon=True).start()
    channel.send(Ready(type="ready"))
    scheduler.work_here()


def _restrict(start: Start) -> None:
    platform = worker_side()
    if start["max_memory"]:
        platform.limit_memory(start["max_memory"])
    if start["process_ceiling"]:
        platform.limit_processes(start["process_ceiling"])
    if start["rules"]:
        platform.confine(start["rules"])
        # Fail now if the rules shut out Python's own library. Otherwise the skill would get the blame.
        open(traceback.__file__, "rb").close()


def _own_module_names(start: Start) -> set[str]:
    return {part.removesuffix(".py") for path in start["sources"] for part in path.split("/")}


def _import_handler(start: Start, channel: Channel) -> Handler:
    if start["packages"]:
        _add_packages(start["packages"])
    # JSON has no bytes, so the server sent each byte as one Latin-1 character. This gives the files' own bytes back.
    sources = {name: text.encode("latin-1") for name, text in start["sources"].items()}
    start["sources"].clear()  # One copy is enough to hold for the worker's life.
    # These prefixes mark a *.skill.py file, whose type hints pydantic may read: to list its functions (DESCRIBE), or
    # to convert the arguments of one (TYPED).
    if start["function"].startswith((DESCRIBE, TYPED)):
        allow_typed_dicts(sources)
    module = import_entry(start["folder"], start["entry"], sources)
    return Handler(module, start["function"], channel, start["rules"])


def _add_packages(packages: str) -> None:
    """Put the skill's dependencies on the path: after the standard library, and before the server's packages."""
    servers_folders = {*site.getsitepackages(), sys.path[-1]}
    position = next(index for index, folder in enumerate(sys.path) if folder in servers_folders)
    sys.path.insert(position, packages)
    site.addsitedir(packages)  # Only once confined: a .pth file is code.
    os.environ["PYTHONPATH"] = packages
    os.environ["PATH"] = os.path.join(packages, "bin") + os.pathsep + os.environ.get("PATH", os.defpath)


def _listen(channel: Channel, handler: Handler, scheduler: Scheduler) -> None:
    """Act on each message from the server. This has a thread of its own."""
    try:
        while True:
            message = channel.receive()
            if message["type"] == "call":
                scheduler.submit(message)
            elif message["type"] == "nested_outcome":
                channel.deliver(message)
            elif message["type"] == "resume":
                scheduler.admission.resume()
            else:
                handler.cancel(message["id"])
    finally:
        exit_on_fault()  # Without this thread the worker is deaf.
