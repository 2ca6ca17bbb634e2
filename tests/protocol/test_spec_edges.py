"""Two things that the specification asks for: the end of a subscription, and the refusal of a bad cursor."""

import json
import signal

import httpx2
import pytest
from raw import HEADERS, MODERN_META, message, next_event

from harness import Wire, posix_only
from soak.clients import MODERN

LISTEN = message("subscriptions/listen", 5, notifications={"toolsListChanged": True}, _meta=MODERN_META)


def assert_ends_subscription(line):
    reply = json.loads(line)
    assert (reply["id"], reply["result"]["resultType"]) == (5, "complete")
    assert reply["result"]["_meta"]["io.modelcontextprotocol/subscriptionId"] == 5


@posix_only
@pytest.mark.parametrize("drain_timeout", [30, 0])
async def test_sigterm_answers_a_subscription_on_stdio(home, drain_timeout):
    home.config(limits={"drain_timeout": drain_timeout})
    async with home.process(command=home.quick_command) as server:
        server.stdin.write(LISTEN)
        assert b"acknowledged" in await server.stdout.readline()
        server.send_signal(signal.SIGTERM)
        assert_ends_subscription(await server.stdout.readline())
        assert await server.wait() == 0


@posix_only
async def test_sigterm_answers_the_subscriptions_on_both_http_transports(home):
    routing = {"MCP-Protocol-Version": MODERN, "Mcp-Method": "subscriptions/listen"}
    async with (
        home.http() as (server, url),
        httpx2.AsyncClient(headers=HEADERS, timeout=60) as client,
        client.stream("POST", url, content=LISTEN, headers=routing) as streamable,
        client.stream("GET", url.replace("/mcp", "/sse")) as sse,
    ):
        streamable_lines, sse_lines = streamable.aiter_lines(), sse.aiter_lines()
        await client.post(url.removesuffix("/mcp") + await next_event(sse_lines), content=LISTEN)
        for lines in (streamable_lines, sse_lines):
            assert "acknowledged" in await next_event(lines)
        server.send_signal(signal.SIGTERM)
        for lines in (streamable_lines, sse_lines):
            assert_ends_subscription(await next_event(lines))
        assert await server.wait() == 0


async def test_every_list_refuses_a_cursor(home):
    home.write("skills/guide/SKILL.md", "---\ndescription: A guide.\n---\nText.")
    methods = ["tools/list", "prompts/list", "resources/list", "resources/templates/list", "skills/list"]
    requests = {method: {} for method in methods} | {"resources/directory/read": {"uri": "skill://guide"}}
    async with home.process(command=home.quick_command) as server:
        wire = Wire(server)

        async def reply_to(method, **params):
            return await wire.exchange(message(method, 1, **params, _meta=MODERN_META).decode())

        for method, params in requests.items():
            assert "result" in await reply_to(method, **params), method
            assert "result" in await reply_to(method, **params, cursor=""), method
            error = (await reply_to(method, **params, cursor="page-2"))["error"]
            assert (error["code"], "Leave the cursor out" in error["message"]) == (-32602, True)
