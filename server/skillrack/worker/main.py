"""A worker's life: take the skill's code, import it, then answer requests until the pipe closes."""

import contextlib
import os
import threading
import traceback
from queue import SimpleQueue

from skillrack.api.context import Frame
from skillrack.worker.channel import Channel
from skillrack.worker.handler import Cancelled, Handler, describe
from skillrack.worker.importer import import_entry


class _Runners:
    """One thread for each call in flight.

    The main thread takes a call whenever it is free. It ran the imports, so objects bound to their thread, such as a
    SQLite connection, keep working for as long as calls come one at a time.
    """

    def __init__(self, handler: Handler, channel: Channel) -> None:
        self._handler = handler
        self._channel = channel
        self._main: SimpleQueue[Frame] = SimpleQueue()
        self._main_is_free = True
        self._spare: list[SimpleQueue[Frame]] = []

    def submit(self, request: Frame) -> None:
        if self._main_is_free:
            self._main_is_free = False
            inbox = self._main
        elif self._spare:
            inbox = self._spare.pop()
        else:
            inbox = SimpleQueue()
            threading.Thread(target=self._work, args=(inbox,), daemon=True).start()
        inbox.put(request)

    def work_here(self) -> None:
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


def _fault(error: BaseException, folder: str, entry: str) -> Frame:
    """Blame the innermost line that belongs to the skill."""
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno))
    own = [place for place in places if place[0].startswith(folder + os.sep)]
    file, line = own[-1] if own else (os.path.join(folder, entry), 1)
    return {"type": "fault", "file": file, "line": line, "reason": describe(error) if own else str(error)}


def main() -> None:
    channel = Channel()
    start = channel.receive()
    try:
        sources = {name: text.encode("latin-1") for name, text in start.pop("sources").items()}
        handler = Handler(import_entry(start["folder"], start["entry"], sources), start["function"], channel)
    except BaseException as error:
        channel.send(_fault(error, start["folder"], start["entry"]))
        os._exit(1)
    runners = _Runners(handler, channel)
    threading.Thread(target=_listen, args=(channel, handler, runners), daemon=True).start()
    channel.send({"type": "ready"})
    runners.work_here()
