"""`rate_limit`, as a sliding window for each skill name: in this process, or in Redis for all replicas."""

import logging
import math
import time
from collections import defaultdict, deque
from typing import TYPE_CHECKING

import anyio.to_thread

from skillrack.api.errors import SkillError
from skillrack.config.secrets import SecretError, read_url
from skillrack.config.source import Config
from skillrack.skills.manifest import Rate

if TYPE_CHECKING:
    from limits.strategies import MovingWindowRateLimiter

logger = logging.getLogger(__name__)

_REDIS_SECONDS = 2


class RateLimiter:
    def __init__(self) -> None:
        self._admitted: defaultdict[str, deque[float]] = defaultdict(deque)
        self._shared: dict[str, MovingWindowRateLimiter] = {}
        self._threads = anyio.CapacityLimiter(16)
        self._trouble: str | None = None

    async def admit(self, name: str, rate: Rate, config: Config, *, is_live: bool) -> None:
        """Replays and tests do not spend the replicas' share."""
        if is_live and (redis := config.settings.replicas.redis):
            wait = await anyio.to_thread.run_sync(self._wait_in_redis, name, rate, config, redis, limiter=self._threads)
        else:
            wait = self._wait_here(name, rate)
        if wait is not None:
            message = f"{name} takes {rate.calls} calls a {rate.period}. Try again in {max(math.ceil(wait), 1)} s."
            raise SkillError(message.replace("a hour", "an hour"), code="rate_limited")

    def _wait_here(self, name: str, rate: Rate) -> float | None:
        now, times = time.monotonic(), self._admitted[name]
        while times and times[0] <= now - rate.seconds:
            times.popleft()
        if len(times) >= rate.calls:
            return times[-rate.calls] + rate.seconds - now
        times.append(now)
        return None

    def _wait_in_redis(self, name: str, rate: Rate, config: Config, redis: str) -> float | None:
        try:
            import limits

            if (url := read_url(config, redis)) not in self._shared:
                storage = limits.storage.storage_from_string(
                    url, socket_timeout=_REDIS_SECONDS, socket_connect_timeout=_REDIS_SECONDS
                )
                self._shared[url] = limits.strategies.MovingWindowRateLimiter(storage)
            limiter, window = self._shared[url], limits.RateLimitItemPerSecond(rate.calls, rate.seconds, "skillrack")
            wait = (
                None if limiter.hit(window, name) else limiter.get_window_stats(window, name).reset_time - time.time()
            )
        except ImportError:
            trouble = "it needs the library `limits`. Run: pip install 'skillrack[replicas]'"
        except SecretError as error:
            trouble = str(error)
        except Exception as error:  # Whatever Redis does, the limit is not lifted. The text may quote the URL.
            trouble = type(error).__name__
        else:
            self._trouble = None
            return wait
        if trouble != self._trouble:
            logger.error("Redis cannot be used (%s), so skills with a rate_limit are refused.", trouble)
        self._trouble = trouble
        raise SkillError(
            f"{name} was not run: its rate limit cannot be checked in Redis. Try again soon.", code="unavailable"
        )
