"""Measures, from inside a worker, whether its other threads are computing or only waiting.

The measuring thread sleeps. If the process uses CPU time meanwhile, another thread is computing. Python code also makes
the sleeper wake late, since it holds on to the interpreter. That shows even when the machine is too busy to give the
worker a whole core.
"""

import threading
import time
from typing import NamedTuple

from skillrack.platforms.current import worker_side

# A thread that computes gives the interpreter up only after 5 ms, so a sleeper wakes at least this late.
_LATE_SECONDS = 0.003
# The shares of a core that count as computing: by itself, and when the sleeper also wakes late.
_HIGH_CPU_SHARE = 0.7
_LOW_CPU_SHARE = 0.1
# A thread counts as computing if it has used this much between two counts, and then for a while. With many of them,
# each gets a turn only now and then.
_THREAD_CPU_SECONDS = 0.002
_THREAD_MEMORY_SECONDS = 1.0


class Sample(NamedTuple):
    """What happened during one sleep."""

    seconds: float
    cpu_seconds: float
    was_late: bool

    @property
    def was_kept_waiting(self) -> bool:
        """Whether Python code was computing. Even the shortest sleep shows that."""
        return self.was_late and self.cpu_seconds > self.seconds * _LOW_CPU_SHARE

    @property
    def was_computing(self) -> bool:
        """Whether any code was. That takes a sleep of many milliseconds, since the CPU clock moves in ticks."""
        return self.was_kept_waiting or self.cpu_seconds > self.seconds * _HIGH_CPU_SHARE


def sample(seconds: float) -> Sample:
    began = time.perf_counter()
    cpu_before = time.process_time()
    time.sleep(seconds)
    slept = time.perf_counter() - began
    return Sample(slept, time.process_time() - cpu_before, was_late=slept > seconds + _LATE_SECONDS)


class ComputingThreads:
    """Counts the threads that have been computing, other than the one that asks."""

    def __init__(self) -> None:
        self._cpu_seconds: dict[int, float] = {}
        self._computed_at: dict[int, float] = {}
        self.count()

    def count(self) -> int | None:
        """None if the platform does not tell a thread's CPU time."""
        before = self._cpu_seconds
        others = [thread.native_id for thread in threading.enumerate() if thread is not threading.current_thread()]
        measured = worker_side().cpu_seconds_by_thread(filter(None, others))
        if measured is None:
            return None
        self._cpu_seconds = measured

        now = time.monotonic()
        for thread, cpu_seconds in measured.items():
            if cpu_seconds - before.get(thread, cpu_seconds) > _THREAD_CPU_SECONDS:
                self._computed_at[thread] = now
        self._computed_at = {
            thread: at for thread, at in self._computed_at.items() if now - at < _THREAD_MEMORY_SECONDS
        }
        return len(self._computed_at)
