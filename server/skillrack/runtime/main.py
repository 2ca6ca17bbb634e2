"""A worker's life: take the skill's code, import it, then answer requests until the pipe closes."""

import contextlib
import os
import site
import sys
import threading
import traceback
from queue import SimpleQueue

from skillrack.api.context import Frame
from skillrack.platforms.confine import confine, limit_memory
from skillrack.runtime.channel import Channel
from skillrack.runtime.denials import explain
from skillrack.runtime.handler import Cancelled, Handler, describe
from skillrack.runtime.importer import import_entry
from skillrack.runtime.typed import DESCRIBE, TYPED, allow_typed_dicts

# Half of the usual, since stacks count against the memory cap.
_STACK_BYTES = 4 * 1024 * 1024


class _Runners:
    """One thread for each call in flight or, for an async handler, the event loop on the main thread.

    The main thread takes a call whenever it is free. It ran the imports, so objects bound to their thread, such as a
    SQLite connection, keep working for as long as calls come one at a time.
    """

    def __init__(self, handler: Handler, channel: Channel) -> None:
        self._handler = handler
        self._channel = channel
        self._main: SimpleQueue[Frame] = SimpleQueue()
        self._main_is_free = True
        self._spare: list[SimpleQueue[Frame]] = []
        if handler.is_async:
            handler.loop.create()

    def submit(self, request: Frame) -> None:
        if self._handler.is_async:
            self._handler.start_async(request)
            return
        if self._main_is_free:
            self._main_is_free = False
            inbox = self._main
        elif self._spare:
            inbox = self._spare.pop()
        else:
            inbox = SimpleQueue()
            try:
                threading.Thread(target=self._work, args=(inbox,), daemon=True).start()
            except RuntimeError:  # Each thread's stack counts against the memory cap.
                error = {"code": "busy", "message": "The skill has no memory for another call at once. Try again."}
                self._channel.send({"type": "failed", "id": request["id"], "error": error, "retry": True, "detail": ""})
                return
        inbox.put(request)

    def work_here(self) -> None:
        if self._handler.is_async:
            self._handler.loop.run_here()
        else:
            self._work(self._main)

    def _work(self, inbox: SimpleQueue[Frame]) -> None:
        while True:
            with contextlib.suppress(Cancelled):  # It can land just after its call has ended.
                line = self._handler.answer(inbox.get())
                if inbox is self._main:
                    self._main_is_free = True
                else:
                    self._spare.append(inbox)
                self._channel.write(line)


def _listen(channel: Channel, handler: Handler, runners: _Runners) -> None:
    try:
        while True:
            frame = channel.receive()
            if frame["type"] == "call":
                runners.submit(frame)
            elif frame["type"] == "answer":
                channel.answered(frame)
            else:
                handler.cancel(frame["id"])
    finally:
        # Without this thread the worker is deaf. Dying tells the server at once.
        traceback.print_exc()
        os._exit(70)


def _fault(error: BaseException, start: Frame) -> Frame:
    """Blame the innermost line that belongs to the skill."""
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno))
    own = [place for place in places if place[0].startswith(start["folder"] + os.sep)]
    file, line = own[-1] if own else (os.path.join(start["folder"], start["entry"]), 1)
    denial = explain(error, start["rules"]) if own else None
    return {"type": "fault", "file": file, "line": line, "reason": str(denial or (describe(error) if own else error))}


def _restrict(start: Frame) -> None:
    if start["max_memory"]:
        limit_memory(start["max_memory"])
    if start["rules"]:
        confine(start["rules"])
        open(traceback.__file__, "rb").close()  # If Python itself is shut out, every skill would seem broken.


def _add_packages(packages: str) -> None:
    ours = {*site.getsitepackages(), sys.path[-1]}  # After the standard library, and before the server's packages.
    sys.path.insert(next(at for at, path in enumerate(sys.path) if path in ours), packages)
    site.addsitedir(packages)  # Only once confined: a .pth file is code.
    os.environ["PYTHONPATH"] = packages
    os.environ["PATH"] = os.pathsep.join([os.path.join(packages, "bin"), os.environ.get("PATH", os.defpath)])


def main() -> None:
    threading.stack_size(_STACK_BYTES)
    channel = Channel()
    start = channel.receive()
    try:
        _restrict(start)
    except Exception as error:
        channel.send({"type": "cannot_start", "reason": describe(error)})
        os._exit(1)
    channel.send({"type": "started"})
    try:
        if start["packages"]:
            _add_packages(start["packages"])
        sources = {name: text.encode("latin-1") for name, text in start.pop("sources").items()}
        if start["function"].startswith((DESCRIBE, TYPED)):
            allow_typed_dicts(sources)
        module = import_entry(start["folder"], start["entry"], sources)
        handler = Handler(module, start["function"], channel, start["rules"])
    except BaseException as error:
        channel.send(_fault(error, start))
        os._exit(1)
    runners = _Runners(handler, channel)
    threading.Thread(target=_listen, args=(channel, handler, runners), daemon=True).start()
    channel.send({"type": "ready"})
    runners.work_here()
