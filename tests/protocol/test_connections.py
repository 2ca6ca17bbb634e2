"""HTTP clients that never finish a request, or never read the response."""

import asyncio
import contextlib
from urllib.parse import urlsplit

import anyio
import httpx2
from raw import HEADERS, HELD, HELLO, MODERN_META, message, next_event, post, with_limits

from harness import eventually, interpreter_of
from soak.clients import MODERN

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"


def call(url, name):
    headers = {"MCP-Protocol-Version": MODERN, "Mcp-Method": "tools/call", "Mcp-Name": name}
    return post(url, message("tools/call", 1, name=name, _meta=MODERN_META), **headers)


async def until_closed(url, first, *, after_health_check=False, trickle=b""):
    """Send `first`, and then `trickle` again and again. Return all that the server says before it hangs up."""
    reader, writer = await asyncio.open_connection(url.hostname, url.port)
    if after_health_check:
        writer.write(HEALTH)
        await reader.readuntil(b"ok\n")
    writer.write(first)
    heard = b""
    with contextlib.closing(writer), contextlib.suppress(ConnectionError):
        while not reader.at_eof():
            writer.write(trickle)
            with anyio.move_on_after(0.05):
                heard += await reader.read(1000)
    return heard


async def test_unfinished_requests_are_closed_while_a_long_call_and_a_stream_go_on(home):
    home.skill("held", HELD, timeout=170)
    async with (
        home.http(command=with_limits(STALLED_REQUEST_SECONDS=1)) as (_, address),
        httpx2.AsyncClient(headers=HEADERS, timeout=60) as client,
        client.stream("GET", address.replace("/mcp", "/sse")) as stream,
    ):
        url = urlsplit(address)
        half_a_head = b"POST /mcp HTTP/1.1\r\nHost: local"
        half_a_body = post(url, b" " * 100_000)[:-50_000]
        # The start of a next request must not cost the call that is before it.
        long_call = asyncio.create_task(until_closed(url, call(url, "held") + half_a_head))
        with anyio.fail_after(60):
            silent, *told, _, _, _, _ = await asyncio.gather(
                until_closed(url, b""),
                until_closed(url, half_a_head),
                until_closed(url, half_a_body),
                until_closed(url, half_a_head, after_health_check=True),
                until_closed(url, half_a_body, after_health_check=True),
                # These may be reset before they hear why.
                until_closed(url, half_a_head, trickle=b"x"),
                until_closed(url, half_a_body, trickle=b" "),
                until_closed(url, b"", after_health_check=True, trickle=b"\r\n"),
                until_closed(url, half_a_body.replace(b"/mcp", b"/none"), trickle=b" "),
            )
        assert silent == b""
        assert [heard.partition(b"\r\n")[0] for heard in told] == [b"HTTP/1.1 408 Request Timeout"] * 4

        (home.work / "open").touch()
        lines = stream.aiter_lines()
        endpoint = address.removesuffix("/mcp") + await next_event(lines)

        async def slow_but_steady_body():
            for _ in range(30):
                yield b" " * 2048
                await asyncio.sleep(0.05)
            yield message("initialize", 0, **HELLO)

        assert (await client.post(endpoint, content=slow_but_steady_body())).status_code == 202
        assert "serverInfo" in await next_event(lines)
        assert b'"data":"done"' in await long_call
    assert "Traceback" not in home.stderr


async def test_a_client_that_reads_none_of_its_response_is_disconnected(home):
    home.skill("large", "def run(): return 'x' * 8_000_000")
    impatient = with_limits(STALLED_REQUEST_SECONDS=1, STALLED_OUTPUT_SECONDS=0.3)
    async with home.http(command=impatient) as (server, address):
        url = urlsplit(address)
        reader, writer = await asyncio.open_connection(url.hostname, url.port)
        with contextlib.closing(writer):
            writer.write(call(url, "large"))
            assert await reader.readline() == b"HTTP/1.1 200 OK\r\n"
            process = interpreter_of(server)
            await eventually(lambda: not any(each.raddr for each in process.net_connections("tcp")))
