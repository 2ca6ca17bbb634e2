"""Decides how many calls a worker takes on at once. This runs in the worker.

Calls that wait can share a process without limit. Calls that compute cannot: they take turns at one interpreter, so
forty of them all finish late, and may all time out. Nothing tells which kind a call is until it runs.

So a worker that may be computing says `Full`, and the server takes back the calls that have not begun. From then on
the worker is limited: the server sends only as many as it offers `Room` for. It offers more, step by step, for as long
as those that it took turn out to wait. When it neither computes nor uses its offers, it lifts the limit.
"""

import threading
import time
from collections.abc import Callable

from skillrack.runtime.channel import Channel
from skillrack.runtime.cpu_use import ComputingThreads, sample
from skillrack.runtime.messages import Full, Room

_NAP_SECONDS = 0.0001
# The time between two steps: for a skill whose calls are known to be cheap, and for one that may wait and then compute.
_QUICK_STEP_SECONDS = 0.025
_CAREFUL_STEP_SECONDS = 0.1
# After computing for this long, the worker tells the server that a second one would help.
_CONFIRMING_SECONDS = 0.04
# A nap misses C code, and calls that have yet to start computing. So a worker is also limited at this many calls.
_FIRST_CHECKPOINT = 8
_CHEAP_CALL_CPU_SECONDS = 0.005
# With no costly call ending, one more may compute after this long for each that does. One must not shut out the rest.
_STALL_SECONDS = 0.5


class Admission:
    """Counts the running calls, and tells the server when to hold further ones back."""

    def __init__(self, channel: Channel, count_unbegun: Callable[[], int]) -> None:
        """`count_unbegun` gives the number of calls that stand behind one which blocks the event loop."""
        self._channel = channel
        self._count_unbegun = count_unbegun
        self._lock = threading.Lock()
        self._running = 0
        self._checkpoint = _FIRST_CHECKPOINT
        self._was_last_call_cheap = False
        self._is_dropping = False
        """True from `Full` until the server has heard it. The calls that arrive meanwhile have been taken back."""
        self._is_limited = False

        # The rest counts only while it is limited.
        self._is_computing = False
        self._allowance = 1
        """How many calls may compute at once."""
        self._offered = 0
        """The room that the server has been told of, and has not used."""
        self._stalled_since = 0.0

    def take(self, job_id: int) -> bool:
        """Whether to begin a call that has arrived. If so, `ended` must follow. If not, the server takes it back."""
        if self._is_dropping:
            return False
        if self._running and not self._is_limited and self._limit_if_busy(job_id):
            return False
        with self._lock:
            self._running += 1
            self._offered = max(0, self._offered - 1)
        return True

    def resume(self) -> None:
        """Take calls again, since the server has heard `Full`."""
        self._is_dropping = False

    def ended(self, cpu_seconds: float) -> None:
        """Note that a call has ended, and how much it computed. Its place is offered without delay."""
        with self._lock:
            self._running -= 1
            self._was_last_call_cheap = cpu_seconds < _CHEAP_CALL_CPU_SECONDS
            if not self._running:
                self._checkpoint = _FIRST_CHECKPOINT
            if not self._is_limited:
                return
            if self._was_last_call_cheap:
                self._offer(1)
                return
            self._allowance = max(self._allowance // 2, 1)
            self._stalled_since = time.monotonic()
            self._offer(self._allowance - self._running - self._offered)

    def _limit_if_busy(self, job_id: int) -> bool:
        """Say `Full` if the running calls may be computing. Returns whether that was said."""
        nap = sample(_NAP_SECONDS)
        if not nap.was_kept_waiting and self._running < self._checkpoint:
            return False
        with self._lock:
            try:
                threading.Thread(target=self._step_until_free, daemon=True).start()
            except RuntimeError:  # With no thread to lift the limit again, there must be none.
                return False
            self._is_dropping = True
            self._is_limited = True
            # One call into C, such as sum(range(10**7)), can hold the interpreter for that long and stretch the nap.
            self._is_computing = nap.cpu_seconds > _CONFIRMING_SECONDS
            self._allowance = 1
            self._offered = 0
            self._stalled_since = time.monotonic()
            self._channel.send(Full(type="full", id=job_id, is_computing=self._is_computing))
            self._offer(self._allowance - self._running)
        return True

    def _step_until_free(self) -> None:
        """Measure the worker and offer room, again and again, and then lift the limit. This has a thread of its own."""
        threads = ComputingThreads()
        seconds_computing = 0.0
        while True:
            step_seconds = _QUICK_STEP_SECONDS if self._was_last_call_cheap else _CAREFUL_STEP_SECONDS
            step = sample(step_seconds)
            thread_count = threads.count()
            if step.was_computing:
                seconds_computing += step.seconds
            else:
                seconds_computing = 0
            with self._lock:
                if not step.was_computing and self._offered:
                    self._lift_limit()
                    return
                self._report_computing(seconds_computing > _CONFIRMING_SECONDS)
                if step.was_computing:
                    self._take_step(self._computing_calls(thread_count))
                else:
                    self._take_step(computing=0)

    def _computing_calls(self, thread_count: int | None) -> int:
        """How many of the running calls compute, given that one does. If the platform cannot tell, all of them do."""
        if thread_count is None:
            return self._running
        computing = max(thread_count, 1) + self._count_unbegun()
        return min(computing, self._running)

    def _take_step(self, computing: int) -> None:
        """Offer room if fewer calls compute than are allowed to. The more of them wait, the more is offered."""
        now = time.monotonic()
        if computing >= self._allowance and now - self._stalled_since > _STALL_SECONDS * computing:
            self._allowance = computing + 1
            self._stalled_since = now
        if self._offered or computing >= self._allowance:
            return
        waiting = self._running - computing
        if self._was_last_call_cheap:
            self._offer(1 + waiting)
        else:
            self._offer(1 + waiting // 2)

    def _report_computing(self, is_computing: bool) -> None:
        if is_computing != self._is_computing:
            self._is_computing = is_computing
            self._channel.send(Room(type="room", calls=0, is_computing=is_computing))

    def _offer(self, calls: int) -> None:
        if calls > 0:
            self._offered += calls
            self._channel.send(Room(type="room", calls=calls, is_computing=self._is_computing))

    def _lift_limit(self) -> None:
        self._is_limited = False
        self._checkpoint = max(2 * self._running, _FIRST_CHECKPOINT)
        self._channel.send(Room(type="room", calls=None, is_computing=False))
