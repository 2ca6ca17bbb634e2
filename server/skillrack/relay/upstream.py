"""Connects to the real host, and verifies its certificate as the server's own requests would."""

import contextlib
import os
import ssl
from functools import cache

import anyio
import anyio.to_thread
from anyio.abc import ByteStream
from anyio.streams.tls import TLSStream

from skillrack.platforms.certificate_files import CertificateReader, system_bundle
from skillrack.platforms.network_filter import NetworkFilter
from skillrack.platforms.tunnel import CONNECTION_ERRORS, PrefixedStream, connect_to_first
from skillrack.relay.destination import Destination
from skillrack.relay.refusal import Refusal

_HANDSHAKE_SECONDS = 30


class _StillReadable(PrefixedStream):
    """A stream that drops what it cannot send. A host may answer an upload early and close, as with status 413."""

    async def send(self, item: bytes) -> None:
        with contextlib.suppress(OSError):
            await super().send(item)


async def connect_tcp(destination: Destination, network_filter: NetworkFilter) -> ByteStream:
    """Raises `Refusal` if the host cannot be reached."""
    try:
        addresses = await network_filter.addresses_of(destination.host)
        return await connect_to_first(addresses, destination.port, network_filter)
    except (OSError, UnicodeError) as error:
        raise Refusal(502, f"{destination.address} cannot be reached ({_reason(error)})") from None


async def connect(destination: Destination, network_filter: NetworkFilter) -> ByteStream:
    """Connect, with TLS if the worker used that. Raises `Refusal`, also if the host is not who it should be."""
    if not destination.is_tls:
        return _StillReadable(await connect_tcp(destination, network_filter))
    context = await anyio.to_thread.run_sync(_client_context, os.environ.get("SSL_CERT_FILE") or system_bundle())
    stream = _StillReadable(await connect_tcp(destination, network_filter))
    try:
        with anyio.fail_after(_HANDSHAKE_SECONDS):
            # Many hosts close without TLS's last message. HTTP's own framing shows whether a response is whole.
            name = destination.host.strip("[]")
            return await TLSStream.wrap(stream, hostname=name, ssl_context=context, standard_compatible=False)
    except BaseException as error:
        await anyio.aclose_forcefully(stream)
        if isinstance(error, ssl.SSLCertVerificationError):
            problem = f"the certificate of {destination.address} is not trusted ({error.verify_message})"
            raise Refusal(502, f"{problem}. For a private authority, set SSL_CERT_FILE for the server") from None
        if isinstance(error, (*CONNECTION_ERRORS, anyio.EndOfStream)):
            raise Refusal(502, f"TLS to {destination.address} failed ({_reason(error)})") from None
        raise


@cache
def _client_context(bundle: str | None) -> ssl.SSLContext:
    """`bundle` is the file of trusted authorities, if there is one. Loading them takes a while."""
    try:
        if bundle:
            context = ssl.create_default_context(cafile=bundle)
        else:
            context = ssl.create_default_context(cadata="".join(CertificateReader().system_certificates))
    except OSError as error:
        raise Refusal(502, f"the server's certificate authorities cannot be read ({_reason(error)})") from None
    context.set_alpn_protocols(["http/1.1"])
    return context


def _reason(error: BaseException) -> str:
    cause = error.__cause__ or error  # AnyIO wraps the system's error.
    return str(cause) or type(cause).__name__
