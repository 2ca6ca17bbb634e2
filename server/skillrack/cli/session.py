"""Starts a rack for a command that calls skills, and shuts it down in order, on Ctrl-C or SIGTERM too.

A rack is the server without its protocol: the loaded skills, the workers that run them, and the call log.
"""

import gc
import os
import signal
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

import anyio

from skillrack.cli.stderr_log import logging_to_stderr
from skillrack.config.source import ConfigSource
from skillrack.platforms.current import conventions
from skillrack.tasks import side_tasks

if TYPE_CHECKING:
    from skillrack.rack import Rack

T = TypeVar("T")

# More than the usual 256 or 1,024, since each worker costs pipes and sockets.
_WANTED_OPEN_FILES = 10_240


def run_with_rack(
    source: ConfigSource,
    work: Callable[["Rack"], Awaitable[T]],
    *,
    serving: bool,
    data_root: str | None = None,
    keeps_good_versions: bool = True,
) -> T | None:
    """Run `work` with a running rack. Return its result, or None if a signal ended it.

    `serving` is for a server: the folders are watched, and the first SIGTERM lets the calls in flight finish.
    The last two arguments are those of `Rack`.
    """
    with logging_to_stderr():
        from skillrack.rack import Rack

        conventions().raise_open_file_limit(_WANTED_OPEN_FILES)
        rack = Rack(source, data_root=data_root, keeps_good_versions=keeps_good_versions)
        # What exists by now lives long. Unless it is frozen, each full collection walks every skill during some call.
        gc.freeze()
        gc.enable()  # `serve` turns it off for the launch.
        return anyio.run(_run_until_signal, rack, work, serving)


def new_session_id() -> str:
    """Make the id under which the call log keeps the calls of one command."""
    return f"cli-{os.urandom(6).hex()}"


async def _run_until_signal(rack: "Rack", work: Callable[["Rack"], Awaitable[T]], serving: bool) -> T | None:
    """Run the rack and the work. A signal cancels only the work, so the rack always shuts down in full."""
    result = None
    async with side_tasks() as signal_tasks:
        work_scope = anyio.CancelScope()
        signal_tasks.start_soon(_handle_signals, rack, work_scope, serving)
        async with rack.running(serving=serving):
            with work_scope:
                result = await work(rack)
    return result


async def _handle_signals(rack: "Rack", work_scope: anyio.CancelScope, serving: bool) -> None:
    """Cancel the work on any signal but a server's first SIGTERM, which lets the calls in flight finish."""
    stop_signals = conventions().stop_signals
    if not stop_signals:
        return
    with anyio.open_signal_receiver(*stop_signals) as signals:
        async for number in signals:
            if serving and number == signal.SIGTERM and not rack.draining.is_set():
                rack.draining.set()
            else:
                work_scope.cancel()
