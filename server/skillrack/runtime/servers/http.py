"""Talks to an MCP server over Streamable HTTP. Each request is a POST, answered with JSON or a stream of events."""

import asyncio
import base64
import contextlib
import re
from collections.abc import AsyncIterator
from typing import Any

import httpx2

from skillrack import jsontext, limits
from skillrack.api.errors import SkillError
from skillrack.runtime.convert import encode
from skillrack.runtime.servers.transport import MODERN_VERSION, Message, OnMessage, Rejected, cancellation_of, too_large

_SESSION_HEADER = "mcp-session-id"
_COURTESY_SECONDS = 2.0
# How long a stream gets to end after its answer. Only one that has ended leaves its connection fit for another request.
_STREAM_END_SECONDS = 0.05
_PLAIN_HEADER_VALUE = re.compile(r"(?! |=\?base64\?)[ -~]*(?<! )")


class HttpTransport:
    """One session with a server, or any number of requests to one that keeps none."""

    def __init__(self, url: str, headers: dict[str, str], on_message: OnMessage) -> None:
        self.version: str | None = None
        self._has_ended = False
        self._url = httpx2.URL(url)
        self._on_message = on_message
        self._session_id: str | None = None
        # The call's own timeout is the only one.
        self._client = httpx2.AsyncClient(timeout=None, limits=httpx2.Limits(max_connections=None))
        self._client.headers.update({name.encode(): value.encode() for name, value in headers.items()})
        self._client.headers["accept"] = "application/json, text/event-stream"
        self._client.headers["content-type"] = "application/json"

    @property
    def is_closed(self) -> bool:
        return self._has_ended

    async def request(self, message: Message, tool_schema: Any = None) -> Message:
        try:
            async with self._post(message, tool_schema) as response:
                return await self._answer_in(response, message["id"])
        except asyncio.CancelledError:
            if self.version != MODERN_VERSION:  # In that revision, closing the connection says it.
                with contextlib.suppress(SkillError, TimeoutError):
                    await asyncio.wait_for(self.notify(cancellation_of(message)), _COURTESY_SECONDS)
            raise

    async def notify(self, message: Message) -> None:
        async with self._post(message) as response:
            await _body_of(response)

    async def close(self) -> None:
        self._has_ended = True
        await self._client.aclose()

    @contextlib.asynccontextmanager
    async def _post(self, message: Message, tool_schema: Any = None) -> AsyncIterator[httpx2.Response]:
        headers = self._headers_for(message, tool_schema)
        try:
            response = await self._send(encode(message), headers)
            async with contextlib.aclosing(response):
                self._session_id = response.headers.get(_SESSION_HEADER, self._session_id)
                yield response
        except (httpx2.ConnectError, httpx2.ProxyError) as error:
            raise SkillError(f"The server at {self._address} cannot be reached: {error}.", "unavailable") from error
        except httpx2.SSEError:
            raise too_large() from None
        except httpx2.HTTPError as error:
            raise SkillError(f"The connection to the server at {self._address} broke: {error!r}.", "crashed") from None

    async def _send(self, body: bytes, headers: dict[str, str]) -> httpx2.Response:
        """POST, and follow one redirect within the host, as from /mcp to /mcp/. Headers must go to no other host."""
        request = self._client.build_request("POST", self._url, content=body, headers=headers)
        response = await self._client.send(request, stream=True)
        moved = response.next_request
        if moved is None or moved.method != "POST":
            return response
        if (moved.url.scheme, moved.url.netloc) != (self._url.scheme, self._url.netloc):
            return response
        await response.aclose()
        self._url = moved.url
        return await self._client.send(moved, stream=True)

    @property
    def _address(self) -> str:
        """The host and port alone, since the rest of a URL can hold a key."""
        return self._url.netloc.decode()

    def _headers_for(self, message: Message, tool_schema: Any) -> dict[str, str]:
        headers = {}
        if self.version:
            headers["mcp-protocol-version"] = self.version
        if self._session_id:
            headers[_SESSION_HEADER] = self._session_id
        if self.version == MODERN_VERSION and "method" in message:
            headers["mcp-method"] = message["method"]
            if message["method"] == "tools/call":
                headers["mcp-name"] = _header_value(message["params"]["name"])
                headers |= _argument_headers(tool_schema, message["params"]["arguments"])
        return headers

    async def _answer_in(self, response: httpx2.Response, request_id: int) -> Message:
        if response.is_success and response.headers.get("content-type", "").lower().startswith("text/event-stream"):
            return await self._answer_in_stream(response, request_id)
        message = _decode(await _body_of(response))
        status = f"HTTP {response.status_code} {response.reason_phrase}".rstrip()
        if response.status_code in (401, 403):
            advice = "Ask the user to check the token in its `headers`. Signing in with OAuth is not supported."
            raise SkillError(f"The server at {self._address} answered {status}. {advice}", code="unavailable")
        has_session_ended = self._session_id and response.status_code in (400, 404)
        if "jsonrpc" in message and not has_session_ended:
            return message
        reason = f"The server at {self._address} answered {status}, with no result."
        if response.status_code == 429:
            raise SkillError(f"{reason} Try again later.", code="rate_limited")
        if response.is_server_error:
            raise SkillError(reason, code="crashed")
        self._has_ended = bool(has_session_ended)
        raise Rejected(f"{reason} Its `url` must be a Streamable HTTP endpoint, such as /mcp.", code="unavailable")

    async def _answer_in_stream(self, response: httpx2.Response, request_id: int) -> Message:
        events = aiter(httpx2.EventSource(response, max_event_size=limits.SERVER_MESSAGE_BYTES))
        async for event in events:
            message = _decode(event.data)
            if "method" in message:
                answer = self._on_message(message)
                if answer:
                    await self.notify(answer)
            elif message.get("id") == request_id:
                with contextlib.suppress(TimeoutError, httpx2.HTTPError):
                    async with asyncio.timeout(_STREAM_END_SECONDS):
                        await anext(events, None)
                return message
        raise SkillError(f"The server at {self._address} ended its stream before it answered.", code="crashed")


async def _body_of(response: httpx2.Response) -> str:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > limits.SERVER_MESSAGE_BYTES:
            raise too_large()
    return body.decode("utf-8-sig", "replace")


def _decode(text: str) -> Message:
    """The message in a text, or an empty one if there is none."""
    with contextlib.suppress(ValueError):
        message = jsontext.decode(text)
        if isinstance(message, dict):
            return message
    return {}


def _argument_headers(schema: Any, value: Any) -> dict[str, str]:
    """The headers that repeat the arguments which a tool's schema marks with `x-mcp-header`."""
    if not isinstance(schema, dict) or value is None:
        return {}
    if not isinstance(value, dict):
        name = schema.get("x-mcp-header")
        return {f"mcp-param-{name}": _header_value(value)} if name else {}
    headers: dict[str, str] = {}
    for key, subschema in schema.get("properties", {}).items():
        headers |= _argument_headers(subschema, value.get(key))
    return headers


def _header_value(value: object) -> str:
    """A value as MCP writes it into a header: in base64, unless it is plain ASCII."""
    text = value if isinstance(value, str) else jsontext.encode(value)
    if _PLAIN_HEADER_VALUE.fullmatch(text):
        return text
    return f"=?base64?{base64.b64encode(text.encode()).decode()}?="
