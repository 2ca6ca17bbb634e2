"""`limits.max_sessions`: which session makes room for a new one."""

import json
from contextlib import asynccontextmanager

import httpx2
from raw import HEADERS, HELD, HELLO, message, next_event

from harness import eventually
from tokens import ADMIN, READER


class Clients:
    """Any number of handshake clients of one server."""

    def __init__(self, http, url):
        self.http, self.url, self.root = http, url, url.removesuffix("/mcp")

    async def initialize(self, **headers):
        return await self.http.post(self.url, content=message("initialize", 0, **HELLO), headers=headers)

    async def open(self, **headers):
        """The headers of a new session."""
        response = await self.initialize(**headers)
        assert response.status_code == 200
        return {"Mcp-Session-Id": response.headers["mcp-session-id"], **headers}

    async def ping(self, *sessions):
        """The status that each session gets. This makes them the least idle, in that order."""
        responses = [await self.http.post(self.url, content=message("ping", 1), headers=each) for each in sessions]
        return [response.status_code for response in responses]

    async def readiness(self):
        response = await self.http.get(f"{self.root}/readyz")
        return response.status_code, response.text


@asynccontextmanager
async def serving(home):
    async with home.http() as (_, url), httpx2.AsyncClient(headers=HEADERS, timeout=60) as http:
        yield Clients(http, url)
    assert "Traceback" not in home.stderr


async def test_the_longest_idle_session_is_dropped_and_the_limit_follows_the_config(home):
    home.config(limits={"max_sessions": 3})
    async with serving(home) as clients:
        first, second, third = [await clients.open() for _ in range(3)]
        await clients.ping(first)
        fourth = await clients.open()
        assert await clients.ping(first, second, third, fourth) == [200, 404, 200, 200]

        # A session that was ended leaves its place, and a request that opens none takes none.
        await clients.http.delete(clients.url, headers=fourth)
        fifth = await clients.open()
        assert await clients.ping({}) == [400]
        assert (await clients.initialize(Host="elsewhere.example")).status_code == 421
        assert await clients.ping(first, third, fifth) == [200, 200, 200]

        home.config(limits={"max_sessions": 2})
        sixth = await clients.open()
        assert await clients.ping(first, third, fifth, sixth) == [404, 404, 200, 200]


async def test_another_callers_session_is_dropped_but_cannot_be_kept_alive_or_ended(home):
    home.env |= {"ADMIN": ADMIN, "READER": READER}
    tokens = {"admin": {"source": "env:ADMIN"}, "reader": {"source": "env:READER"}}
    home.config(limits={"max_sessions": 2}, auth={"tokens": tokens})
    admin, reader = ({"Authorization": f"Bearer {token}"} for token in (ADMIN, READER))
    async with serving(home) as clients:
        first, second = await clients.open(**admin), await clients.open(**admin)
        assert (await clients.initialize()).status_code == 401
        assert await clients.ping(first | reader) == [404]
        assert (await clients.http.delete(clients.url, headers=second | reader)).status_code == 404
        third = await clients.open(**reader)
        assert await clients.ping(first, second, third) == [404, 200, 200]


async def test_a_session_with_an_open_stream_goes_last(home):
    home.config(limits={"max_sessions": 2})
    async with serving(home) as clients:
        listening = await clients.open()
        async with clients.http.stream("GET", clients.url, headers=listening) as stream:
            abandoned = await clients.open()
            async with clients.http.stream("GET", f"{clients.root}/sse") as sse:
                sse_lines = sse.aiter_lines()
                await next_event(sse_lines)
                assert await clients.ping(abandoned, listening) == [404, 200]

                home.config(limits={"max_sessions": 1})
                await clients.open()
                assert await next_event(sse_lines) is None
                assert await next_event(stream.aiter_lines()) is None
        assert await clients.ping(listening) == [404]


async def test_when_every_session_has_a_call_in_flight_new_clients_and_readyz_are_told(home):
    home.config(limits={"max_sessions": 2})
    home.skill("held", HELD, timeout=170)
    call = message("tools/call", 2, name="held", _meta={"progressToken": 1})
    async with serving(home) as clients, clients.http.stream("GET", f"{clients.root}/sse") as sse:
        sse_lines = sse.aiter_lines()
        endpoint = clients.root + await next_event(sse_lines)
        for line in (message("initialize", 0, **HELLO), call):
            await clients.http.post(endpoint, content=line)
            await next_event(sse_lines)
        session = await clients.open()
        assert await clients.readiness() == (200, "ok\n")
        async with clients.http.stream("POST", clients.url, content=call, headers=session) as calling:
            await next_event(calling.aiter_lines())  # The call goes on when its client hangs up.

        for refusal in (await clients.initialize(), await clients.http.get(f"{clients.root}/sse")):
            assert (refusal.status_code, refusal.headers["retry-after"]) == (503, "1")
            assert "raise limits.max_sessions" in refusal.json()["error"]["message"]
        assert await clients.readiness() == (503, "full\n")
        assert await clients.ping(session) == [200]

        (home.work / "open").touch()
        assert json.loads(await next_event(sse_lines))["result"]["structuredContent"]["data"] == "done"

        async def is_ready():
            return await clients.readiness() == (200, "ok\n")

        await eventually(is_ready)
        await clients.open()
