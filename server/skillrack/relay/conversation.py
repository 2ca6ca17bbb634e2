"""Passes the HTTP/1.1 requests of one connection on to the host, and its responses back.

Each direction has a task, so an answer can arrive during an upload. Nothing is read before the last piece has been
sent on, so a slow end holds the other back, and the server keeps no more than a piece.
"""

import contextlib
from collections.abc import Awaitable, Callable

import anyio
import anyio.lowlevel
import h11
from anyio.abc import ByteStream

from skillrack.platforms.tunnel import CONNECTION_ERRORS
from skillrack.relay import heads
from skillrack.relay.bodies import body_for
from skillrack.relay.destination import MAX_HEAD_BYTES, Destination
from skillrack.relay.placeholders import Placeholders
from skillrack.relay.refusal import Refusal

STREAM_ERRORS = (*CONNECTION_ERRORS, anyio.EndOfStream, anyio.BusyResourceError)


class Peer:
    """One end of a conversation: a stream, with the state of HTTP on it."""

    def __init__(self, stream: ByteStream, our_role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        self.stream = stream
        self.http = h11.Connection(our_role, max_incomplete_event_size=MAX_HEAD_BYTES)

    @property
    def has_finished_exchange(self) -> bool:
        """Whether a request and its response are complete, and another may follow."""
        return self.http.our_state is h11.DONE and self.http.their_state is h11.DONE

    async def next_event(self) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            try:
                self.http.receive_data(await self.stream.receive())
            except anyio.EndOfStream:
                self.http.receive_data(b"")
        return event

    async def send(self, event: h11.Event) -> None:
        data = self.http.send(event)
        if data:
            await self.stream.send(data)

    async def refuse(self, refusal: Refusal) -> None:
        """Answer with an error, unless a response has begun. Clients show the status line, so that has the reason."""
        if self.http.our_state not in (h11.IDLE, h11.SEND_RESPONSE):
            return
        reason = f"skillrack: {refusal}".encode("ascii", "replace")
        headers = [("Content-Type", "text/plain"), ("Content-Length", str(len(reason))), ("Connection", "close")]
        with contextlib.suppress(*STREAM_ERRORS, h11.LocalProtocolError):  # The answer to HEAD can have no body.
            await self.send(h11.Response(status_code=refusal.status, reason=reason, headers=headers))
            await self.send(h11.Data(data=reason))
            await self.send(h11.EndOfMessage())


class Conversation:
    """One connection of a worker, and the one to the host that serves it. Either ends with the other."""

    def __init__(
        self, worker: Peer, destination: Destination, placeholders: Placeholders, warn: Callable[[str], None]
    ) -> None:
        self._worker = worker
        self._destination = destination
        self._placeholders = placeholders
        self._warn = warn
        self._next_exchange = anyio.Event()
        self._refusal: Refusal | None = None

    async def run(self, connect: Callable[[], Awaitable[ByteStream]]) -> None:
        """Serve requests until either end closes. Raises `Refusal` for one that cannot be served."""
        first = await self._from_worker()
        if not isinstance(first, h11.Request):
            return
        first = self._for_host(first)
        host = Peer(await connect(), h11.CLIENT)
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._until_either_ends, lambda: self._pass_requests(first, host), tasks.cancel_scope)
                tasks.start_soon(self._until_either_ends, lambda: self._pass_responses(host), tasks.cancel_scope)
        finally:
            await anyio.aclose_forcefully(host.stream)
        if self._refusal:
            raise self._refusal

    async def _until_either_ends(self, direction: Callable[[], Awaitable[None]], both: anyio.CancelScope) -> None:
        try:
            await direction()
        except Refusal as refusal:
            self._refusal = refusal
        except STREAM_ERRORS:
            pass  # The worker has gone.
        both.cancel()

    def _begin_next_exchange(self, host: Peer) -> None:
        """Go on to the next request, if both directions are through with this one."""
        if self._worker.has_finished_exchange and host.has_finished_exchange:
            self._worker.http.start_next_cycle()
            host.http.start_next_cycle()
            self._next_exchange.set()
            self._next_exchange = anyio.Event()

    # From the worker to the host

    async def _pass_requests(self, first: h11.Request, host: Peer) -> None:
        await _send_if_heard(host, first)
        while True:
            event = await self._from_worker()
            if isinstance(event, h11.Request):
                await _send_if_heard(host, self._for_host(event))
            elif isinstance(event, h11.Data):
                await _send_if_heard(host, h11.Data(data=event.data))
            elif isinstance(event, h11.EndOfMessage):
                await _send_if_heard(host, h11.EndOfMessage())
                self._begin_next_exchange(host)
            elif event is h11.PAUSED:  # The next request has come before this one's response.
                await self._next_exchange.wait()
            else:
                return

    async def _from_worker(self) -> object:
        try:
            return await self._worker.next_event()
        except h11.RemoteProtocolError as error:
            if self._worker.http.trailing_data[1]:  # It has hung up.
                return h11.ConnectionClosed()
            message = f"only HTTP/1.1 can be sent to {self._destination.address}, which has a secret bound to it"
            raise Refusal(error.error_status_hint, message) from None

    def _for_host(self, request: h11.Request) -> h11.Request:
        return heads.request_for_host(request, self._destination, self._placeholders, self._warn)

    # From the host to the worker

    async def _pass_responses(self, host: Peer) -> None:
        while self._worker.http.our_state is not h11.MUST_CLOSE:
            event = await self._from_host(host)
            try:
                if isinstance(event, h11.InformationalResponse):
                    await self._worker.send(heads.interim_for_worker(event, self._placeholders.scrubber))
                elif isinstance(event, h11.Response) and self._worker.http.our_state is h11.SEND_RESPONSE:
                    await self._pass_response(event, host)
                    self._begin_next_exchange(host)
                else:
                    return
            except h11.LocalProtocolError:
                raise self._bad_response() from None

    async def _pass_response(self, response: h11.Response, host: Peer) -> None:
        scrubber = self._placeholders.scrubber
        encodings = heads.listed_values(response, b"content-encoding")
        body = body_for(encodings, scrubber)
        await self._worker.send(heads.response_for_worker(response, scrubber, keeps_length=not encodings))
        while isinstance(event := await self._from_host(host), h11.Data):
            for index, piece in enumerate(body.feed(bytes(event.data))):
                await self._send_piece(piece)
                if index:  # A little compressed data can be a lot of work.
                    await anyio.lowlevel.checkpoint()
        await self._send_piece(body.finish())
        await self._worker.send(h11.EndOfMessage())  # Any trailers are left out.

    async def _send_piece(self, piece: bytes) -> None:
        if piece:
            await self._worker.send(h11.Data(data=piece))

    async def _from_host(self, host: Peer) -> object:
        try:
            return await host.next_event()
        except (h11.RemoteProtocolError, *STREAM_ERRORS):  # h11's message quotes what the host sent.
            if self._worker.http.our_state in (h11.IDLE, h11.DONE):
                return h11.ConnectionClosed()
            raise self._bad_response() from None

    def _bad_response(self) -> Refusal:
        return Refusal(502, f"{self._destination.address} sent no whole and valid HTTP response")


async def _send_if_heard(host: Peer, event: h11.Event) -> None:
    """Send a part of a request. A failure is left to the other direction, which may yet read an answer."""
    with contextlib.suppress(*STREAM_ERRORS, h11.LocalProtocolError):
        await host.send(event)
