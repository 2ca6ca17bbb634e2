"""Stands between one worker and the hosts that its secrets are bound to.

The broker or the proxy passes it each connection to such a host's address. It ends the worker's TLS with a certificate
of its own, and opens a verified connection to the host. If the connection turns out to be for another granted name at
that address, its bytes are passed on unread.
"""

import contextlib
import re
import traceback
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial

import anyio
import h11
from anyio.abc import ByteStream
from anyio.streams.tls import TLSStream

from skillrack.config.binding import Binding
from skillrack.models import covers_address
from skillrack.platforms.network_filter import NetworkFilter, parse_address
from skillrack.platforms.tunnel import PrefixedStream, copy_both_ways
from skillrack.relay import upstream
from skillrack.relay.authority import Authority
from skillrack.relay.conversation import STREAM_ERRORS, Conversation, Peer
from skillrack.relay.destination import Destination, Opening, read_opening
from skillrack.relay.placeholders import Placeholders
from skillrack.relay.refusal import Refusal

_HOST_NAME = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*")
_OPENING_SECONDS = 60
_CLOSING_SECONDS = 2
_MAX_WARNINGS = 20


class Relay:
    """One worker's `Interceptor`."""

    def __init__(self, bindings: Mapping[str, Binding], network_filter: NetworkFilter, log: Callable[[str], None]):
        """`bindings` has the worker's host-bound secrets by name. Of their hosts, only the granted ones are served."""
        self.placeholders = Placeholders(bindings)
        self.addresses: list[str] = []
        """Each `host:port` that is both bound and granted. The host may have a wildcard."""
        for binding in bindings.values():
            self.addresses += binding.hosts_within(network_filter.grants)
        self._network_filter = network_filter
        self._log = log
        self._warnings: set[str] = set()

    @cached_property
    def authority(self) -> Authority:
        """What the worker must trust."""
        return Authority([address.rpartition(":")[0] for address in self.addresses])

    def wants(self, hosts: Sequence[str], port: int) -> bool:
        for host in hosts:
            address = f"{host}:{port}"
            # The host has a wildcard if it comes from a grant for *.localhost, which clients resolve themselves.
            if self._is_bound(address) or any(covers_address(address, bound) for bound in self.addresses):
                return True
        return False

    async def serve(self, client: ByteStream, hosts: Sequence[str], port: int) -> None:
        try:
            await self._serve(client, hosts, port)
        except STREAM_ERRORS:
            pass
        except Exception:  # One odd connection must not end the others. The worker's log redacts secrets.
            self._warn(f"a connection failed inside skillrack: {traceback.format_exc()}")
        finally:
            await anyio.aclose_forcefully(client)

    async def _serve(self, client: ByteStream, hosts: Sequence[str], port: int) -> None:
        with anyio.fail_after(_OPENING_SECONDS):
            opening = await read_opening(client)
        client = PrefixedStream(client, opening.data)
        try:
            destination = self._destination(opening, hosts, port)
            if not self._is_bound(destination.address):
                async with await upstream.connect_tcp(destination, self._network_filter) as remote:
                    await copy_both_ways(client, remote)
                return
        except Refusal as refusal:
            self._warn(str(refusal))
            if not opening.is_tls:
                await Peer(client, h11.SERVER).refuse(refusal)
        else:
            await self._converse(client, destination)
        await _linger(client)

    def _destination(self, opening: Opening, hosts: Sequence[str], port: int) -> Destination:
        """The granted host that a connection is for. Raises `Refusal` if it names another."""
        candidates = [opening.host] if opening.host else hosts
        for host in candidates:
            is_valid = _HOST_NAME.fullmatch(host) or parse_address(host)
            if is_valid and self._network_filter.is_granted(f"{host}:{port}"):
                return Destination(host, port, opening.is_tls)
        raise Refusal(421, f"a connection to port {port} named a host that is not under permissions.network")

    async def _converse(self, client: ByteStream, destination: Destination) -> None:
        if destination.is_tls:
            client = await self._accept_tls(client, destination)
        worker = Peer(client, h11.SERVER)
        conversation = Conversation(worker, destination, self.placeholders, self._warn)
        try:
            await conversation.run(partial(upstream.connect, destination, self._network_filter))
        except Refusal as refusal:
            self._warn(str(refusal))
            await worker.refuse(refusal)
        # A response that was cut short must not look complete, so it gets no orderly end.
        if isinstance(client, TLSStream) and worker.http.our_state is not h11.SEND_BODY:
            with anyio.move_on_after(_CLOSING_SECONDS), contextlib.suppress(*STREAM_ERRORS):
                await client.unwrap()

    async def _accept_tls(self, client: ByteStream, destination: Destination) -> TLSStream:
        context = self.authority.context_for(destination.host)
        try:
            with anyio.fail_after(_OPENING_SECONDS):
                return await TLSStream.wrap(client, server_side=True, ssl_context=context)
        except STREAM_ERRORS:
            advice = "A client that has its own list of authorities must be given the file in SKILLRACK_CA_BUNDLE"
            self._warn(f"a client broke off TLS to {destination.address}, which has a secret bound to it. {advice}")
            raise

    def _is_bound(self, address: str) -> bool:
        return any(covers_address(bound, address) for bound in self.addresses)

    def _warn(self, text: str) -> None:
        """Write to the worker's log, up to a limit and without repeats."""
        if text not in self._warnings and len(self._warnings) < _MAX_WARNINGS:
            self._warnings.add(text)
            self._log(text)


async def _linger(client: ByteStream) -> None:
    """Read what the client still sends. Closing on unread data is a reset, which can lose it the response."""
    await client.send_eof()
    with anyio.move_on_after(_CLOSING_SECONDS):
        async for _ in client:
            pass
