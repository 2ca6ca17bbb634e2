"""Serves MCP on stdin and stdout, to the one client that started this process."""

import json
import os
import re
from collections.abc import Callable
from functools import partial
from typing import Any, cast

import anyio
import mcp_types as types
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from skillrack import limits
from skillrack.protocol.backlog import Backlog
from skillrack.protocol.backpressure import ReadStream, WriteStream, wait_for_client
from skillrack.protocol.pipes import Output, read_lines
from skillrack.protocol.server import RackServer
from skillrack.rack import Rack

_STDIN = 0
_STDOUT = 1
_STDERR = 2
_REQUEST_ID = rb'"id"\s*:\s*(-?[0-9]{1,20}|"[\w.:-]{0,100}")'
_POLL_SECONDS = 0.02
_LAST_ERRORS_SECONDS = 1
# Between a call's end and the writing of its answer, the server looks idle for a moment.
_IDLE_POLLS_BEFORE_EXIT = 3


class _Refusals:
    """The file to which the answers to malformed and overlong lines are written.

    Such a line cannot be held back as a request can. So while the backlog is full, `flush` stops the reading of more.
    """

    def __init__(self, output: Output, backlog: Backlog, disconnect: Callable[[], None]) -> None:
        self._output = output
        self._backlog = backlog
        self._disconnect = disconnect

    async def write(self, text: str) -> None:
        self._output.write(text)

    async def flush(self) -> None:
        if self._backlog.is_full:
            await wait_for_client(self._backlog, self._disconnect)


async def serve_stdio(server: RackServer, rack: Rack) -> None:
    """Serve until the client closes its end, or `rack.draining` is set and the calls in flight have been answered."""
    incoming = os.dup(_STDIN)
    outgoing = os.dup(_STDOUT)
    _redirect_standard_streams()
    async with server.running(), anyio.create_task_group() as tasks:
        stop = tasks.cancel_scope.cancel
        backlog = Backlog(rack.reloader.catalog.config.state)
        output = Output(outgoing, backlog, on_closed=stop)
        refusals = _Refusals(output, backlog, disconnect=stop)
        lines = read_lines(incoming, on_too_long=partial(_refuse_long_request, refusals))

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
        # The SDK asks for files, but only iterates over the one, and calls `write` and `flush` on the other.
        sdk_streams = stdio_server(cast(Any, lines), cast(Any, refusals))
        try:
            async with sdk_streams as (sdk_read_stream, sdk_write_stream), sdk_write_stream:
                read_stream = ReadStream(sdk_read_stream, backlog, disconnect=stop)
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
        while rack.dispatcher.background.count:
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


async def _refuse_long_request(refusals: _Refusals, head: bytes, tail: bytes) -> None:
    """Answer a request that was too long to read, of which only the first and last bytes are known."""
    message = f"The request is over {limits.size(limits.REQUEST_BYTES)}. Put large input in a file in the workspace."
    error = {"code": types.INVALID_REQUEST, "message": message, "data": {"code": "too_large"}}
    request_id = _find_request_id(head, tail)
    await refusals.write(f'{{"jsonrpc":"2.0","id":{request_id},"error":{json.dumps(error)}}}\n')
    await refusals.flush()


def _find_request_id(head: bytes, tail: bytes) -> str:
    """The request's id as JSON text, or "null". Clients put it either before the params or last."""
    before_params = head.partition(b'"params"')[0]
    match = re.search(_REQUEST_ID, before_params)
    if match is None:
        match = re.search(_REQUEST_ID + rb"[^{}]*\}\s*$", tail)
    if match is None:
        return "null"
    return match[1].decode()
