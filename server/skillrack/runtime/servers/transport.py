"""What carries JSON-RPC messages to an MCP server: its stdio, or Streamable HTTP."""

from collections.abc import Callable
from typing import Any, Protocol

from skillrack import limits
from skillrack.api.errors import SkillError

Message = dict[str, Any]
OnMessage = Callable[[Message], Message | None]
"""Takes a notification or a request from the server, and gives the answer to a request."""

MODERN_VERSION = "2026-07-28"
"""The revision of MCP that has no handshake. Each request says what a handshake would."""


class Transport(Protocol):
    """Each method raises `SkillError` if the server cannot be talked to."""

    version: str | None
    """The revision of MCP that is spoken, once that is settled."""

    @property
    def is_closed(self) -> bool:
        """Whether the next call needs a new one."""

    async def request(self, message: Message, tool_schema: Any = None) -> Message:
        """Send a request and return its response. Cancelling this cancels the request.

        `tool_schema` is that of the tool that is called. It can ask for some arguments to be sent as headers too.
        """

    async def notify(self, message: Message) -> None: ...

    async def close(self) -> None: ...


class Rejected(SkillError):
    """The server turned a request away unread, as it does when it has forgotten the session."""


def cancellation_of(request: Message) -> Message:
    return {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": request["id"]}}


def too_large() -> SkillError:
    message = f"The server answered with more than {limits.size(limits.SERVER_MESSAGE_BYTES)}. Ask for less at a time."
    return SkillError(message, code="too_large")
