"""Serves MCP on stdin and stdout, to the one client that started this process."""

import os

import anyio
from mcp.shared.message import SessionMessage

from skillrack import limits
from skillrack.protocol.backlog import Backlog
from skillrack.protocol.backpressure import ReadStream, WriteStream
from skillrack.protocol.pipes import Input, Output
from skillrack.protocol.server import RackServer
from skillrack.protocol.stdio_messages import MessageSource
from skillrack.rack import Rack

_STDIN = 0
_STDOUT = 1
_STDERR = 2
_POLL_SECONDS = 0.02
_LAST_ERRORS_SECONDS = 1
# Between a call's end and the writing of its answer, the server looks idle for a moment.
_IDLE_POLLS_BEFORE_EXIT = 3


async def serve_stdio(server: RackServer, rack: Rack) -> None:
    """Serve until the client closes its end, or `rack.draining` is set and the calls in flight have been answered."""
    incoming = os.dup(_STDIN)
    outgoing = os.dup(_STDOUT)
    _redirect_standard_streams()
    async with server.running(), anyio.create_task_group() as tasks:
        stop = tasks.cancel_scope.cancel
        backlog = Backlog(rack.reloader.catalog.config.state)
        output = Output(outgoing, backlog, on_closed=stop)
        messages = MessageSource(await Input.open(incoming), output, backlog, disconnect=stop)

        async def write_message(item: SessionMessage) -> None:
            # The SDK's own stream hands each message to another task, which adds turns of the event loop to a call.
            output.write(item.message.model_dump_json(by_alias=True, exclude_unset=True) + "\n")

        async def stop_when_drained() -> None:
            await rack.draining.wait()
            await _drain(server, rack, backlog)
            server.list_changes.listen.close()  # Each `subscriptions/listen` now sends its result.
            await anyio.sleep(_POLL_SECONDS)
            stop()

        tasks.start_soon(stop_when_drained)
        try:
            read_stream = ReadStream(messages, backlog, disconnect=stop)
            await server.serve_connection(read_stream, WriteStream(write_message, backlog))
            await backlog.wait_while_client_reads(limits.LAST_OUTPUT_SECONDS)
            stop()
        finally:
            # The SDK has just answered the requests that were cancelled, with an error.
            with anyio.move_on_after(_LAST_ERRORS_SECONDS, shield=True):
                await backlog.wait_until_empty()
    if not rack.draining.is_set():
        await _finish_background_calls(rack)


async def _finish_background_calls(rack: Rack) -> None:
    """Wait for the calls that have outlasted the client, until they have ended or the time is up."""
    rack.draining.set()
    with anyio.move_on_after(rack.reloader.catalog.config.settings.limits.drain_timeout):
        while rack.dispatcher.has_background_work:
            await anyio.sleep(_POLL_SECONDS)


def _redirect_standard_streams() -> None:
    """Point stdin at nothing and stdout at stderr, so that a stray print or prompt cannot touch the protocol."""
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), _STDIN)
    os.dup2(_STDERR, _STDOUT)


async def _drain(server: RackServer, rack: Rack, backlog: Backlog) -> None:
    """Refuse new calls, and wait until those in flight have been answered or the time is up."""
    rack.dispatcher.refuse_new_calls()
    with anyio.move_on_after(rack.reloader.catalog.config.settings.limits.drain_timeout):
        idle_polls = 0
        while idle_polls < _IDLE_POLLS_BEFORE_EXIT:
            if server.is_busy or not backlog.is_empty:
                idle_polls = 0
            else:
                idle_polls += 1
            await anyio.sleep(_POLL_SECONDS)
    if server.is_busy:
        await server.cut_off()
