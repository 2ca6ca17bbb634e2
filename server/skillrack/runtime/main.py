"""A worker's life: restrict itself, import the skill's code, then answer calls until the pipe closes.

This is the program of the process that the server starts for a skill. The server's first message, `Start`, has the
skill's sources and the sandbox's `rules`.
"""

import contextlib
import os
import site
import sys
import threading
import traceback
from queue import SimpleQueue

from skillrack.api.errors import SkillError
from skillrack.platforms.current import worker_side
from skillrack.runtime.channel import Channel
from skillrack.runtime.failures import Cancelled, failed_message, import_failure, summarize
from skillrack.runtime.handler import Handler
from skillrack.runtime.importer import import_entry
from skillrack.runtime.messages import Call, CannotStart, Ready, Start, Started
from skillrack.runtime.typed import DESCRIBE, TYPED, allow_typed_dicts

# Half of the usual, since stacks count against the memory cap.
_STACK_BYTES = 4 * 1024 * 1024
# EX_SOFTWARE in sysexits.h: a fault in the worker itself. The server only quotes the number in its error.
_EXIT_INTERNAL_ERROR = 70


def main() -> None:
    threading.stack_size(_STACK_BYTES)
    channel = Channel()
    start = channel.receive_start()
    try:
        _restrict(start)
    except Exception as error:
        channel.send(CannotStart(type="cannot_start", reason=summarize(error)))
        os._exit(1)
    channel.send(Started(type="started"))
    try:
        handler = _import_handler(start, channel)
    except BaseException as error:
        channel.send(import_failure(error, start))
        os._exit(1)
    scheduler = _Scheduler(handler, channel)
    threading.Thread(target=_listen, args=(channel, handler, scheduler), daemon=True).start()
    channel.send(Ready(type="ready"))
    scheduler.work_here()


def _restrict(start: Start) -> None:
    platform = worker_side()
    if start["max_memory"]:
        platform.limit_memory(start["max_memory"])
    if start["rules"]:
        platform.confine(start["rules"])
        # Fail now if the rules shut out Python's own library. Otherwise the skill would get the blame.
        open(traceback.__file__, "rb").close()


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


class _Scheduler:
    """Gives each call in flight a thread or, for an async handler, a task on the main thread's event loop.

    The main thread takes a call whenever it is free. It ran the imports, so objects bound to their thread, such as a
    SQLite connection, keep working for as long as calls come one at a time.
    """

    def __init__(self, handler: Handler, channel: Channel) -> None:
        self._handler = handler
        self._channel = channel
        self._main_inbox: SimpleQueue[Call] = SimpleQueue()
        self._main_is_free = True
        self._idle_inboxes: list[SimpleQueue[Call]] = []
        if handler.is_async:
            handler.loop.create()

    def submit(self, call: Call) -> None:
        if self._handler.is_async:
            self._handler.start_async(call)
            return
        try:
            inbox = self._claim_thread()
        except RuntimeError:  # Each thread's stack counts against the memory cap.
            error = SkillError("The skill has no memory for another call at once. Try again.", code="busy")
            self._channel.send(failed_message(call["id"], error, retry=True))
            return
        inbox.put(call)

    def work_here(self) -> None:
        """Run calls on the main thread, for ever."""
        if self._handler.is_async:
            self._handler.loop.run_here()
        else:
            self._work(self._main_inbox)

    def _claim_thread(self) -> SimpleQueue[Call]:
        """The inbox of a free thread, which is started if there is none."""
        if self._main_is_free:
            self._main_is_free = False
            return self._main_inbox
        if self._idle_inboxes:
            return self._idle_inboxes.pop()
        inbox: SimpleQueue[Call] = SimpleQueue()
        threading.Thread(target=self._work, args=(inbox,), daemon=True).start()
        return inbox

    def _work(self, inbox: SimpleQueue[Call]) -> None:
        while True:
            with contextlib.suppress(Cancelled):  # A cancellation can arrive just after its call has ended.
                line = self._handler.run_sync(inbox.get())
                # Freed before the server hears of the end, so that its next call finds this thread.
                if inbox is self._main_inbox:
                    self._main_is_free = True
                else:
                    self._idle_inboxes.append(inbox)
                self._channel.write(line)


def _listen(channel: Channel, handler: Handler, scheduler: _Scheduler) -> None:
    """Act on each message from the server. This has a thread of its own."""
    try:
        while True:
            message = channel.receive()
            if message["type"] == "call":
                scheduler.submit(message)
            elif message["type"] == "nested_outcome":
                channel.deliver(message)
            else:
                handler.cancel(message["id"])
    finally:
        # Without this thread the worker is deaf. Dying tells the server at once.
        traceback.print_exc()
        os._exit(_EXIT_INTERNAL_ERROR)
