"""Refuses a pagination cursor. Every list is sent in one page, so no cursor can have come from this server."""

from mcp.server.context import CallNext, HandlerResult

from skillrack.protocol.messages import Context, invalid_params

_PAGINATED_METHODS = frozenset(
    {
        "tools/list",
        "prompts/list",
        "resources/list",
        "resources/templates/list",
        "resources/directory/read",
        "skills/list",
    }
)


async def refuse_cursors(ctx: Context, call_next: CallNext) -> HandlerResult:
    """MCP middleware. It lets an empty cursor pass, which a client may send to mean the first page."""
    if ctx.method in _PAGINATED_METHODS and ctx.params and ctx.params.get("cursor"):
        raise invalid_params(f"The cursor is not valid: {ctx.method} has only one page. Leave the cursor out.")
    return await call_next(ctx)
