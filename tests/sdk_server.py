"""An MCP server made with the SDK, over Streamable HTTP: `python sdk_server.py PORT handshake|json|modern`."""

import sys
from typing import Annotated

import anyio
import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from pydantic import Field
from starlette.responses import JSONResponse, RedirectResponse

port, style = sys.argv[1:]
server = MCPServer("sdk")
cancelled = []


@server.tool()
def echo(word: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Word"})]) -> dict[str, str | int]:
    return {"word": word, "cancelled": len(cancelled)}


@server.tool()
async def wait(ctx: Context) -> None:
    try:
        await ctx.report_progress(1)
        await anyio.sleep_forever()
    finally:
        cancelled.append(True)


inner = server.streamable_http_app(json_response=style == "json")


async def app(scope, receive, send):
    answer = inner
    if scope["type"] == "http":
        headers = dict(scope["headers"])
        if headers.get(b"authorization") != b"Bearer a-token-that-is-long-enough":
            answer = JSONResponse({}, status_code=401)
        elif scope["path"] == "/moved":
            answer = RedirectResponse("/mcp")
        elif style == "modern" and b"mcp-method" not in headers:
            answer = JSONResponse({}, status_code=400)
    await answer(scope, receive, send)


uvicorn.run(app, port=int(port), log_level="warning")
