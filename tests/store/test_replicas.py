import asyncio
import json
import signal
import sqlite3
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager, closing

import alembic.command
import alembic.config
import httpx2
import pytest
import sqlalchemy as sa
from mcp import Client
from mcp.shared.exceptions import MCPError
from mcp_types import ElicitResult

import services
from asking import NOTE, Person, effects
from harness import PROJECT, Session, Wire, eventually, free_port, params, posix_only, server_of
from workflows import flow

pytestmark = posix_only
ECHO = """
    import asyncio, os
    async def run(n):
        await asyncio.sleep(0.05)
        return [n, os.getpid()]
"""
HELD = """
    import time
    def run(ctx):
        ctx.progress(1)
        while not (ctx.data_dir / "go").exists():
            time.sleep(0.02)
        return "finished"
"""


async def is_ready(port):
    async with httpx2.AsyncClient() as http:
        try:
            return (await http.get(f"http://127.0.0.1:{port}/readyz")).status_code == 200
        except httpx2.TransportError:
            return False


@asynccontextmanager
async def replicas(home, count=2):
    """Started together."""
    async with AsyncExitStack() as stack:
        ports = [free_port() for _ in range(count)]
        servers = [
            await stack.enter_async_context(home.process("--transport", "http", "--port", str(port))) for port in ports
        ]
        for server, port in zip(servers, ports, strict=True):
            server.port, server.url = port, f"http://127.0.0.1:{port}/mcp"
            await eventually(lambda port=port: is_ready(port))
        yield servers


async def test_behind_nginx_a_replica_stops_under_load_and_each_call_is_answered_and_logged_once(home):
    home.skill("echo", ECHO, parameters=params(n="integer"))
    with services.postgres() as database:
        home.config(log={"url": database.url})
        async with replicas(home) as (first, second):
            with services.nginx(first.port, second.port) as url:
                answers, numbers, enough = [], iter(range(10**6)), asyncio.Event()

                async def load():
                    async with Client(url) as client:
                        while not enough.is_set():
                            sent = next(numbers)
                            answers.append((sent, *await Session(client).data("echo", n=sent)))

                async with asyncio.TaskGroup() as clients:
                    for _ in range(8):
                        clients.create_task(load())
                    await eventually(lambda: len(answers) > 200)
                    assert {server_of(worker) for _, _, worker in answers} == {first.pid, second.pid}
                    first.terminate()
                    assert await first.wait() == 0
                    before = len(answers)
                    await eventually(lambda: len(answers) > before + 100)
                    enough.set()
                async with Client(url, mode="legacy") as old:
                    assert (await Session(old).data("echo", n=-1))[0] == -1
        assert sorted((sent, got) for sent, got, _ in answers) == [(n, n) for n in range(next(numbers))]
        logged = Counter((row["arguments"]["n"], row["status"]) for row in home.cli_json("log"))
        assert logged == Counter((n, "ok") for n in range(-1, len(answers)))
    assert "cannot be written" not in home.stderr


async def test_calls_go_on_while_postgresql_is_away_and_their_rows_arrive(home):
    home.skill("echo", ECHO, parameters=params(n="integer"))
    home.skill("odd", "def run(): raise ValueError('a\\0b')")
    flow(home, "outer", {"id": "one", "skill": "echo", "with": {"n": 99}})
    with services.postgres() as database:
        home.env["LOG_URL"] = database.url
        home.config(log={"url": "env:LOG_URL"})
        async with home.connect() as session:
            await session.error("odd")
            await session.data("outer")
            await eventually(lambda: len(home.cli_json("log")) == 3)
            database.stop()
            for n in range(20):
                assert (await session.data("echo", n=n))[0] == n
            await eventually(lambda: "PostgreSQL cannot be written" in home.stderr)
            failure = home.cli("stats", status=1).stderr
            assert "PostgreSQL cannot be read" in failure and "dummy-password" not in failure + home.stderr
            database.start()
            await eventually(lambda: "being written again" in home.stderr)
        rows = home.cli_json("log", "--skill", "echo")
        assert [row["arguments"]["n"] for row in rows] == [99, *range(20)]
        assert home.cli_json("log", "--tree", rows[0]["call_id"][:8])["children"][0]["step"] == "one"
        assert [(each["skill"], each["calls"]) for each in home.cli_json("stats")["skills"]] == [
            ("echo", 21),
            ("odd", 1),
            ("outer", 1),
        ]
        assert home.cli_json("feedback") == []
    assert not (home.state / "calls.sqlite").exists()


async def test_replicas_share_a_rate_limit_and_a_rollback(home):
    home.skill("scarce", rate_limit="3/hour")
    home.skill("v1", name="tool", version="1")
    home.skill("v2", "def run(): raise ValueError", name="tool", version="2")
    with services.redis() as redis, services.postgres() as database:
        rollout = {"tool": {"stable": "1", "canary": "2", "percent": 50}}
        home.config(replicas={"redis": redis.url}, log={"url": database.url}, rollout=rollout)
        async with replicas(home) as servers, Client(servers[0].url) as one, Client(servers[1].url) as other:
            sessions = [Session(one), Session(other)]
            assert [(await each.call("scarce"))["status"] for each in sessions * 2] == ["ok", "ok", "ok", "error"]
            assert (await sessions[0].error("scarce"))["code"] == "rate_limited"
            redis.stop()
            assert (await sessions[0].error("scarce"))["code"] == "unavailable"

            async def all_are_stable():
                return {(await each.call("tool"))["version"] for each in sessions * 20} == {"1"}

            await eventually(all_are_stable)
            assert home.cli_json("rollout", "status")[0]["state"] == "rolled back"


async def test_with_a_shared_key_another_replica_takes_the_answer(home):
    home.skill("refund", NOTE, parameters=params(text="string"), tags=["destructive"])
    flow(home, "flow", {"skill": "refund", "with": {"text": "nested"}})
    home.env["KEY"] = "short"
    home.config(replicas={"keys": "env:KEY"})
    assert "shorter than 32" in home.cli("serve", status=1).stderr
    home.env["KEY"] = "dummy-key-" * 4
    async with (
        replicas(home) as servers,
        Client(servers[0].url, elicitation_callback=Person()) as one,
        Client(servers[1].url, elicitation_callback=Person()) as other,
    ):

        async def send(client, tool, asked=None, action="accept", **content):
            answer = {"question": ElicitResult(action=action, content=content)}
            resumed = {"request_state": asked.request_state, "input_responses": answer} if asked else {}
            return await client.session.call_tool(tool, {}, allow_input_required=True, **resumed)

        to_confirm = await send(other, "refund", await send(one, "refund"), text="paid")
        assert (await send(one, "refund", to_confirm, "decline")).is_error
        assert (await send(one, "refund", to_confirm)).structured_content["data"] == "paid"
        home.skill("refund", NOTE + "    # edited", parameters=params(text="string"), tags=["destructive"])
        assert (await send(one, "refund", to_confirm)).result_type == "input_required"
        with pytest.raises(MCPError, match="sticky routing"):
            await send(other, "flow", await send(one, "flow"))
    assert effects(home, "refund") == ["paid"]


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_sigterm_lets_a_call_over_http_finish(home, mode):
    home.skill("held", HELD)
    async with replicas(home, 1) as [server], Client(server.url, mode=mode) as client:
        await client.list_tools()
        call = await Session(client).begin("held")
        server.terminate()

        async def is_leaving():
            return not await is_ready(server.port)

        await eventually(is_leaving)
        home.write(home.state / "data/held/go", "")
        assert (await call)["data"] == "finished"
        assert await server.wait() == 0


@pytest.mark.parametrize("ending", ["finishes", "times out", "second signal"])
async def test_sigterm_on_stdio_refuses_new_calls_and_waits_within_bounds(home, ending):
    home.skill("held", HELD)
    home.skill("quick")
    home.config(limits={"drain_timeout": 0.1 if ending == "times out" else 100})
    async with home.process() as server:
        wire = await Wire(server).start()
        server.stdin.write(b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"held"}}\n')
        await eventually((home.state / "data/held").exists)
        server.terminate()

        async def is_refusing():
            return "shutting down" in json.dumps(await wire.call("quick"))

        if ending != "times out":
            await eventually(is_refusing)
        if ending == "finishes":
            home.write(home.state / "data/held/go", "")
            assert "finished" in (await server.stdout.readline()).decode()
        elif ending == "second signal":
            server.send_signal(signal.SIGTERM)
        assert await server.wait() == 0
    [row] = home.cli_json("log", "--skill", "held")
    assert (row["error_code"] or row["status"]) == {"finishes": "ok", "times out": "interrupted"}.get(
        ending, "cancelled"
    )


def test_a_log_of_each_released_format_opens_whole_on_postgresql(home):
    """The tables are those of that release's migrations, and the rows are those of its dump."""
    home.skill("a", "def run(n): return n", once_per="n", parameters=params(n="integer"))
    with services.postgres() as database:
        home.config(log={"url": database.url, "keep_days": 36_500})
        engine = sa.create_engine(database.url.replace("://", "+psycopg://"))
        for dump in sorted((PROJECT / "tests" / "logs").glob("*.sql")):
            with closing(sqlite3.connect(":memory:")) as old, engine.begin() as connection:
                old.executescript(dump.read_text(encoding="utf-8"))
                old.row_factory = sqlite3.Row
                rows = [dict(row) for row in old.execute("SELECT * FROM calls")]
                connection.exec_driver_sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
                migrations = alembic.config.Config(attributes={"connection": connection})
                migrations.set_main_option("script_location", "skillrack.store:migrations")
                alembic.command.upgrade(migrations, dump.stem)
                table = sa.Table("calls", sa.MetaData(), autoload_with=connection)
                connection.execute(table.insert(), [{key: row[key] for key in row.keys() - {"id"}} for row in rows])
            home.cli("call", "a", "--args", '{"n": 1}')
            old, refused, new = home.cli_json("log")
            assert (old["arguments"], old["result"]) == ({"text": "你好"}, "你好")
            assert (refused["error_code"], new["skill"]) == ("invalid_arguments", "a")
        engine.dispose()
