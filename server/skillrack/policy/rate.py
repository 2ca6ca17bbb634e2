"""`rate_limit`, as a sliding window for each skill name. It is kept by the server process, across edits."""

import math
import time
from collections import defaultdict, deque

from skillrack.api.errors import SkillError
from skillrack.load.manifest import Rate


class Rates:
    def __init__(self) -> None:
        self._admitted: defaultdict[str, deque[float]] = defaultdict(deque)

    def admit(self, name: str, rate: Rate) -> None:
        now, times = time.monotonic(), self._admitted[name]
        while times and times[0] <= now - rate.seconds:
            times.popleft()
        if len(times) >= rate.calls:
            wait = math.ceil(times[-rate.calls] + rate.seconds - now)
            message = f"{name} takes {rate.calls} calls a {rate.period}. Try again in {wait} s."
            raise SkillError(message.replace("a hour", "an hour"), code="rate_limited")
        times.append(now)
