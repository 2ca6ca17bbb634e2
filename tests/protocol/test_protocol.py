import asyncio
import base64
import json
import signal
import socket
import subprocess
from http.client import HTTPConnection
from urllib.parse import urlsplit

import anyio
import pytest
from mcp import Client
from mcp.shared.exceptions import MCPError
from mcp_types import ToolListChangedNotification

from harness import SKILLRACK, Wire, eventually, is_gone, params, posix_only, stop_reading

every_client = pytest.mark.parametrize(
    ("transport", "mode"), [(transport, mode) for transport in ("stdio", "sse", "http") for mode in ("legacy", "auto")]
)
GREET = "def run(name): return {'greeting': f'你好, {name}'}"


@every_client
async def test_a_dropped_folder_is_announced_and_callable(home, transport, mode):
    home.skill("first")
    notified = anyio.Event()

    async def on_message(message):
        if isinstance(message, ToolListChangedNotification):
            notified.set()

    async with home.connect(transport, mode, message_handler=on_message) as session:
        assert session.client.protocol_version == ("2026-07-28" if mode == "auto" else "2025-11-25")
        assert session.client.server_capabilities.tools.list_changed
        assert await session.names() == ["first"]
        if mode == "auto":
            async with session.client.listen(tools_list_changed=True) as changes:
                home.skill("greet", GREET, version="1.2.0", parameters=params(name="string"))
                await anext(aiter(changes))
        else:
            await eventually(lambda: transport != "http" or session.names())
            home.skill("greet", GREET, version="1.2.0", parameters=params(name="string"))
            await notified.wait()
        assert await session.names() == ["first", "greet"]
        result = await session.client.call_tool("greet", {"name": "Ada"})
        envelope = {"status": "ok", "skill": "greet", "version": "1.2.0", "data": {"greeting": "你好, Ada"}}
        assert result.structured_content == envelope
        assert [block.text for block in result.content] == ['[skill:greet@1.2.0]\n{"greeting": "你好, Ada"}']
        assert await session.call("run_skill", name="greet", arguments={"name": "Ada"}) == envelope


@every_client
async def test_progress_arrives_and_cancellation_ends_the_work(home, transport, mode):
    code = """
        import os, time
        def run(wait, ctx):
            for step in (1, 2, 3):
                ctx.progress(step, 3, f"{os.getpid()}")
            time.sleep(wait)
    """
    home.skill("steps", code, parameters=params(wait="number"), timeout=600)
    seen = []

    async def on_progress(done, total, message):
        seen.append((done, total, int(message)))

    async with home.connect(transport, mode) as session:
        call = asyncio.create_task(session.client.call_tool("steps", {"wait": 600}, progress_callback=on_progress))
        await eventually(lambda: len(seen) == 3)
        pid = seen[0][2]
        assert seen == [(1, 3, pid), (2, 3, pid), (3, 3, pid)]
        call.cancel()
        await eventually(lambda: is_gone(pid))
        assert await session.data("steps", wait=0) is None
    records = home.cli_json("log")
    assert [record["status"] for record in records] == ["cancelled", "ok"]
    if mode == "legacy" or transport != "http":
        assert records[0]["session_id"] == records[1]["session_id"]


@every_client
async def test_annotations_output_schemas_media_and_unknown_names(home, transport, mode):
    home.skill(
        "typed",
        "def run(n): return {'n': n} if n else {'n': 'none'}",
        title="有类型",
        description="Returns a number.",
        use_when="You need one.",
        avoid_when="You need two.",
        boundaries="Small ones.",
        examples=["one", "two", "three"],
        tags=["read_only", "idempotent"],
        parameters=params(n="integer"),
        returns=params(n="integer"),
    )
    media = """
        from skillrack import Audio, File, Image
        def run():
            return ["caption", Image(b"png"), Audio(b"wav"), File(b"a,b", name="表 1.csv"), File(b"\\xff")]
    """
    home.skill("media", media, tags=["destructive"])
    async with home.connect(transport, mode) as session:
        tools = await session.tools()
        assert tools["typed"].title == "有类型"
        assert tools["typed"].description == (
            "Returns a number.\nUse when: You need one.\nAvoid when: You need two.\nBoundaries: Small ones.\n"
            "Examples: one | two"
        )
        hints = tools["typed"].annotations.model_dump(exclude_none=True)
        assert hints == {"read_only_hint": True, "idempotent_hint": True}
        assert tools["media"].annotations.destructive_hint
        assert tools["typed"].output_schema["properties"]["data"] == params(n="integer")
        assert await session.data("typed", n=1) == {"n": 1}

        failed = await session.client.call_tool("typed", {"n": 0})
        assert failed.is_error
        assert failed.structured_content["error"]["code"] == "invalid_output"
        header, _, body = failed.content[0].text.partition("\n")
        assert (header, json.loads(body)) == ("[skill:typed@0.0.0]", failed.structured_content["error"])

        result = await session.client.call_tool("media", {})
        header, caption, image, audio, table, blob = result.content
        assert result.structured_content is None
        assert (header.text, caption.text) == ("[skill:media@0.0.0]", "caption")
        assert (image.mime_type, base64.b64decode(image.data)) == ("image/png", b"png")
        assert (audio.mime_type, base64.b64decode(audio.data)) == ("audio/wav", b"wav")
        assert (table.resource.text, base64.b64decode(blob.resource.blob)) == ("a,b", b"\xff")

        with pytest.raises(MCPError, match="Did you mean typed") as unknown:
            await session.call("tpyed")
        assert unknown.value.code == -32602
        assert (await session.error("run_skill", name="tpyed"))["code"] == "unknown_skill"


async def test_an_output_schema_that_clients_could_trip_on_is_enforced_but_not_published(home):
    returns = {"type": "string", "pattern": "(?i)^ok$"}
    home.skill("word", "def run(word): return word", parameters=params(word="string"), returns=returns)
    async with home.connect() as session:
        assert (await session.tools())["word"].output_schema["properties"]["data"] == {}
        assert await session.data("word", word="OK") == "OK"
        assert (await session.error("word", word="no"))["code"] == "invalid_output"


def status_of(url, method, path, headers):
    connection = HTTPConnection(urlsplit(url).netloc)
    body = '{"jsonrpc":"2.0","id":1,"method":"ping"}' if method == "POST" else None
    usual = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    connection.request(method, path, body, usual | headers)
    try:
        return connection.getresponse().status
    finally:
        connection.close()


async def test_every_http_route_checks_host_and_origin(home):
    async with home.http() as (_, url):
        for method, path in (("POST", "/mcp"), ("GET", "/sse"), ("POST", "/messages/?session_id=0")):
            assert status_of(url, method, path, {"Host": "elsewhere.example"}) == 421
            assert status_of(url, method, path, {"Origin": "http://elsewhere.example"}) == 403
            assert status_of(url, method, path, {"Origin": "http://localhost:3000"}) not in (403, 421)
    assert "Traceback" not in home.stderr


def test_http_refuses_other_addresses_and_names_a_taken_port(home):
    assert "loopback" in home.cli("serve", "--transport", "http", "--host", "0.0.0.0", status=1).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = home.cli("serve", "--transport", "sse", "--port", taken.getsockname()[1], status=1)
    assert "Choose another with --port" in done.stderr


@posix_only
async def test_sigterm_with_a_listen_stream_open_exits_and_flushes_the_log(home):
    home.skill("one")
    async with home.http() as (server, url), Client(url) as client, client.listen(tools_list_changed=True):
        await client.call_tool("one", {})
        server.send_signal(signal.SIGTERM)
        assert await server.wait() == 0
    assert [record["skill"] for record in home.cli_json("log")] == ["one"]


async def test_stdio_survives_bad_and_oversized_lines(home):
    home.skill("size", "def run(value): return len(value)", parameters=params(value={}))
    async with home.process() as server:
        wire = await Wire(server).start()
        server.stdin.write(b"\r\nnot json\n\xff\xfe\n")

        async def code(arguments):
            reply = await wire.call("size", arguments)
            assert reply["id"] == 7
            return reply["error"]["code"] if "error" in reply else reply["result"]["structuredContent"]["error"]["code"]

        assert await code(json.dumps({"value": "x" * 17 * 2**20})) == -32600
        assert await code(json.dumps({"value": "x" * 5 * 2**20})) == "too_large"
        assert await code(json.dumps({"value": [0] * 300_000})) == "too_large"
        assert await code('{"value":' + "[" * 100 + "]" * 100 + "}") == "too_large"
        assert await code('{"value":NaN}') == "invalid_arguments"
        assert await code('{"value":"\\ud800"}') == -32700
        fine = await wire.call("size", json.dumps({"value": "界" * 2**20}))
        assert fine["result"]["structuredContent"]["data"] == 2**20
        server.stdin.close()
        assert await server.wait() == 0


async def test_stdio_works_when_it_cannot_be_polled(home):
    home.skill("one")
    replies = home.work / "replies"
    with replies.open("wb") as file:
        async with home.process(stdout=file) as server:
            server.stdin.write(b'{"jsonrpc":"2.0","id":1,"method":"ping"}\n')
            await eventually(replies.read_bytes)
    assert json.loads(replies.read_bytes()) == {"jsonrpc": "2.0", "id": 1, "result": {}}
    subprocess.run([*SKILLRACK, "serve"], stdin=subprocess.DEVNULL, cwd=home.path, env=home.env, check=True)


async def test_stdio_sends_an_answer_that_is_larger_than_the_pipe(home):
    home.skill("large", "def run(): return 'x' * 500_000")
    async with home.connect() as session:
        assert await session.data("large") == "x" * 500_000


async def test_a_client_that_never_reads_stderr_is_still_served(home):
    home.skill("noisy", "def run():\n    for _ in range(50): print('x' * 7000)\n    return 'ok'")
    async with home.process(stderr=subprocess.PIPE) as server:
        stop_reading(server, descriptor=2)
        wire = await Wire(server).start()
        for _ in range(5):
            assert (await wire.call("noisy"))["result"]["structuredContent"]["data"] == "ok"
        server.stdin.close()
        await eventually(lambda: server.returncode == 0)
        server._transport.close()


@pytest.mark.parametrize("version", ["2024-11-05", "2025-03-26"])
async def test_the_oldest_clients_get_the_whole_answer_as_text(home, version):
    home.skill("one")
    async with home.process() as server:
        reply = await (await Wire(server).start(version)).call("one")
    assert reply["result"]["content"] == [{"type": "text", "text": "[skill:one@0.0.0]\nok"}]


@pytest.mark.parametrize("interruption", ["cancel", "close stdin"])
async def test_an_answer_that_is_half_written_is_finished(home, interruption):
    home.skill("large", "def run(): return 'x' * 3_000_000")
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "large", "arguments": {}}}
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
    async with home.process() as server:
        await Wire(server).start()
        server.stdin.write(json.dumps(request).encode() + b"\n")
        first_byte = await server.stdout.readexactly(1)
        stdout = stop_reading(server)
        if interruption == "cancel":
            server.stdin.write(json.dumps(cancel).encode() + b"\n")
        else:
            server.stdin.close()
        await asyncio.sleep(0.3)  # For the server to act on that while the pipe is full.
        stdout.resume_reading()
        answer = json.loads(first_byte + await server.stdout.readline())
    assert answer["result"]["structuredContent"]["data"] == "x" * 3_000_000
