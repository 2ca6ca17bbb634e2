"""HTTP clients that are slightly off are served, and those that cannot be are told the cause and the fix."""

import codecs
import gzip
import json
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import anyio
import httpx2
from raw import HEADERS, HELLO, MODERN_META, message, next_event, post

from harness import Wire, params
from soak.clients import MODERN
from tokens import ADMIN

JSON, STREAM = "application/json", "text/event-stream"
SIGNED = {"Authorization": f"Bearer {ADMIN}"}
STATELESS = {"MCP-Protocol-Version": MODERN, "Mcp-Method": "tools/call", "Mcp-Name": "echo"}
ECHO = "def run(ctx, text, times):\n    ctx.progress(1)\n    return text * times"


def call(meta=MODERN_META, **arguments):
    return message("tools/call", 2, name="echo", arguments=arguments or None, _meta=meta)


def answer_in(body):
    """The data of a call's answer, which is the body itself or its last event."""
    answer = json.loads(body.strip().splitlines()[-1].removeprefix("data: "))
    return answer["result"]["structuredContent"]["data"]


@asynccontextmanager
async def served(home, **auth):
    """A server's URL, and a function that sends it the usual headers but for some. None leaves a header out."""
    optional = params(text={"type": "string", "default": "你好"}, times={"type": "integer", "default": 1})
    home.skill("echo", ECHO, parameters=optional)
    home.env["ADMIN"] = ADMIN
    home.config(auth={"tokens": {"admin": {"source": "env:ADMIN"}}, **auth})
    async with home.http() as (_, url), httpx2.AsyncClient(timeout=60, trust_env=False) as client:

        async def send(body=b"", headers=None, path="/mcp", method="POST", stream=False):
            merged = HEADERS | SIGNED | (headers or {})
            present = {name: value for name, value in merged.items() if value is not None}
            request = httpx2.Request(method, url.removesuffix("/mcp") + path, headers=present, content=body)
            return await client.send(request, stream=stream)

        yield urlsplit(url), send


async def open_session(send, **hello):
    """The header of a new handshake session. No request in it says its protocol version."""
    opened = await send(message("initialize", 1, **HELLO | hello), {"Accept": JSON})
    session = {"Mcp-Session-Id": opened.headers["mcp-session-id"]}
    assert opened.json()["result"]["serverInfo"]["name"] == "skillrack"
    assert (await send(message("notifications/initialized"), session | {"Accept": None})).status_code == 202
    return session


async def test_a_request_that_is_slightly_off_gets_its_answer(home):
    odd_headers = [
        {"Content-Type": "application/json; charset=UTF-8"},
        {"Content-Type": "Application/JSON ;charset=utf-8"},
        {"Content-Encoding": "identity"},
        {"Authorization": f"bearer   {ADMIN}"},
        {"Host": "LOCALHOST:80"},
        {"Host": "xn--fsqu00a.example", "Origin": "https://xn--fsqu00a.example:8443"},
        {"Host": "Other.example:443"},
        {"Origin": "https://app.example"},
        {"Origin": "HTTPS://APP.example"},
    ]

    async def in_chunks(*chunks):
        for chunk in chunks:
            yield chunk

    auth = {"url": "https://例子.example:8443/mcp", "hosts": ["other.example"], "origins": ["https://App.example:443/"]}
    async with served(home, **auth) as (_, send):
        for era, meta in ((await open_session(send), {}), (STATELESS, MODERN_META)):
            body = call(meta)  # Its arguments are null.
            for headers in odd_headers:
                assert answer_in((await send(body, era | headers)).text) == "你好", headers
            for path in ("/mcp/", "//mcp", "/mcp//?x=1"):
                assert answer_in((await send(body, era, path)).text) == "你好", path
            for odd_body in (codecs.BOM_UTF8 + body, in_chunks(codecs.BOM_UTF8, body[:9], body[9:])):
                assert answer_in((await send(odd_body, era)).text) == "你好"

            with_progress = call(meta | {"progressToken": 1}, text="data: \u4e00", times=50_000)
            for accept in (None, "", JSON, "application/*;q=0.9"):
                response = await send(with_progress, era | {"Accept": accept})
                assert response.headers["content-type"] == JSON
                assert response.json()["result"]["structuredContent"]["data"] == "data: \u4e00" * 50_000
            response = await send(body, era | {"Accept": STREAM})
            assert response.headers["content-type"].startswith(STREAM)
            assert (response.text.startswith("event: message"), answer_in(response.text)) == (True, "你好")
            assert answer_in((await send(body, era | {"Accept": "*/*"})).text) == "你好"

        preflight = {"Origin": "https://app.example", "Access-Control-Request-Method": "POST", "Authorization": None}
        allowed = await send(headers=preflight, path="/mcp/", method="OPTIONS")
        assert allowed.headers["access-control-allow-origin"] == "https://app.example"
        assert (await send(path="/healthz/", method="HEAD")).status_code == 200


async def test_a_refusal_names_the_cause_and_the_fix(home):
    body = call()
    async with served(home, url="https://rack.example/mcp") as (_, send):
        refusals = [
            (await send(body, STATELESS | {"Host": "rack.example.net"}), 421, "auth.hosts"),
            (await send(body, STATELESS | {"Host": "localhost."}, "/mcp/"), 421, "auth.hosts"),
            (await send(body, STATELESS | {"Origin": "https://rack.example:444"}), 403, "auth.origins"),
            (await send(body, STATELESS | {"Origin": "http://rack.example"}), 403, "auth.origins"),
            (await send(body, STATELESS | {"Origin": "null", "Accept": JSON}), 403, "auth.origins"),
            (await send(body, STATELESS | {"Authorization": ADMIN}, "//mcp/"), 401, "Bearer TOKEN"),
            (await send(body, STATELESS | {"Content-Type": None}), 400, "Content-Type: application/json"),
            (await send(body, STATELESS | {"Content-Type": "text/plain;application/json"}), 400, "Content-Type: "),
            (await send(gzip.compress(body), STATELESS | {"Content-Encoding": "gzip"}), 415, "no Content-Encoding"),
            (await send(body.decode().encode("utf-16"), STATELESS), 400, "in UTF-8"),
            (await send(body, STATELESS | {"Accept": "text/html"}), 406, "Accept: application/json"),
            (await send(body, STATELESS | {"Accept": JSON, "Mcp-Method": "subscriptions/listen"}), 406, STREAM),
            (await send(body), 400, "MCP-Protocol-Version"),
            (await send(method="GET", headers={"Accept": None}), 400, "uses /sse"),
            (await send(body, {"Mcp-Session-Id": "0" * 32}), 404, "Connect again"),
            (await send(body, path="/messages"), 400, "pass its query on"),
            (await send(body, path="/team/mcp"), 404, "auth.url"),
            (await send(body, path="/"), 404, "POST to /mcp"),
            (await send(body, path="/sse"), 405, "POST to /mcp"),
            (await send(method="OPTIONS"), 405, "POST to /mcp"),
            (await send(method="HEAD"), 405, ""),
            (await send(bytes(17 * 2**20), {"Accept": JSON}), 413, "The limit is 16 MiB"),
        ]
    for response, status, advice in refusals:
        assert (response.status_code, advice in response.text) == (status, True), (advice, response.text)
    assert home.cli_json("log") == []


async def test_a_client_that_takes_only_json_is_still_asked_to_confirm(home):
    home.skill("wipe", tags=["destructive"])
    async with served(home) as (_, send):
        session = await open_session(send, capabilities={"elicitation": {}})
        response = await send(message("tools/call", 2, name="wipe"), session | {"Accept": JSON}, stream=True)
        lines = response.aiter_lines()
        question = json.loads(await next_event(lines))
        assert question["method"] == "elicitation/create"
        await send(json.dumps({"jsonrpc": "2.0", "id": question["id"], "result": {"action": "decline"}}), session)
        assert json.loads(await next_event(lines))["result"]["isError"]
        await response.aclose()


async def test_http_1_0_an_offer_of_http_2_and_expect_are_served(home):
    async def read_until(connection, end):
        received = b""
        while end not in received:
            received += await connection.receive()
        return received

    async with served(home) as (url, _):
        body = call(MODERN_META | {"progressToken": 1})
        headers = SIGNED | STATELESS
        async with await anyio.connect_tcp(url.hostname, url.port) as connection:
            await connection.send(post(url, body, **headers).replace(b"HTTP/1.1", b"HTTP/1.0"))
            response = b"".join([part async for part in connection]).decode()
        head, _, events = response.partition("\r\n\r\n")
        assert ("chunked" in head, "keep-alive" in head) == (False, False)
        assert (events.startswith("event: message"), answer_in(events)) == (True, "你好")

        # Java's client makes this offer. Its body comes with the head, or after it.
        offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAEAAEAA"}
        async with await anyio.connect_tcp(url.hostname, url.port) as connection:
            await connection.send(post(url, call(text="first"), **headers, **offer))
            await read_until(connection, b'"data":"first"')
            body = call(text="second")
            await connection.send(post(url, body, **headers, **offer, Expect="100-continue").removesuffix(body))
            await read_until(connection, b"100 Continue")
            await connection.send(body)
            await read_until(connection, b'"data":"second"')

        # A proxy that is set up for WebSockets passes the offer on, in HTTP/1.0.
        async with await anyio.connect_tcp(url.hostname, url.port) as connection:
            await connection.send(post(url, call(text="third"), **headers, **offer).replace(b"HTTP/1.1", b"HTTP/1.0"))
            await read_until(connection, b'"data":"third"')


async def test_a_byte_order_mark_on_stdin_is_passed_over(home):
    async with home.process(command=home.quick_command) as server:
        reply = await Wire(server).exchange("\ufeff" + message("initialize", 1, **HELLO).decode())
    assert reply["result"]["serverInfo"]["name"] == "skillrack"
