"""Runs a command's work beside a rack, and shuts the rack down in order on Ctrl-C or SIGTERM."""

import gc
import signal
import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

import anyio

from skillrack.cli.output import logging_to_stderr
from skillrack.config.source import Source

if TYPE_CHECKING:
    from skillrack.rack import Rack

T = TypeVar("T")


def with_rack(source: Source, work: Callable[["Rack"], Awaitable[T]], *, serving: bool) -> T | None:
    """The work's result, or None if a signal ended it."""

    async def run(rack: "Rack") -> T | None:
        result = None
        async with anyio.create_task_group() as signals:
            stop = anyio.CancelScope()
            if sys.platform != "win32":
                signals.start_soon(_stop_on_signal, stop)
            async with rack.running(serving=serving):
                with stop:
                    result = await work(rack)
            signals.cancel_scope.cancel()
        return result

    with logging_to_stderr():
        from skillrack.rack import Rack

        rack = Rack(source)
        # What exists by now lives long. Left in, each full collection would walk every skill, in the middle of a call.
        gc.freeze()
        gc.enable()
        return anyio.run(run, rack)


async def _stop_on_signal(stop: anyio.CancelScope) -> None:
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as received:
        async for _ in received:
            stop.cancel()
