"""Runs a command's work beside a rack, and shuts the rack down in order on Ctrl-C or SIGTERM."""

import asyncio
import contextlib
import gc
import signal
import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

import anyio

from skillrack.cli.output import logging_to_stderr
from skillrack.config.source import ConfigSource

if TYPE_CHECKING:
    from skillrack.rack import Rack

T = TypeVar("T")


def with_rack(
    source: ConfigSource, work: Callable[["Rack"], Awaitable[T]], *, serving: bool, data_root: str | None = None
) -> T | None:
    """The work's result, or None if a signal ended it."""

    async def run(rack: "Rack") -> T | None:
        result = None
        async with anyio.create_task_group() as signals:
            stop = anyio.CancelScope()
            signals.start_soon(_stop_on_signal, stop, rack.draining if serving else None)
            async with rack.running(serving=serving):
                with stop:
                    result = await work(rack)
            signals.cancel_scope.cancel()
        return result

    with logging_to_stderr():
        from skillrack.rack import Rack

        _allow_many_files()
        rack = Rack(source, data_root=data_root)
        # What exists by now lives long. Left in, each full collection would walk every skill, in the middle of a call.
        gc.freeze()
        gc.enable()
        return anyio.run(run, rack)


def _allow_many_files() -> None:
    """Each worker costs pipes and sockets, and the usual soft limit is 256 or 1,024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 10_240)), hard))


async def _stop_on_signal(stop: anyio.CancelScope, draining: asyncio.Event | None) -> None:
    """A server's first SIGTERM lets the calls in flight finish."""
    if sys.platform == "win32":  # Its event loop cannot receive signals.
        return
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as received:
        async for number in received:
            if number == signal.SIGTERM and draining and not draining.is_set():
                draining.set()
            else:
                stop.cancel()
