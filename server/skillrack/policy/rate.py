"""Enforces the `rate_limit` of a manifest or of a principal, with a sliding window for each.

The windows are kept in this process, or in Redis if several servers (replicas) must share them.
"""

import logging
import math
import time
from collections import defaultdict, deque
from typing import TYPE_CHECKING

import anyio.to_thread

from skillrack.api.errors import SkillError
from skillrack.config.periods import Rate
from skillrack.config.secrets import SecretError, read_url
from skillrack.config.source import Config
from skillrack.problems import how_to_install

if TYPE_CHECKING:
    from limits.strategies import MovingWindowRateLimiter

logger = logging.getLogger(__name__)

_REDIS_TIMEOUT_SECONDS = 2
_REDIS_THREADS = 16


class RateLimiter:
    """Counts each skill's calls, and refuses those that are over its rate limit."""

    def __init__(self) -> None:
        self._local = _LocalWindows()
        self._redis = _RedisWindows()
        self._redis_threads = anyio.CapacityLimiter(_REDIS_THREADS)

    async def admit(self, name: str, rate: Rate, config: Config, *, is_live: bool) -> None:
        """Count one call of a skill, or raise `SkillError` if it is over the limit.

        Replays and tests are not live. They are counted in this process, so that they leave the count in Redis alone.
        """
        await self._admit(name, rate, config, is_shared=is_live, lead=f"{name} takes")

    async def admit_principal(self, name: str, rate: Rate, config: Config) -> None:
        """The same for a principal's top-level call."""
        window = f"principal {name}"  # No skill's name has a space.
        await self._admit(window, rate, config, is_shared=True, lead="You may make")

    async def _admit(self, window: str, rate: Rate, config: Config, *, is_shared: bool, lead: str) -> None:
        redis = config.settings.replicas.redis
        if is_shared and redis:
            wait_seconds = await anyio.to_thread.run_sync(
                self._redis.count_call, window, rate, config, redis, limiter=self._redis_threads
            )
        else:
            wait_seconds = self._local.count_call(window, rate)
        if wait_seconds is None:
            return
        article = "an" if rate.period == "hour" else "a"
        whole_seconds = max(math.ceil(wait_seconds), 1)
        message = f"{lead} {rate.calls} calls {article} {rate.period}. Try again in {whole_seconds} s."
        raise SkillError(message, code="rate_limited")


class _LocalWindows:
    """The times of each skill's recent calls in this process."""

    def __init__(self) -> None:
        self._call_times: defaultdict[str, deque[float]] = defaultdict(deque)

    def count_call(self, name: str, rate: Rate) -> float | None:
        """Count a call and return None or, if the window is full, return the seconds until it has room."""
        now = time.monotonic()
        times = self._call_times[name]
        while times and times[0] <= now - rate.seconds:
            times.popleft()
        if len(times) >= rate.calls:
            # Not always the oldest call: an edit may have lowered the limit.
            return times[-rate.calls] + rate.seconds - now
        times.append(now)
        return None


class _RedisWindows:
    """The windows that all replicas share, kept in Redis by the optional `limits` library. Its calls block."""

    def __init__(self) -> None:
        self._limiters_by_url: dict[str, MovingWindowRateLimiter] = {}
        self._last_failure: str | None = None

    def count_call(self, name: str, rate: Rate, config: Config, redis: str) -> float | None:
        """Count a call and return None or, if the window is full, return the seconds until it has room.

        Raises `SkillError` if Redis cannot be used: whatever goes wrong, the limit is not lifted.
        """
        try:
            wait_seconds = self._ask_redis(name, rate, config, redis)
        except ImportError:
            failure = f"it needs the library `limits`. {how_to_install('replicas')}"
        except SecretError as error:
            failure = str(error)
        except Exception as error:
            failure = type(error).__name__  # Its text may quote the URL, which may hold a password.
        else:
            self._last_failure = None
            return wait_seconds
        if failure != self._last_failure:
            logger.error("Redis cannot be used (%s), so calls under a rate_limit are refused.", failure)
        self._last_failure = failure
        message = "The call was not run: its rate limit cannot be checked in Redis. Try again soon."
        raise SkillError(message, code="unavailable")

    def _ask_redis(self, name: str, rate: Rate, config: Config, redis: str) -> float | None:
        import limits

        url = read_url(config, redis)
        if url not in self._limiters_by_url:
            storage = limits.storage.storage_from_string(
                url, socket_timeout=_REDIS_TIMEOUT_SECONDS, socket_connect_timeout=_REDIS_TIMEOUT_SECONDS
            )
            self._limiters_by_url[url] = limits.strategies.MovingWindowRateLimiter(storage)
        limiter = self._limiters_by_url[url]
        window = limits.RateLimitItemPerSecond(rate.calls, multiples=rate.seconds, namespace="skillrack")
        if limiter.hit(window, name):
            return None
        return limiter.get_window_stats(window, name).reset_time - time.time()
