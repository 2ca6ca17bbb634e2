"""Speaks MCP to one server: settles the protocol's revision, lists the tools, and calls them."""

import hashlib
import itertools
import json
import sys
import time
from collections.abc import Callable
from typing import Any

from skillrack import limits
from skillrack.api.errors import SkillError
from skillrack.runtime.servers.transport import MODERN_VERSION, Message, Rejected, Transport

OnProgress = Callable[[float, float | None, str | None], None]

_HANDSHAKE_VERSION = "2025-11-25"
_CLIENT = {"name": "skillrack", "version": "1"}
_MODERN_META = {
    "io.modelcontextprotocol/protocolVersion": MODERN_VERSION,
    "io.modelcontextprotocol/clientInfo": _CLIENT,
    "io.modelcontextprotocol/clientCapabilities": {},
}
# What a model is told of a tool, and so what is pinned.
_DEFINITION_KEYS = ("title", "description", "inputSchema", "outputSchema", "annotations")
# Not every server says when its tools change, so they are also listed again after this long.
_LIST_SECONDS = 30.0
_INVALID_PARAMS = -32602
_METHOD_NOT_FOUND = -32601


class ErrorResponse(SkillError):
    """The server answered a request with a JSON-RPC error."""


class Session:
    """Give `on_message` to a transport, and then that transport to `open`."""

    transport: Transport

    def __init__(self) -> None:
        self.definitions: dict[str, dict[str, Any]] = {}
        """By name, the tools as they were last listed."""
        self.digest = ""
        """A hash of `definitions`."""
        self._listed_until = 0.0
        self._request_ids = itertools.count(1)
        self._progress_by_token: dict[object, OnProgress] = {}

    async def open(self, transport: Transport) -> None:
        """Shake hands or, if the server will not, go on in the revision that has no handshake.

        The handshake is tried first, since some older servers exit on any other first request.
        """
        self.transport = transport
        hello = {"protocolVersion": _HANDSHAKE_VERSION, "capabilities": {}, "clientInfo": _CLIENT}
        try:
            result = await self._request("initialize", hello)
        except (ErrorResponse, Rejected) as refusal:
            transport.version = MODERN_VERSION
            try:
                await self._request("server/discover", {})
            except (ErrorResponse, Rejected):
                raise SkillError(refusal.message, code="unavailable") from None
        else:
            transport.version = str(result.get("protocolVersion", _HANDSHAKE_VERSION))
            await transport.notify({"jsonrpc": "2.0", "method": "notifications/initialized"})

    @property
    def has_current_list(self) -> bool:
        return time.monotonic() < self._listed_until

    async def list_tools(self) -> None:
        """Bring `definitions` and `digest` up to date."""
        definitions: dict[str, dict[str, Any]] = {}
        params: Message = {}
        for _ in range(limits.SERVER_TOOLS):
            page = await self._request("tools/list", params)
            if not isinstance(page.get("tools"), list):
                raise SkillError("The server answered tools/list with no list of tools.", code="unavailable")
            for tool in page["tools"]:
                _add_definition(tool, definitions)
            if len(definitions) > limits.SERVER_TOOLS:
                raise SkillError(f"The server lists more than {limits.SERVER_TOOLS} tools.", code="too_large")
            if not page.get("nextCursor"):
                break
            params = {"cursor": page["nextCursor"]}
        else:
            raise SkillError(f"The server's list of tools has more than {limits.SERVER_TOOLS} pages.", "too_large")
        self.definitions = definitions
        self.digest = hashlib.sha256(json.dumps(definitions, sort_keys=True).encode()).hexdigest()
        self._listed_until = time.monotonic() + _LIST_SECONDS

    async def call_tool(self, name: str, arguments: dict[str, Any], on_progress: OnProgress) -> Message:
        """The server's result for one call."""
        token = next(self._request_ids)
        self._progress_by_token[token] = on_progress
        params = {"name": name, "arguments": arguments, "_meta": {"progressToken": token}}
        try:
            return await self._request("tools/call", params, self.definitions[name].get("inputSchema"))
        finally:
            del self._progress_by_token[token]

    def on_message(self, message: Message) -> Message | None:
        """Act on a notification from the server, or answer a request of its own."""
        method = message["method"]
        if "id" in message:
            answer: Message = {"result": {}}
            if method != "ping":  # It was offered no roots, no model and no way to ask the user.
                answer = {"error": {"code": _METHOD_NOT_FOUND, "message": f"skillrack does not offer {method}."}}
            return {"jsonrpc": "2.0", "id": message["id"], **answer}
        if method == "notifications/tools/list_changed":
            self._listed_until = 0
        elif method == "notifications/progress":
            self._pass_progress_on(message.get("params"))
        return None

    def _pass_progress_on(self, params: Any) -> None:
        try:
            on_progress = self._progress_by_token[params["progressToken"]]
            on_progress(params["progress"], params.get("total"), params.get("message"))
        except (LookupError, TypeError, ValueError, OverflowError, SkillError):
            return  # It is malformed, or its call has ended.

    async def _request(self, method: str, params: Message, tool_schema: Any = None) -> Message:
        if self.transport.version == MODERN_VERSION:
            params = {**params, "_meta": {**params.get("_meta", {}), **_MODERN_META}}
        request = {"jsonrpc": "2.0", "id": next(self._request_ids), "method": method, "params": params}
        response = await self.transport.request(request, tool_schema)
        result = response.get("result")
        if isinstance(result, dict):
            return result
        error = response.get("error")
        if not isinstance(error, dict):
            raise SkillError(f"The server's answer to {method} has neither a result nor an error.", code="crashed")
        code = "invalid_arguments" if method == "tools/call" and error.get("code") == _INVALID_PARAMS else "skill_error"
        raise ErrorResponse(f"The server refused {method}: {error.get('message')}", code)


def _add_definition(tool: Any, definitions: dict[str, dict[str, Any]]) -> None:
    name = tool.get("name") if isinstance(tool, dict) else None
    if not isinstance(name, str) or not name or name in definitions:
        print(f"A tool is left out, since it has no name of its own: {name!r}", file=sys.stderr)
        return
    definitions[name] = {key: tool[key] for key in _DEFINITION_KEYS if tool.get(key) is not None}
