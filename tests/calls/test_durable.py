"""Durable workflows, whose servers are killed in the middle."""

import json
import shutil
from contextlib import asynccontextmanager

import pytest
from mcp import Client

import services
from asking import Person
from harness import Session, Wire, eventually, interpreter_of, params, posix_only
from killing import run_with_kills
from ledger import GRANTS, act, acting_skill, effects, ending_of, entries, hold, release, until_written
from workflows import echo, flow, write_echo_and_fail

SETTINGS = {"grants": GRANTS, "limits": {"wait": 0}}


@pytest.fixture
def rack(home):
    home.config(**SETTINGS)
    acting_skill(home)
    acting_skill(home, "again", tags=["idempotent"])
    return write_echo_and_fail(home)


@asynccontextmanager
async def killed_after(home, name, arguments="{}"):
    """Start a run, give its id to the block, and then kill its server."""
    async with home.process(command=home.command) as server:
        answer = await (await Wire(server).start()).call(name, arguments)
        yield answer["result"]["structuredContent"]["call_id"]
        interpreter_of(server).kill()
    release(home)


async def test_a_run_goes_on_from_where_it_was_on_the_definition_that_it_began_with(rack):
    each = {"id": "each", "skill": "again", "for_each": ["x", "y", "z"], "concurrency": 2, "with": {"what": "${item}"}}
    steps = [
        act("a"),
        act("never", when=False),
        act("spare", "act", "decline", on_error={"skill": "act", "with": {"what": "fallback"}}),
        act("failing", "act", "raise", on_error="continue"),
        {**each, "after": ["a", "spare", "failing"]},
        act("last", after=["each"]),
    ]
    flow(rack, "order", *steps, durable=True, output="${steps}")
    hold(rack, "y", "z")
    async with killed_after(rack, "order") as call_id:
        await until_written(rack, "y", "z")
    flow(rack, "order", act("edited"))
    async with rack.connect() as session:
        assert (await ending_of(session, call_id))["data"] == {
            "a": "did a",
            "never": None,
            "spare": "did fallback",
            "failing": None,
            "last": "did last",
            "each": ["did x", "did y", "did z"],
        }
    assert effects(rack) == ["a", "failing", "fallback", "last", "x", "y", "y", "z", "z"]
    assert len({key for _, key in entries(rack)}) == 7
    [row] = rack.cli_json("log", "--skill", "order")
    assert (row["call_id"], row["status"]) == (call_id, "ok")
    assert b"did a" not in (rack.state / "durable.sqlite").read_bytes()


@pytest.mark.parametrize(("decision", "data", "count"), [("--skip", None, 1), ("--retry", "did b", 2)])
async def test_a_step_that_was_cut_off_stops_the_run_until_resume(rack, decision, data, count):
    steps = [act("a"), act("b", after=["a"], on_error="continue"), act("c", after=["b"])]
    flow(rack, "order", *steps, durable=True, output="${steps.b}")
    hold(rack, "b")
    async with killed_after(rack, "order") as call_id:
        await until_written(rack, "b")
    async with rack.connect() as session:
        error = (await ending_of(session, call_id))["error"]
    assert error["code"] == "interrupted"
    assert "must not be repeated: a (act). Stopped midway, perhaps with part of their work done: b" in error["message"]
    assert effects(rack) == ["a", "b"]

    resumed = rack.cli("resume", call_id, decision, "--json")
    assert json.loads(resumed.stdout)["data"] == data
    assert resumed.stderr.startswith("b (act) ")
    assert effects(rack) == ["a", *["b"] * count, "c"]
    assert [row["status"] for row in rack.cli_json("log", "--skill", "order")] == ["ok"]


async def test_grants_are_checked_again_and_another_config_leaves_the_run_alone(rack):
    flow(rack, "order", act("a", "again"), act("b", after=["a"]), durable=True)
    hold(rack, "a")
    async with killed_after(rack, "order") as call_id:
        await until_written(rack, "a")
    shutil.copytree(rack.skills, rack.path / "other/skills")
    other = rack.write("other/skillrack.toml", 'state = "../state"')
    async with rack.connect(flags=["--config", str(other)]) as session:
        await eventually(lambda: "Serving" in rack.stderr)
        rack.config(limits={"wait": 0})
        async with rack.connect() as own:
            assert (await ending_of(own, call_id))["error"]["code"] == "permission_denied"
            assert effects(rack) == ["a"]
            rack.config(**SETTINGS)
            assert rack.cli_json("resume", call_id, "--retry")["data"] == "did b"
        assert await session.data("echo", value=1) == 1
    assert rack.stderr.count("Going on with") == 2


async def test_a_durable_step_goes_on_by_itself_and_its_caller_joins_it(rack):
    flow(rack, "inner", act("a"), act("b", "again", after=["a"]), durable=True)
    flow(rack, "outer", {"skill": "inner"}, echo("end", "${steps.inner}"), durable=True)
    hold(rack, "b")
    async with killed_after(rack, "outer") as call_id:
        await until_written(rack, "b")
    async with rack.connect() as session:
        assert (await ending_of(session, call_id))["data"] == "did b"
    assert effects(rack) == ["a", "b", "b"]


@pytest.mark.parametrize("manifest", [{}, {"once_per": "what"}])
async def test_a_step_that_was_cut_off_gets_no_fallback_when_a_guard_would_refuse_it_now(rack, manifest):
    acting_skill(rack, "pay", **manifest)
    flow(rack, "order", act("pay", "pay", on_error={"skill": "act", "with": {"what": "pay_again"}}), durable=True)
    hold(rack, "pay")
    async with killed_after(rack, "order") as call_id:
        await until_written(rack, "pay")
    rack.skill("pay", "def run(what, then, currency): pass", parameters=params(what="string", currency="string"))
    async with rack.connect() as session:
        assert (await ending_of(session, call_id))["error"]["code"] == "interrupted"
    assert effects(rack) == ["pay"]


async def test_a_server_with_no_durable_skill_takes_over_from_one_that_dies_after_its_start(rack):
    flow(rack, "order", act("a", "again"), act("b", after=["a"]), durable=True)
    hold(rack, "a")
    async with rack.process(command=rack.command) as first:
        answer = await (await Wire(first).start()).call("order", "{}")
        call_id = answer["result"]["structuredContent"]["call_id"]
        await until_written(rack, "a")
        flow(rack, "order", act("edited"))
        async with rack.connect() as session:
            seen = await session.call("run_skill", name="rack.get_result", arguments={"call_id": call_id})
            assert seen["status"] == "running"
            interpreter_of(first).kill()
            await first.wait()
            release(rack)
            assert (await ending_of(session, call_id))["data"] == "did b"
    assert effects(rack) == ["a", "a", "b"]


async def test_a_skipped_step_is_null_for_its_own_run_and_a_conflict_for_any_other(rack):
    acting_skill(rack, "pay", once_per="what")
    fallback = {"skill": "act", "with": {"what": "pay_again"}}
    flow(rack, "order", act("pay", "pay", on_error=fallback), act("mail", after=["pay"]), durable=True)
    hold(rack, "pay")
    async with killed_after(rack, "order") as call_id:
        await until_written(rack, "pay")
    async with rack.connect() as session:
        assert (await ending_of(session, call_id))["error"]["code"] == "interrupted"
    assert rack.cli_json("resume", call_id, "--skip")["data"] == "did mail"
    assert rack.cli_json("call", "order", status=1)["error"]["code"] == "conflict"
    assert effects(rack) == ["mail", "pay"]


async def test_a_refused_run_names_the_step_that_was_cut_off_and_resume_names_no_other(rack):
    flow(rack, "order", act("a"), act("b", after=["a"]), durable=True)
    hold(rack, "b")
    async with killed_after(rack, "order") as call_id:
        await until_written(rack, "b")
    rack.config(limits={"wait": 0})
    async with rack.connect() as session:
        error = (await ending_of(session, call_id))["error"]
    assert error["code"] == "permission_denied"
    assert "work done: b (act). Once" in error["message"]
    assert f"skillrack resume {call_id}" in error["message"]
    rack.config(**SETTINGS)
    assert rack.cli("resume", call_id, "--skip", "--json").stderr.startswith("b (act) counts as done.\n")
    assert effects(rack) == ["a", "b"]


async def test_a_resumed_durable_step_that_fails_is_handled_by_on_error(rack):
    steps = [act("a"), act("b", "again", after=["a"]), act("no", then="decline", after=["b"])]
    flow(rack, "inner", *steps, durable=True)
    flow(rack, "outer", {"skill": "inner", "on_error": "continue"}, act("last", after=["inner"]), durable=True)
    hold(rack, "b")
    async with killed_after(rack, "outer") as call_id:
        await until_written(rack, "b")
    async with rack.connect() as session:
        assert (await ending_of(session, call_id))["data"] == "did last"
    assert effects(rack) == ["a", "b", "b", "last"]


async def test_cancelling_a_resumed_run_stops_its_durable_step(rack):
    acting_skill(rack, "pay", once_per="what")
    flow(rack, "inner", act("a", "again"), act("pay", "pay", after=["a"]), durable=True)
    flow(rack, "outer", {"skill": "inner"}, durable=True)
    hold(rack, "a")
    async with killed_after(rack, "outer") as call_id:
        await until_written(rack, "a")
    hold(rack, "a")
    async with rack.connect() as session:
        await eventually(lambda: effects(rack) == ["a", "a"])
        assert (await session.data("cancel_call", call_id=call_id))["cancelled"]
        await eventually(lambda: "cancelled" in [row["status"] for row in rack.cli_json("log", "--skill", "again")])
        release(rack)
    assert effects(rack) == ["a", "a"]


async def test_a_resumed_run_still_asks_before_a_destructive_step(rack):
    acting_skill(rack, "risky", tags=["destructive"])
    flow(rack, "order", act("a", "again"), act("b", "risky", after=["a"]), durable=True)
    rack.config(grants=GRANTS, limits={"wait": 0, "drain_timeout": 0})
    hold(rack, "a")
    person = Person()
    person.will("decline")
    async with rack.connect(elicitation_callback=person) as session:
        call_id = (await session.call("order"))["call_id"]
        await until_written(rack, "a")
    release(rack)
    async with rack.connect(elicitation_callback=person) as session:
        assert (await ending_of(session, call_id))["error"]["code"] == "permission_denied"
    assert (effects(rack), len(person.asked)) == (["a", "a"], 1)


async def test_no_secret_is_stored_and_a_run_with_no_server_can_be_cancelled(rack):
    rack.env["TOKEN"] = "a-secret-of-some-length"
    grants = {**GRANTS, "leak": {"secrets": ["TOKEN"]}, "order": {"calls": ["leak"]}}
    rack.config(grants=grants, limits={"wait": 0})
    rack.skill("leak", "def run(ctx): return ctx.secret('TOKEN')", permissions={"secrets": ["TOKEN"]})
    flow(rack, "order", {"skill": "leak"}, act("a", "again", after=["leak"]), durable=True)
    hold(rack, "a")
    async with killed_after(rack, "order") as call_id:
        await until_written(rack, "a")
    stored = b"".join(file.read_bytes() for file in rack.state.glob("durable.sqlite*"))
    assert b"[redacted]" in stored
    assert b"a-secret" not in stored + b"".join(file.read_bytes() for file in rack.state.glob("calls.sqlite*"))
    assert "was cancelled" in rack.cli("cancel", call_id).stdout
    assert rack.cli_json("result", call_id, status=1)["error"]["code"] == "interrupted"


@posix_only
async def test_a_live_replica_takes_over_a_dead_ones_run_and_a_repeat_joins_it(rack):
    once = {"once_per": "n", "parameters": params(n="integer")}
    flow(rack, "order", act("a"), act("b", "again", after=["a"]), durable=True, **once)
    hold(rack, "b")
    with services.postgres() as database:
        rack.config(**SETTINGS, log={"url": database.url})
        async with rack.http() as (_, url), Client(url) as client:
            async with killed_after(rack, "order", '{"n": 1}') as call_id:
                await until_written(rack, "b")
                assert (await Session(client).call("order", n=1))["call_id"] == call_id
            assert (await ending_of(Session(client), call_id))["data"] == "did b"
            assert (await Session(client).call("order", n=1))["repeated"] is True
    assert effects(rack) == ["a", "b", "b"]
    assert not (rack.state / "durable.sqlite").exists()


@posix_only
@pytest.mark.parametrize("replicas", [1, 2])
async def test_no_effect_happens_twice_under_random_kills(home, replicas):
    report = await run_with_kills(home, runs=40, replicas=replicas, seed=18)
    assert report["kills"] > 0
