"""Checks and rewrites the heads of the requests and responses that the relay passes on."""

from collections.abc import Callable

import h11

from skillrack.relay.destination import Destination
from skillrack.relay.placeholders import Placeholders
from skillrack.relay.refusal import Refusal
from skillrack.relay.scrub import Scrubber

Headers = list[tuple[bytes, bytes]]

# The first two send the request back, and the third would open a tunnel that cannot be scrubbed.
_REFUSED_METHODS = (b"TRACE", b"TRACK", b"CONNECT")
_METHOD_OVERRIDES = (b"x-http-method-override", b"x-http-method", b"x-method-override")
_DROPPED_FROM_REQUESTS = (
    # With these, a page that shows a secret could be fetched in pieces, or in UTF-16.
    b"range",
    b"request-range",
    b"if-range",
    b"accept-charset",
    # These offer other protocols and encodings.
    b"upgrade",
    b"http2-settings",
    b"te",
    b"accept-encoding",
)
# The first would send the client round the relay, and the second promises what is dropped above.
_DROPPED_FROM_RESPONSES = (b"alt-svc", b"accept-ranges")


def request_for_host(
    request: h11.Request, destination: Destination, placeholders: Placeholders, warn: Callable[[str], None]
) -> h11.Request:
    """The request with its secrets put in. Raises `Refusal` if it must not be sent."""
    _check(request, destination)
    for name in placeholders.names_in(request.target):
        warn(f"{name} was not put in a URL for {destination.address}. A host-bound secret goes only in headers")

    headers = []
    for header, value in _headers_without(request, _DROPPED_FROM_REQUESTS):
        for name in placeholders.names_in(value):
            if not placeholders.is_allowed(name, destination.address, header.decode()):
                place = f"{header.decode()} for {destination.address}"
                warn(f"{name} was not put in {place}. See `hosts` and `headers` under [secrets.{name}]")
            elif destination.is_private:
                value = placeholders.fill_in(name, value)
            else:
                raise Refusal(403, f"{name} is sent to {destination.address} only over HTTPS")
        headers.append((header, value))
    accepts_gzip = b"gzip" in listed_values(request, b"accept-encoding")
    headers.append((b"Accept-Encoding", b"gzip" if accepts_gzip else b"identity"))
    try:
        return h11.Request(method=request.method, target=request.target, headers=headers)
    except h11.LocalProtocolError:  # Its message quotes the value.
        raise Refusal(400, "a secret has a character that a header cannot carry") from None


def response_for_worker(response: h11.Response, scrubber: Scrubber, *, keeps_length: bool) -> h11.Response:
    dropped: tuple[bytes, ...] = _DROPPED_FROM_RESPONSES
    if not keeps_length:
        dropped += (b"content-length",)
    headers = _scrubbed(_headers_without(response, dropped), scrubber)
    if response.http_version < b"1.1":  # Such a host closes the connection, and the worker must expect that.
        headers.append((b"Connection", b"close"))
    return h11.Response(status_code=response.status_code, reason=scrubber.scrub(response.reason), headers=headers)


def interim_for_worker(response: h11.InformationalResponse, scrubber: Scrubber) -> h11.InformationalResponse:
    """A response such as "100 Continue", without secrets."""
    headers = _scrubbed(response.headers.raw_items(), scrubber)
    reason = scrubber.scrub(response.reason)
    return h11.InformationalResponse(status_code=response.status_code, reason=reason, headers=headers)


def listed_values(message: h11.Request | h11.Response, header: bytes) -> list[bytes]:
    """The comma-separated items of all the headers of one name, in lower case."""
    items = []
    for name, value in message.headers:
        if name == header:
            items += [item.strip() for item in value.lower().split(b",")]
    return [item for item in items if item]


def _check(request: h11.Request, destination: Destination) -> None:
    methods = [request.method]
    for header in _METHOD_OVERRIDES:
        methods += listed_values(request, header)
    for method in methods:
        if method.upper() in _REFUSED_METHODS:
            raise Refusal(405, f"{method.upper().decode()} is not sent to a host that has a secret bound to it")

    # One address can serve many sites, and picks by the Host header, or by the host in a whole URL.
    is_path = request.target.startswith(b"/") or request.target == b"*"
    if not is_path or not destination.is_named_by(dict(request.headers).get(b"host", b"")):
        raise Refusal(421, f"a request on this connection must have a path, and {destination.address} as its Host")
    if b"websocket" in listed_values(request, b"upgrade"):
        raise Refusal(501, "a WebSocket cannot be checked for secrets, so none opens to a host that is sent one")


def _headers_without(message: h11.Request | h11.Response, dropped: tuple[bytes, ...]) -> Headers:
    if listed_values(message, b"transfer-encoding"):
        dropped += (b"content-length",)  # With both, the two ends could disagree on where the message ends.
    return [(name, value) for name, value in message.headers.raw_items() if name.lower() not in dropped]


def _scrubbed(headers: Headers, scrubber: Scrubber) -> Headers:
    return [(scrubber.scrub(name), scrubber.scrub(value)) for name, value in headers]
