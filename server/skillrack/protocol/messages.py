"""The types and the error that the handlers of MCP requests share."""

from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError

Context = ServerRequestContext[Any, Any]
"""What the SDK tells a handler about its request and its client."""

JsonObject = dict[str, Any]
"""A message, or a part of one, as it is sent."""


def invalid_params(message: str, data: JsonObject | None = None) -> MCPError:
    """The protocol's error for a request that names something which is not there."""
    return MCPError(code=types.INVALID_PARAMS, message=message, data=data)
