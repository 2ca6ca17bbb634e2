"""Gives each call in flight a thread or, for an async handler, a task. This runs in the worker."""

import contextlib
import threading
import time
from queue import SimpleQueue

from skillrack.api.errors import SkillError
from skillrack.runtime.admission import Admission
from skillrack.runtime.channel import Channel
from skillrack.runtime.failures import Cancelled, exit_on_fault, failed_message
from skillrack.runtime.handler import Handler
from skillrack.runtime.messages import Call


class Scheduler:
    """Starts the calls that `admission` lets in, and sends the line that ends each.

    The main thread takes a call whenever it is free. It ran the imports, so objects bound to their thread, such as a
    SQLite connection, keep working for as long as calls come one at a time. An async handler's event loop runs there.
    """

    def __init__(self, handler: Handler, channel: Channel) -> None:
        self._unbegun: set[int] = set()
        """The jobs whose tasks the event loop has not come to yet."""
        self.admission = Admission(channel, count_unbegun=lambda: len(self._unbegun))
        self._handler = handler
        self._channel = channel
        self._main_inbox: SimpleQueue[Call] = SimpleQueue()
        self._main_is_free = True
        self._idle_inboxes: list[SimpleQueue[Call]] = []
        if handler.is_async:
            handler.loop.create()

    def submit(self, call: Call) -> None:
        if not self.admission.take(call["id"]):
            return
        if self._handler.is_async:
            self._unbegun.add(call["id"])
            self._handler.loop.start(self._run_async(call))
            return
        try:
            inbox = self._claim_thread()
        except RuntimeError as shortage:  # Each thread's stack counts against the memory cap.
            self._handler.wear.check_failure(shortage)
            self.admission.ended(cpu_seconds=0)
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
        try:
            while True:
                with contextlib.suppress(Cancelled):  # A cancellation can arrive just after its call has ended.
                    self._run_next(inbox)
        except Exception:
            exit_on_fault()

    def _run_next(self, inbox: SimpleQueue[Call]) -> None:
        call = inbox.get()
        cpu_before = time.thread_time()
        line = self._handler.run_sync(call)
        # Freed before the server hears of the end, so that its next call finds this thread.
        if inbox is self._main_inbox:
            self._main_is_free = True
        else:
            self._idle_inboxes.append(inbox)
        self._end(line, cpu_before)

    async def _run_async(self, call: Call) -> None:
        self._unbegun.discard(call["id"])
        cpu_before = time.thread_time()
        try:
            self._end(await self._handler.run_async(call), cpu_before)
        except Exception:
            exit_on_fault()

    def _end(self, line: bytes, cpu_before: float) -> None:
        self.admission.ended(time.thread_time() - cpu_before)
        self._channel.write(line)
        self._handler.wear.check_now_and_then()
