"""Clients that send requests and do not read the answers."""

import asyncio
import json
import signal
import subprocess
from contextlib import AsyncExitStack, asynccontextmanager

import httpx2
import pytest
from raw import HEADERS, HELD, HELLO, message, next_event, peak_memory, with_limits

from harness import Wire, eventually, linux_only, params, posix_only, stop_reading
from skillrack.protocol.backlog import Backlog
from skillrack.protocol.buffering import BufferingMiddleware

MIB = 2**20


@pytest.fixture(autouse=True)
def sized(home):
    """A skill whose answer is twice its `size`, since the data is sent both as text and as structured content."""
    parameters = params(number="integer", size="integer")
    home.skill("sized", "async def run(number, size): return 'x' * size", parameters=parameters, timeout=170)


def call(number, size=0):
    return message("tools/call", number, name="sized", arguments={"number": number, "size": size})


def calls_run(home):
    return {row["arguments"]["number"] for row in home.cli_json("log") if row["skill"] == "sized"}


def calls_logged(home):
    return len(home.cli_json("log", "--limit", 1000))


@asynccontextmanager
async def not_reading(home, **options):
    """A server after its handshake, whose stdout is no longer read."""
    async with home.process(**options) as server:
        server.stdin.write(message("initialize", 0, **HELLO))
        while not (await server.stdout.readline()).startswith(b"{"):
            pass
        stdout = stop_reading(server)
        try:
            yield server
        finally:
            stdout.close()


async def begin_held_call(server, request_id):
    server.stdin.write(message("tools/call", request_id, name="held", _meta={"progressToken": request_id}))
    assert b"notifications/progress" in await server.stdout.readline()


async def fall_behind(home, server):
    """Leave the answers to calls 1 and 2 unread, which fills the backlog. Returns the pipe."""
    stdout = stop_reading(server)
    server.stdin.write(call(1, 5 * MIB) + call(2, 5 * MIB))
    await eventually(lambda: calls_logged(home) == 2)
    return stdout


async def read_answers(server, count):
    answers = {}
    while len(answers) < count:
        reply = json.loads(await server.stdout.readline())
        if "id" in reply:
            answers[reply["id"]] = reply["result"]
    return answers


@linux_only
async def test_unread_answers_do_not_grow_the_server_and_none_is_lost(home):
    """Every call has begun before the first one ends, so holding back requests is of no help."""
    home.skill("held", HELD.replace('"done"', "'x' * 2**20"), timeout=170)
    async with home.process() as server:
        await Wire(server).start()
        for number in range(100):
            await begin_held_call(server, number)
        before = peak_memory(server.pid)
        stdout = stop_reading(server)
        (home.work / "open").touch()
        await eventually(lambda: calls_logged(home) == 100)
        growth = peak_memory(server.pid) - before
        stdout.resume_reading()
        answers = await read_answers(server, 100)
    assert growth < 150 * MIB  # The answers are 200 MiB.
    assert all(answer["structuredContent"]["data"] == "x" * MIB for answer in answers.values())


async def test_requests_wait_for_the_client_to_read_while_cancellations_get_through(home):
    home.skill("held", HELD, timeout=170)
    async with home.process(command=home.quick_command) as server:
        await Wire(server).start()
        await begin_held_call(server, "held")
        stdout = await fall_behind(home, server)
        pings = [message("ping", f"ping {number}") for number in range(2000)]  # More than a pipe holds.
        server.stdin.write(call(3) + call(4) + b"".join(pings))
        server.stdin.write(message("notifications/cancelled", requestId=3))
        server.stdin.write(message("notifications/cancelled", requestId="held"))
        await eventually(lambda: calls_logged(home) >= 3)
        assert calls_run(home) == {1, 2}

        stdout.resume_reading()
        assert {1, 2, 4} < (await read_answers(server, 2003)).keys()
    assert calls_run(home) == {1, 2, 4}


async def test_progress_is_dropped_while_the_client_is_behind(home):
    home.skill("held", HELD.replace('return "done"', "ctx.progress(1)"), timeout=170)
    async with home.process(command=home.quick_command) as server:
        await Wire(server).start()
        await begin_held_call(server, "held")
        stdout = await fall_behind(home, server)
        (home.work / "open").touch()
        await eventually(lambda: calls_logged(home) == 3)
        stdout.resume_reading()
        assert {json.loads(await server.stdout.readline()).get("id") for _ in range(3)} == {1, 2, "held"}


def test_a_backlog_whose_file_cannot_be_made_loses_nothing(tmp_path, caplog):
    backlog = Backlog(str(tmp_path / "missing"))
    messages = [b"a" * 17 * MIB, b"b", b"c"]
    for each in messages:
        backlog.append(each)
    sent = bytearray()
    while not backlog.is_empty:
        chunk = backlog.next_chunk()
        sent += chunk
        backlog.mark_sent(len(chunk))
    assert sent == b"".join(messages)
    assert caplog.text.count("stay in memory") == 1


async def test_closing_stdin_ends_a_server_whose_output_is_stuck(home):
    async with not_reading(home, command=with_limits(LAST_OUTPUT_SECONDS=0.1)) as server:
        server.stdin.write(call(1, MIB))
        await eventually(lambda: calls_logged(home))
        server.stdin.close()
        await eventually(lambda: server.returncode == 0)


@posix_only
async def test_sigterm_ends_a_server_whose_writing_thread_is_stuck(home):
    """A server whose stderr shares a pipe with its stdout writes from a thread, as it always does on Windows."""
    home.config(limits={"drain_timeout": 0.1})
    async with not_reading(home, command=home.quick_command, stderr=subprocess.STDOUT) as server:
        server.stdin.write(call(1, MIB))
        await eventually(lambda: calls_logged(home))
        server.send_signal(signal.SIGTERM)
        await eventually(lambda: server.returncode == 0)


async def test_a_client_that_only_writes_is_no_longer_read_and_then_disconnected(home):
    """Its requests are in a file, so that they are read by a thread, and the file's offset shows how many were."""
    padded_ping = message("ping", "x" * 50_000)
    requests = home.work / "requests"
    requests.write_bytes(padded_ping * 400)
    small = with_limits(REQUEST_BYTES=MIB, BACKLOG_BYTES=MIB, HELD_REQUESTS_BYTES=MIB, STALLED_OUTPUT_SECONDS=0.2)
    with requests.open("rb", buffering=0) as stdin:
        async with home.process(command=small, stdin=stdin) as server:
            stdout = stop_reading(server)
            try:
                await eventually(lambda: server.returncode == 0)
            finally:
                stdout.close()
        assert stdin.tell() < 6 * MIB
    assert "It must read while it writes." in home.stderr


async def long_lines(response):
    """As `aiter_lines`, which refuses a line over 1 MiB."""
    line = bytearray()
    async for chunk in response.aiter_bytes():
        for piece in chunk.splitlines(keepends=True):
            line += piece
            if line.endswith(b"\n"):
                yield line.decode().strip()
                line.clear()


async def test_an_sse_client_is_held_back_too(home):
    home.skill("held", HELD, timeout=170)
    async with (
        home.http("sse") as (_, url),
        httpx2.AsyncClient(headers=HEADERS, timeout=60) as client,
        client.stream("GET", url) as stream,
    ):
        lines = long_lines(stream)
        endpoint = url.removesuffix("/sse") + await next_event(lines)
        for line in (message("initialize", 0, **HELLO), message("tools/call", "held", name="held")):
            await client.post(endpoint, content=line)
        for number in (1, 2):
            await client.post(endpoint, content=call(number, 8_000_000))
        await eventually(lambda: calls_logged(home) == 2)
        for line in (call(4), message("notifications/cancelled", requestId="held")):
            assert (await client.post(endpoint, content=line)).status_code == 202
        await eventually(lambda: calls_logged(home) >= 3)
        assert calls_run(home) == {1, 2}

        sizes = {}
        while len(sizes) < 3:
            reply = json.loads(await next_event(lines))
            if reply.get("id"):
                sizes[reply["id"]] = len(reply["result"]["structuredContent"]["data"])
    assert sizes == {1: 8_000_000, 2: 8_000_000, 4: 0}


@linux_only
async def test_unread_answers_over_streamable_http_do_not_grow_the_server_and_none_is_lost(home):
    async with (
        home.http(command=home.command) as (server, url),
        httpx2.AsyncClient(headers=HEADERS, timeout=60) as client,
        AsyncExitStack() as unread,
    ):
        opened = await client.post(url, content=message("initialize", 0, **HELLO))
        client.headers["Mcp-Session-Id"] = opened.headers["mcp-session-id"]
        await client.post(url, content=call(0, 4 * MIB))
        before = peak_memory(server.pid)
        answers = []
        for number in range(1, 16):
            response = await unread.enter_async_context(client.stream("POST", url, content=call(number, 4 * MIB)))
            chunks = response.aiter_bytes()
            answers.append((await anext(chunks), chunks))
        assert peak_memory(server.pid) - before < 200 * MIB
        for start, chunks in answers:
            events = start + b"".join([chunk async for chunk in chunks])
            reply = json.loads(events.partition(b"data: ")[2].splitlines()[0])
            assert reply["result"]["structuredContent"]["data"] == "x" * 4 * MIB


async def test_a_ping_does_not_land_inside_a_large_answer(tmp_path):
    async def answer_and_ping(scope, receive, send):
        await send({"type": "http.response.start", "status": 200})
        parts = [{"type": "http.response.body", "body": body, "more_body": True} for body in (b"x" * MIB, b"ping")]
        await asyncio.gather(*map(send, parts))
        await send({"type": "http.response.body"})

    transport = httpx2.ASGITransport(BufferingMiddleware(answer_and_ping, str(tmp_path)))
    async with httpx2.AsyncClient(transport=transport) as client:
        response = await client.post("http://localhost/mcp")
    assert (len(response.content), response.content.index(b"ping")) == (MIB + 4, MIB)


async def test_a_stateless_client_gets_large_answers_one_after_another(home):
    async with home.connect("http") as session:
        for number in range(3):
            assert await session.data("sized", number=number, size=MIB) == "x" * MIB
    assert "Traceback" not in home.stderr
