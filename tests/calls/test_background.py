"""Calls that outlast their client, and results that come in parts."""

import asyncio
import contextlib
import json
import sqlite3

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from asking import Person
from harness import Session, Wire, eventually, interpreter_of, params, posix_only
from ledger import GRANTS, act, acting_skill, effects, hold, release, until_written
from workflows import flow

LONG = "def run(n, as_text): return '好\\n😀' * n if as_text else list(range(n))"


def stored_text(home):
    return b"".join(file.read_bytes() for file in home.state.glob("*.sqlite"))


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_slow_call_answers_running_and_any_server_then_has_its_result(home, mode):
    home.config(grants=GRANTS, limits={"wait": 0.2})
    acting_skill(home, background=True, returns={"type": "string"})
    hold(home, "a")
    async with home.connect(mode=mode) as session, home.connect() as other:
        assert await session.names() == ["act", "cancel_call", "get_result"]
        answer = await session.client.call_tool("act", {"what": "a"})
        call_id = answer.structured_content["call_id"]
        assert (answer.is_error, answer.structured_content["status"]) == (False, "running")
        assert f'run_skill(name="rack.get_result", arguments={{"call_id": "{call_id}"}})' in answer.content[0].text

        async def progress():
            return (await other.call("get_result", call_id=call_id)).get("progress")

        assert await eventually(progress) == {"done": 1, "total": 2, "message": "written"}
        assert "1 of 2: written" in home.cli("result", call_id[:8], "--no-wait").stdout
        release(home)
        assert home.cli_json("result", call_id[:8])["data"] == "did a"
    async with home.connect() as session:
        fetched = await session.call("run_skill", name="rack.get_result", arguments={"call_id": call_id})
        assert fetched == {"status": "ok", "skill": "act", "version": "0.0.0", "data": "did a"}
        assert (await session.error("get_result", call_id="0" * 32))["fields"] == ["call_id"]
    [row] = home.cli_json("log", "--skill", "act")
    assert (row["call_id"], row["status"], effects(home)) == (call_id, "ok", ["a"])


async def test_callers_inside_the_rack_wait_and_get_whole_results(home):
    home.config(limits={"wait": 0, "inline_result": 10})
    home.skill("slow", "import time\ndef run(): time.sleep(0.3); return 'x' * 50", background=True)
    home.skill("outer", "def run(ctx): return len(ctx.call('slow'))", permissions={"calls": ["slow"]})
    assert home.cli_json("call", "slow")["data"] == "x" * 50
    async with home.connect() as session:
        assert await session.data("outer") == 50


async def test_nothing_is_listed_until_it_is_needed_and_a_users_skill_keeps_its_name(home):
    home.skill("plain", returns={"type": "string"})
    async with home.connect() as session:
        assert await session.names() == ["plain"]
        assert (await session.tools())["plain"].output_schema["properties"]["status"]["enum"] == ["ok", "error"]
        home.config(limits={"inline_result": 1})
        assert await session.names() == ["get_result", "plain"]
        home.skill("get_result", "def run(): return 7")
        assert await session.data("get_result") == 7
        first = await session.call("plain")
        rest = await session.call(
            "run_skill", name="rack.get_result", arguments={"call_id": first["call_id"], "offset": 1}
        )
        assert first["text"] + rest["text"] == "ok"


@pytest.mark.parametrize("as_text", [True, False])
async def test_a_long_result_comes_in_parts_that_join_up_exactly(home, as_text):
    home.config(limits={"inline_result": 1000})
    home.skill("long", LONG, parameters=params(n="integer", as_text="boolean"), returns={"type": ["string", "array"]})
    home.skill("picture", "from skillrack import Image\ndef run(): return Image(b'x' * 5000, 'image/png')")
    whole = "好\n😀" * 900 if as_text else json.dumps(list(range(900)))
    async with home.connect() as session:
        assert (await session.call("long", n=3, as_text=as_text))["status"] == "ok"
        parts = [await session.call("long", n=900, as_text=as_text)]
        while "next_offset" in parts[-1]:
            parts.append(await session.call("get_result", call_id=parts[0]["call_id"], offset=parts[-1]["next_offset"]))
        assert "".join(part["text"] for part in parts) == whole
        assert {(part["status"], part["skill"], part["total"]) for part in parts} == {("partial", "long", len(whole))}
        assert (await session.error("get_result", call_id=parts[0]["call_id"], offset=10**6))["fields"] == ["offset"]
        assert len((await session.client.call_tool("picture")).content[-1].data) > 5000


async def test_with_record_hash_a_result_is_erased_once_it_has_been_fetched(home):
    home.config(limits={"inline_result": 10}, log={"record": "hash"})
    home.skill("long", "def run(): return 'zebra' * 3")
    async with home.connect() as session:
        call_id = (await session.call("long"))["call_id"]
        assert (await session.call("get_result", call_id=call_id, offset=10))["text"] == "zebra"
        assert "no longer kept" in (await session.error("get_result", call_id=call_id))["message"]
    assert b"zebra" not in stored_text(home)


async def test_results_go_after_keep_days(home):
    home.skill("slow", "def run(): return 'zebra'", background=True)
    home.cli("call", "slow")
    [row] = home.cli_json("log")
    home.config(log={"keep_days": 1e-9})
    assert "no longer kept" in home.cli("result", row["call_id"], status=1).stdout
    assert "No call whose id" in home.cli("result", row["call_id"], status=1).stderr
    assert b"zebra" not in stored_text(home)


async def test_only_its_principal_can_fetch_or_cancel_a_call_on_any_server(home):
    home.env |= {"ADA": "a-token-that-is-long-enough", "BOB": "b-token-that-is-long-enough"}
    tokens = {"ada": {"source": "env:ADA"}, "bob": {"source": "env:BOB"}}
    home.config(grants=GRANTS, limits={"wait": 0}, auth={"tokens": tokens})
    acting_skill(home, background=True)
    hold(home, "a", "b")

    @contextlib.asynccontextmanager
    async def session_of(name, url):
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {home.env[name]}"})
        async with http, Client(streamable_http_client(url, http_client=http)) as client:
            yield Session(client)

    async with home.http() as (_, url), session_of("ADA", url) as ada, session_of("BOB", url) as bob:
        first, second = [(await ada.call("act", what=what))["call_id"] for what in "ab"]
        for tool in ("get_result", "cancel_call"):
            assert await bob.error(tool, call_id=first) == await bob.error(tool, call_id="0" * 32)
        assert (await ada.error("run_read_only", name="cancel_call", arguments={"call_id": first}))["code"]
        assert (await ada.call("get_result", call_id=first))["status"] == "running"
        assert (await ada.data("cancel_call", call_id=first))["cancelled"]
        assert "was cancelled" in (await asyncio.to_thread(home.cli, "cancel", second)).stdout
        assert "was cancelled" in (await ada.error("get_result", call_id=second))["message"]
    assert [row["status"] for row in home.cli_json("log", "--skill", "act")] == ["cancelled"] * 2


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_question_that_comes_after_running_is_put_by_get_result(home, mode):
    home.config(grants=GRANTS, limits={"wait": 0.1})
    acting_skill(home)
    acting_skill(home, "risky", tags=["destructive"])
    flow(home, "both", act("a"), act("b", "risky", after=["a"]), background=True)
    hold(home, "a")
    person = Person()
    person.will({"confirm": True})
    async with home.connect(mode=mode, elicitation_callback=person) as session:
        call_id = (await session.call("both"))["call_id"]
        release(home)

        async def data():
            return (await session.call("get_result", call_id=call_id)).get("data")

        assert await eventually(data) == "did b"
    assert len(person.asked) == 1


@pytest.mark.parametrize("finishes", [True, False])
async def test_background_calls_get_the_drain_timeout_when_a_stdio_client_leaves(home, finishes):
    home.config(grants=GRANTS, limits={"drain_timeout": 60 if finishes else 0.2})
    acting_skill(home)
    flow(home, "both", act("a"), act("b", after=["a"]), background=True)
    hold(home, "b")
    async with home.process() as server:
        call = asyncio.create_task((await Wire(server).start()).call("both"))
        await until_written(home, "b")
        server.stdin.close()
        await call
        if finishes:
            release(home)
        assert await server.wait() == 0
    [row] = home.cli_json("log", "--skill", "both")
    fetched = home.cli_json("result", row["call_id"], status=0 if finishes else 1)
    if finishes:
        assert fetched["data"] == "did b"
    else:
        assert row["error_code"] == fetched["error"]["code"] == "interrupted"
        assert "must not be repeated: a (act)" in fetched["error"]["message"]


@posix_only
async def test_a_call_that_outlasts_the_drain_names_its_completed_steps(home):
    home.config(grants=GRANTS, limits={"drain_timeout": 0.1})
    acting_skill(home)
    flow(home, "both", act("a"), act("b", after=["a"]))
    hold(home, "b")
    async with home.http() as (server, url), Client(url) as client:
        call = asyncio.create_task(Session(client).error("both"))
        await until_written(home, "b")
        server.terminate()
        error = await call
    assert error["code"] == "interrupted"
    assert "must not be repeated: a (act). Stopped midway, perhaps with part of their work done: b" in error["message"]
    assert home.cli_json("log", "--status", "interrupted")[0]["error_message"] == error["message"]


async def test_a_call_whose_server_is_killed_is_logged_as_interrupted_with_its_steps(home):
    home.config(grants=GRANTS)
    acting_skill(home)
    flow(home, "both", act("a"), act("b", after=["a"]))
    hold(home, "b")

    def open_count():
        with contextlib.suppress(sqlite3.Error), contextlib.closing(sqlite3.connect(home.state / "calls.sqlite")) as db:
            return db.execute("SELECT count(*) FROM open_calls").fetchone()[0]

    async with home.process() as server:
        call = asyncio.create_task((await Wire(server).start()).call("both"))
        await until_written(home, "b")
        await eventually(lambda: (home.state / "calls.sqlite").exists() and open_count() == 2)
        assert [row["step"] for row in home.cli_json("log")] == ["a"]
        call.cancel()
        interpreter_of(server).kill()
    [root] = home.cli_json("log", "--skill", "both")
    tree = home.cli_json("log", "--tree", root["call_id"])
    assert [(row["step"], row["error_code"]) for row in tree["children"]] == [("a", None), ("b", "interrupted")]
    assert (root["status"], root["error_code"], root["failure"]) == ("error", "interrupted", None)
    assert "must not be repeated: a (act)." in root["error_message"]
